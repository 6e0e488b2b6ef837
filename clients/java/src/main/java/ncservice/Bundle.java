package ncservice;

import com.sun.jna.Pointer;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * Consecutive events that libncs has lent, read as plain memory. Nothing may be read once it has
 * been finished, held or closed.
 */
final class Bundle implements AutoCloseable {
    private static final VarHandle SHARED_INT =
            MethodHandles.byteBufferViewVarHandle(int[].class, ByteOrder.nativeOrder());
    private static final int DONE = Layout.BUNDLE.offset("done");
    private static final int STOP = Layout.BUNDLE.offset("stop");
    private static final int EVENTS = Layout.BUNDLE.offset("count");
    private static final int SIZE = Layout.BUNDLE.offset("size");
    private static final int ITEMS = Layout.BUNDLE.offset("items");
    private static final int BYTES = Layout.BUNDLE.offset("bytes");
    private static final int POSITIONS = Layout.BUNDLE.offset("positions");
    private static final int DELIVERIES = Layout.BUNDLE.offset("deliveries");
    private static final int ACCEPTED = Layout.BUNDLE.offset("accepted");
    private static final int ITEM_SIZE = Layout.BUNDLE_ITEM.size;
    private static final int KIND = Layout.BUNDLE_ITEM.offset("kind");
    private static final int TIME = Layout.BUNDLE_ITEM.offset("time");
    private static final int COUNT = Layout.BUNDLE_ITEM.offset("count");
    private static final int ENVELOPE = Layout.BUNDLE_ITEM.offset("envelope");
    private static final int BODY = Layout.BUNDLE_ITEM.offset("body");
    private static final int END = Layout.BUNDLE_ITEM.offset("end");
    private static final int REDELIVERED = Layout.BUNDLE_ITEM.offset("redelivered");

    final int count;

    private final long[] lent;
    private final Kinds kinds;
    private final ByteBuffer head;
    private final ByteBuffer items;
    private final ByteBuffer bytes;
    private final ByteBuffer positions;
    private final int deliveries;
    private final long accepted;

    private Bundle(long[] lent, Kinds kinds) {
        this.lent = lent;
        this.kinds = kinds;
        head = view(lent[0], Layout.BUNDLE.size);
        count = head.getInt(EVENTS);
        items = view(head.getLong(ITEMS), (long) count * ITEM_SIZE);
        bytes = view(head.getLong(BYTES), head.getInt(SIZE));
        positions = view(head.getLong(POSITIONS), (long) count * Long.BYTES);
        deliveries = (int) Math.min(head.getLong(DELIVERIES), Integer.MAX_VALUE);
        accepted = head.getLong(ACCEPTED);
    }

    /** A query's bundle is only read: it has no kinds, and is never finished, held or closed. */
    static Bundle ofHistory(long address) {
        return new Bundle(new long[] {address}, null);
    }

    /** Null if no event comes in time. */
    static Bundle take(Handle consumer, Kinds kinds, int most, int timeout) {
        long[] lent = {0};
        int status = Libncs.ncs_bundle_take_up_to(consumer.address, most, timeout, lent);
        if (status == Status.TIMEOUT.ordinal()) return null;
        Libncs.check(status);
        try {
            return new Bundle(lent, kinds);
        } catch (RuntimeException | Error failure) {
            Libncs.ncs_bundle_finish(lent, null);
            throw failure;
        }
    }

    private static ByteBuffer view(long address, long size) {
        return new Pointer(address).getByteBuffer(0, size).order(ByteOrder.nativeOrder());
    }

    Kinds.Kind kind(int index) {
        return kinds.find(items.getLong(index * ITEM_SIZE + KIND), lent[0], index);
    }

    /** The most events for the batch handler of that item. */
    int maxBatch(int index) {
        return Libncs.ncs_bundle_max_batch(lent[0], index);
    }

    Event event(int index, Kinds.Kind kind) {
        ByteBuffer view = kind.subscription().wantsViews() ? Buffers.keep(lent[0], index) : null;
        return event(index, kind.source(), view);
    }

    /** The body is copied unless {@code view} has it. */
    Event event(int index, Event.Source source, ByteBuffer view) {
        int item = index * ITEM_SIZE;
        int start = items.getInt(item + ENVELOPE);
        int body = items.getInt(item + BODY);
        byte[] copy = new byte[(view == null ? items.getInt(item + END) : body) - start];
        bytes.get(start, copy);
        return new Event(source, items.getLong(item + TIME), accepted, items.getLong(item + COUNT),
                items.getInt(item + REDELIVERED) != 0, deliveries,
                positions.getLong(index * Long.BYTES), copy, body - start, view);
    }

    /** Whether libncs wants the rest of it back. */
    boolean isRecalled() {
        return (int) SHARED_INT.getAcquire(head, STOP) != 0;
    }

    /** For a request, just before the program gets it: false if its timeout has passed. */
    boolean mayBegin() {
        return Libncs.ncs_bundle_begin(lent[0]) != 0;
    }

    /** The items before this one are handled. */
    void advanceTo(int index) {
        SHARED_INT.setRelease(head, DONE, index);
    }

    /** Ends it with this outcome for the next item. It may be repeated. */
    void finish(Outcome outcome) {
        if (lent[0] == 0) return;
        outcome.attachReply(lent[0]);
        Libncs.ncs_bundle_finish_with(
                giveUp(), outcome.kind().ordinal(), outcome.reason(), outcome.delayMillis());
    }

    /** Ends it by holding the next items, of which {@code first} is the index. */
    Hold hold(int first, int events, Object owner) {
        long address = lent[0];
        Libncs.check(Libncs.ncs_bundle_hold(address, events));
        lent[0] = 0;
        return new Hold(address, first, events, owner);
    }

    /** The items that are not handled come again. */
    @Override
    public void close() {
        if (lent[0] != 0) Libncs.ncs_bundle_finish(giveUp(), null);
    }

    /** Comes before finishing, as that may run a loss listener, which may close the consumer. */
    private long[] giveUp() {
        long[] address = {lent[0]};
        lent[0] = 0;
        return address;
    }
}
