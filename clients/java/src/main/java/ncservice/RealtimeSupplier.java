package ncservice;

import com.google.protobuf.Message;
import java.lang.ref.Reference;
import java.time.Duration;

/**
 * Publishes without ever waiting for the service or the network. An event is copied to a ring, and
 * a thread of libncs sends it from there. Each type must be declared first.
 */
public final class RealtimeSupplier extends AbstractSupplier {
    /**
     * A real-time supplier's counts of events.
     *
     * @param published the sum of the next four
     * @param accepted those that the service has
     * @param refused those that reached no consumer, and never will
     * @param unknown those that had been sent when the supplier gave up
     * @param pending those with no fate yet
     * @param queueLength of the pending, those in the ring
     * @param dropped of the refused, those that made way in a full ring
     * @param rejected calls that found the ring full, and so published nothing
     */
    public record Stats(long published, long accepted, long refused, long unknown, long pending,
            long queueLength, long dropped, long rejected) {}

    private RealtimeSupplier(Handle handle, Builder options) {
        super(handle, options);
        handle.closeWhenCollected(this);
    }

    /** Joins a channel through the shared client, and creates it if it is new. */
    public static RealtimeSupplier open(String channel) {
        return builder(channel).open();
    }

    /** The same through a client of your own. */
    public static RealtimeSupplier open(Client client, String channel) {
        return builder(channel).client(client).open();
    }

    /** For a supplier with other options than the defaults. */
    public static Builder builder(String channel) {
        return new Builder(channel);
    }

    /** Prepares for a type in the domain "ALMA". It waits for the service to check the schema. */
    public void declare(Class<? extends Message> type) {
        declare(EventType.of(type));
    }

    /** The same in another domain. */
    public void declare(Class<? extends Message> type, String domain) {
        declare(EventType.of(type), domain);
    }

    /** The same for a type with no generated class. */
    public void declare(EventType type) {
        declare(type, (byte[]) null);
    }

    /** The same in another domain. */
    public void declare(EventType type, String domain) {
        declare(type, Text.encode("domain", domain));
    }

    private void declare(EventType type, byte[] domain) {
        handle.call(this,
                supplier -> Libncs.ncs_realtime_declare_bytes(supplier, type.address, domain));
        Reference.reachabilityFence(type);
    }

    @Override
    int send(long type, long body, int size, long options) {
        return Libncs.ncs_realtime_publish_bytes(handle.address, type, body, size, options);
    }

    /** How many events wait in the ring. */
    public long queueLength() {
        long length = Libncs.ncs_realtime_queue_length(handle.address);
        Reference.reachabilityFence(this);
        return length;
    }

    @Override
    public void flush(Duration timeout) {
        handle.call(this, supplier -> Libncs.ncs_realtime_flush(supplier, Units.timeout(timeout)));
    }

    @Override
    public void finish(Duration timeout) {
        handle.call(this, supplier -> Libncs.ncs_realtime_finish(supplier, Units.timeout(timeout)));
    }

    /** Its counts, also after it is closed. */
    public Stats stats() {
        Struct stats = handle.stats();
        return new Stats(stats.get("published"), stats.get("accepted"), stats.get("refused"),
                stats.get("unknown"), stats.get("pending"), stats.get("queue_length"),
                stats.get("dropped"), stats.get("rejected"));
    }

    /** The options of a real-time supplier. */
    public static final class Builder extends AbstractSupplier.Builder<Builder> {
        private final Struct options = Struct.sized(Layout.REALTIME_OPTIONS);

        private Builder(String channel) {
            super(channel);
        }

        @Override
        Builder self() {
            return this;
        }

        /** Events in the ring, from 2 to 16,000,000; 4096. */
        public Builder capacity(int events) {
            options.set("capacity", Units.positive("capacity", events));
            return this;
        }

        /** Bytes of an event's body, name, header and data together; 1024. */
        public Builder maxEventSize(int bytes) {
            options.set("max_event_size", Units.positive("maxEventSize", bytes));
            return this;
        }

        /** What publishing does when the ring is full; {@link Overflow#REJECT_NEW}. */
        public Builder overflow(Overflow overflow) {
            options.set("overflow", overflow.ordinal() + 1);
            return this;
        }

        /** How often the sending thread looks at the ring; 1 ms. */
        public Builder sendInterval(Duration interval) {
            options.set("send_interval_ms", Units.interval("send interval", interval));
            return this;
        }

        /** Allocates the ring and joins the channel, which it creates if it is new. */
        public RealtimeSupplier open() {
            Libncs.load();
            try (Arena arena = new Arena()) {
                return new RealtimeSupplier(
                        open(Handle.Kind.REALTIME, Libncs::ncs_realtime_open, options, arena),
                        this);
            }
        }
    }
}
