package ncservice;

import com.google.protobuf.InvalidProtocolBufferException;
import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.locks.ReentrantLock;

/**
 * A history query of libncs, with what has been fetched from it and not yet given to the program.
 * It never refers to its {@link History}, so that that can be collected and close it.
 */
final class Query<M> {
    /** A schema that was offered. {@code conflict} is null unless its bodies would be misread. */
    private record Offered(EventType type, String conflict) {}

    private record Unreadable(long count, String firstCause) {}

    /** An event, or else a loss. */
    private record Item<M>(Received<M> received, Loss loss) {}

    private final Client client;
    /** Null if bodies are left as bytes. */
    private final EventType schema;
    private final Subscription.Reader<M> reader;
    private final Queue<Item<M>> ready = new ArrayDeque<>();
    private final Map<Long, Offered> offered = new HashMap<>();
    /** By channel, since the last event that could be read. */
    private final Map<String, Unreadable> unreadable = new LinkedHashMap<>();

    /** Held while libncs's query or its bundle is in use. */
    private final ReentrantLock lock = new ReentrantLock();
    private final long[] address = {0};
    private long listeners;
    private boolean exhausted;
    private volatile boolean closed;

    Query(Client client, EventType schema, Subscription.Reader<M> reader) {
        this.client = client;
        this.schema = schema;
        this.reader = reader;
    }

    /** Losses are queued, so that the program hears of them once libncs has returned. */
    void open(byte[] channel, Struct options, boolean wantsLosses) {
        LossListener queue = wantsLosses ? loss -> ready.add(new Item<>(null, loss)) : null;
        listeners = new Listeners(null, null, null, queue, null, null).register(options);
        try {
            client.call(own -> Libncs.ncs_history_open(own, channel, options.bytes, address));
        } catch (NcsException failure) {
            close();
            throw failure;
        }
    }

    boolean hasEnded() {
        return closed || exhausted && ready.isEmpty();
    }

    /** Whether an event is next, and no loss. */
    boolean hasEvent() {
        return !ready.isEmpty() && ready.peek().loss() == null;
    }

    Received<M> takeEvent() {
        return ready.remove().received();
    }

    /** Null unless a loss is next. */
    Loss takeLoss() {
        return closed || ready.isEmpty() || hasEvent() ? null : ready.remove().loss();
    }

    /** Waits for the next bundle. An interrupt or a close ends the wait. */
    void fetch() {
        Thread thread = Thread.currentThread();
        lock.lock();
        try {
            if (closed) return;
            // A service that answers at once leaves libncs no wait in which to notice it.
            if (thread.isInterrupted()) throw Waits.interrupted();
            long[] taken = {0};
            int status = Waits.heeding(() -> closed || thread.isInterrupted(),
                    () -> Libncs.ncs_history_take(address[0], taken));
            if (closed) return;
            Libncs.check(status);
            exhausted = taken[0] == 0;
            if (exhausted) queueUnreadable();
            else read(Struct.read(Layout.HISTORY_BUNDLE, taken[0]));
        } finally {
            if (closed || exhausted) free();
            lock.unlock();
        }
    }

    private void read(Struct taken) {
        Struct kind = Struct.read(Layout.BUNDLE_KIND, taken.get("kind"));
        Offered written = offered.computeIfAbsent(kind.get("type"), this::examine);
        Event.Source source = new Event.Source(taken.text("channel"), written.type(),
                kind.text("domain"), kind.text("supplier"),
                Struct.read(Layout.BUNDLE, taken.get("events")).text("supplier_id"), false);
        Bundle bundle = Bundle.ofHistory(taken.get("events"));
        if (written.conflict() != null) {
            skip(source, bundle.count, written.conflict());
            return;
        }
        for (int index = 0; index < bundle.count; index++) {
            Event event = bundle.event(index, source, null);
            event.fromHistory = true;
            try {
                M message = reader.read(event);
                queueUnreadable();
                ready.add(new Item<>(new Received<>(message, event), null));
            } catch (InvalidProtocolBufferException cause) {
                skip(source, 1,
                        "a body does not parse as " + source.type() + ": " + cause.getMessage());
            }
        }
    }

    private Offered examine(long type) {
        EventType written = new EventType(Libncs.ncs_type_retain(type));
        try {
            if (schema != null) written.checkReadableAs(schema);
            return new Offered(written, null);
        } catch (NcsException conflict) {
            return new Offered(written, conflict.getMessage());
        }
    }

    private void skip(Event.Source source, long count, String cause) {
        unreadable.merge(source.channel(), new Unreadable(count, cause),
                (earlier, more) -> new Unreadable(earlier.count() + count, earlier.firstCause()));
    }

    private void queueUnreadable() {
        unreadable.forEach((channel, noted) -> ready.add(new Item<>(null,
                new Loss(Loss.Reason.UNREADABLE, noted.count(), channel,
                        "the history of channel \"" + channel + "\" lacks " + noted.count()
                                + " of its events, which cannot be read: " + noted.firstCause()))));
        unreadable.clear();
    }

    void close() {
        closed = true;
        // A logger that libncs calls during a fetch may close it, and that fetch then frees it.
        if (lock.isHeldByCurrentThread()) return;
        lock.lock();
        try {
            free();
        } finally {
            lock.unlock();
        }
    }

    private void free() {
        Libncs.ncs_history_close(address);
        Callbacks.LISTENERS.remove(listeners);
    }
}
