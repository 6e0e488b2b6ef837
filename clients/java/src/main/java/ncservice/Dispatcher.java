package ncservice;

import com.google.protobuf.InvalidProtocolBufferException;
import com.sun.jna.Pointer;
import java.lang.System.Logger.Level;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/** A consumer's thread. It takes bundles from libncs, and reads their events as plain memory. */
final class Dispatcher implements Runnable {
    private static final int MAX_KINDS = 1024;
    private static final long REST_NANOS = 100_000_000;

    private static final VarHandle SHARED_INT =
            MethodHandles.byteBufferViewVarHandle(int[].class, ByteOrder.nativeOrder());
    private static final int DONE = Layout.BUNDLE.offset("done");
    private static final int STOP = Layout.BUNDLE.offset("stop");
    private static final int EVENTS = Layout.BUNDLE.offset("count");
    private static final int SIZE = Layout.BUNDLE.offset("size");
    private static final int ITEMS = Layout.BUNDLE.offset("items");
    private static final int BYTES = Layout.BUNDLE.offset("bytes");
    private static final int ITEM_SIZE = Layout.BUNDLE_ITEM.size;
    private static final int KIND = Layout.BUNDLE_ITEM.offset("kind");
    private static final int TIME = Layout.BUNDLE_ITEM.offset("time");
    private static final int COUNT = Layout.BUNDLE_ITEM.offset("count");
    private static final int ENVELOPE = Layout.BUNDLE_ITEM.offset("envelope");
    private static final int BODY = Layout.BUNDLE_ITEM.offset("body");
    private static final int END = Layout.BUNDLE_ITEM.offset("end");
    private static final int REDELIVERED = Layout.BUNDLE_ITEM.offset("redelivered");

    private record Kind(long id, Subscription<?> subscription, Event.Source source) {}

    final AtomicLong handlerErrors = new AtomicLong();

    private final Handle handle;
    private final String channel;
    private final Map<Long, Kind> kinds = new HashMap<>();
    private Kind latest;
    private Consumer owner;
    private boolean ended;

    Dispatcher(Handle handle, String channel) {
        this.handle = handle;
        this.channel = channel;
    }

    void start() {
        Thread thread = new Thread(this, "ncservice consumer " + channel);
        thread.setDaemon(true);
        handle.dispatcher = thread;
        thread.start();
    }

    /** Keeps a ready consumer from being collected for as long as it can get events. */
    synchronized void keep(Consumer consumer) {
        if (!ended) owner = consumer;
    }

    private synchronized void end() {
        ended = true;
        owner = null;
        kinds.clear();
        latest = null;
    }

    @Override
    public void run() {
        while (true) {
            try {
                takeBundle();
            } catch (NcsException.Closed closed) {
                end();
                return;
            } catch (NcsException.Interrupted stray) {
                Thread.interrupted();
            } catch (RuntimeException | Error failure) {
                // Such as a lack of memory. The event that was not handled comes again.
                Log.write(Level.ERROR,
                        "cannot take events from channel \"" + channel + "\": " + failure, failure);
                LockSupport.parkNanos(REST_NANOS);
            }
        }
    }

    private void takeBundle() {
        long[] lent = {0};
        Waits.heedNothing();
        Libncs.check(Libncs.ncs_bundle_take(handle.address, Units.FOREVER, lent));
        byte[] unreadable = null;
        try {
            handleBundle(lent[0]);
        } catch (InvalidProtocolBufferException cause) {
            unreadable = ("the body is no " + latest.source().type() + ": " + cause.getMessage()
                    + '\0').getBytes(StandardCharsets.UTF_8);
        } finally {
            Libncs.ncs_bundle_finish(lent, unreadable);
        }
    }

    private static ByteBuffer view(long address, long size) {
        return new Pointer(address).getByteBuffer(0, size).order(ByteOrder.nativeOrder());
    }

    private void handleBundle(long address) throws InvalidProtocolBufferException {
        ByteBuffer bundle = view(address, Layout.BUNDLE.size);
        int count = bundle.getInt(EVENTS);
        ByteBuffer items = view(bundle.getLong(ITEMS), (long) count * ITEM_SIZE);
        ByteBuffer bytes = view(bundle.getLong(BYTES), bundle.getInt(SIZE));
        for (int index = 0; index < count; index++) {
            int item = index * ITEM_SIZE;
            Kind kind = kindOf(items.getLong(item + KIND), address, index);
            int start = items.getInt(item + ENVELOPE);
            byte[] copy = new byte[items.getInt(item + END) - start];
            bytes.get(start, copy);
            Event event = new Event(kind.source(), items.getLong(item + TIME),
                    items.getLong(item + COUNT), items.getInt(item + REDELIVERED) != 0, copy,
                    items.getInt(item + BODY) - start);
            if (!deliver(kind.subscription(), event, bundle)) return;
            SHARED_INT.setRelease(bundle, DONE, index + 1);
        }
    }

    private Kind kindOf(long id, long bundle, int index) {
        if (latest == null || latest.id() != id) {
            if (kinds.size() == MAX_KINDS) kinds.clear();
            latest = kinds.computeIfAbsent(id, unknown -> describe(id, bundle, index));
        }
        return latest;
    }

    /** libncs releases no subscription that a bundle names, so it is still in the registry. */
    private Kind describe(long id, long bundle, int index) {
        Struct kind = Struct.empty(Layout.BUNDLE_KIND);
        Libncs.ncs_bundle_describe(bundle, index, kind.bytes);
        EventType type = new EventType(Libncs.ncs_type_retain(kind.get("type")));
        return new Kind(id, Callbacks.SUBSCRIPTIONS.get(kind.get("user")),
                new Event.Source(channel, type, kind.text("domain"), kind.text("supplier")));
    }

    /** False if libncs has recalled the bundle, so that the event is to come again. */
    private <M> boolean deliver(Subscription<M> subscription, Event event, ByteBuffer bundle)
            throws InvalidProtocolBufferException {
        if ((int) SHARED_INT.getAcquire(bundle, STOP) != 0) return false;
        M message = subscription.reader().read(event);
        for (Handler<? super M> handler : subscription.handlers()) {
            try {
                handler.handle(message, event);
            } catch (Throwable thrown) {
                handlerErrors.incrementAndGet();
                Log.write(Level.ERROR, "the handler of " + event + " threw " + thrown, thrown);
            }
            // An interrupt is for one handler, and must not fail the waits of the next.
            Thread.interrupted();
        }
        return true;
    }
}
