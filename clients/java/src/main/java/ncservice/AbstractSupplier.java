package ncservice;

import static java.util.Objects.requireNonNull;

import com.google.protobuf.ByteString;
import com.google.protobuf.Descriptors.Descriptor;
import com.google.protobuf.Message;
import com.google.protobuf.UnsafeByteOperations;
import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.time.Duration;

/**
 * What a {@link Supplier} and a {@link RealtimeSupplier} have in common. Any number of threads may
 * share one, and each thread's events keep their order.
 */
public abstract sealed class AbstractSupplier implements AutoCloseable
        permits Supplier, RealtimeSupplier {
    private record Described(Descriptor descriptor, EventType type) {}

    final Handle handle;
    final Duration timeout;
    private final String channel;
    private volatile Described latest = new Described(null, null);

    AbstractSupplier(Handle handle, Builder<?> options) {
        this.handle = handle;
        channel = options.channel;
        timeout = options.timeout != null ? options.timeout : handle.client.timeout;
    }

    /** The name of its channel. */
    public final String channel() {
        return channel;
    }

    /**
     * Publishes an event, and gives its number, from 1, as {@link FateListener} will tell it. A
     * call that throws has published nothing.
     */
    public final long publish(Message message) {
        return publish(message, PublishOptions.DEFAULT);
    }

    /** The same with a domain, a name, a header or filterable data. */
    public final long publish(Message message, PublishOptions options) {
        EventType type = typeOf(message);
        try (Stage stage = Stage.take()) {
            return publish(type, stage.put(message), message.getSerializedSize(), options, stage);
        }
    }

    /** The same for a body that is already encoded, or opaque. */
    public final long publish(EventType type, ByteString body) {
        return publish(type, body, PublishOptions.DEFAULT);
    }

    /** The same with options. */
    public final long publish(EventType type, ByteString body, PublishOptions options) {
        return publishFromHeap(type, body, options);
    }

    /** The same for an array. */
    public final long publish(EventType type, byte[] body) {
        return publish(type, body, PublishOptions.DEFAULT);
    }

    /** The same with options. */
    public final long publish(EventType type, byte[] body, PublishOptions options) {
        return publishFromHeap(type, UnsafeByteOperations.unsafeWrap(body), options);
    }

    /** The same for a buffer's bytes from its position to its limit, which stay as they are. */
    public final long publish(EventType type, ByteBuffer body) {
        return publish(type, body, PublishOptions.DEFAULT);
    }

    /** The same with options. */
    public final long publish(EventType type, ByteBuffer body, PublishOptions options) {
        if (!body.isDirect())
            return publishFromHeap(type, UnsafeByteOperations.unsafeWrap(body), options);
        try (Stage stage = Stage.take()) {
            long start = Buffers.addressOf(body) + body.position();
            return publish(type, start, body.remaining(), options, stage);
        } finally {
            Reference.reachabilityFence(body);
        }
    }

    long publishFromHeap(EventType type, ByteString body, PublishOptions options) {
        try (Stage stage = Stage.take()) {
            return publish(type, stage.put(body), body.size(), options, stage);
        }
    }

    private long publish(EventType type, long body, int size, PublishOptions options, Stage stage) {
        Libncs.check(send(type.address, body, size, stage.put(options)));
        Reference.reachabilityFence(type);
        Reference.reachabilityFence(this);
        return stage.number();
    }

    abstract int send(long type, long body, int size, long options);

    final EventType typeOf(Message message) {
        Described known = latest;
        Descriptor descriptor = message.getDescriptorForType();
        if (known.descriptor() != descriptor)
            latest = known = new Described(descriptor, EventType.of(descriptor));
        return known.type();
    }

    /** Flushes within the supplier's timeout. */
    public final void flush() {
        flush(timeout);
    }

    /**
     * Waits until every event published before the call is accepted. If time runs out they stay in
     * the buffer. It also throws, once, if events have been refused since the last flush.
     */
    public abstract void flush(Duration timeout);

    /** Finishes within the supplier's timeout. */
    public final void finish() {
        finish(timeout);
    }

    /**
     * Flushes, gives up on what is left, and leaves the channel. It throws if any event was not
     * accepted, saying how many and why. An interrupt makes it give up at once.
     */
    public abstract void finish(Duration timeout);

    /**
     * Finishes within the supplier's timeout, and throws if events stayed unsent. It may be
     * repeated, and an interrupt does not end it.
     */
    @Override
    public final void close() {
        handle.close();
    }

    /**
     * The options that both kinds of supplier have.
     *
     * @param <B> the builder of one kind
     */
    public abstract static sealed class Builder<B extends Builder<B>>
            permits Supplier.Builder, RealtimeSupplier.Builder {
        private final String channel;
        private Client client;
        private byte[] name;
        private long bufferSize;
        private Duration timeout;
        private StateListener onState;
        private FateListener onFate;
        private QueuedListener onQueued;

        Builder(String channel) {
            this.channel = requireNonNull(channel, "channel");
        }

        abstract B self();

        /** The client to use instead of the shared one. */
        public final B client(Client client) {
            this.client = requireNonNull(client, "client");
            return self();
        }

        /** What consumers and operators see; by default the client's name. */
        public final B name(String name) {
            this.name = Text.encode("name", name);
            return self();
        }

        /** Bytes of events kept until they are accepted; 4 MiB, or 1 MiB behind a ring. */
        public final B bufferSize(long bytes) {
            bufferSize = Units.positive("bufferSize", bytes);
            return self();
        }

        /** How long its calls wait, and closing flushes; by default the client's timeout. */
        public final B timeout(Duration timeout) {
            Units.timeout(timeout);
            this.timeout = timeout;
            return self();
        }

        /** Without it, changes in the connection are logged. */
        public final B onState(StateListener listener) {
            onState = requireNonNull(listener, "listener");
            return self();
        }

        /** Hears which events were accepted, which refused, and which have an unknown fate. */
        public final B onFate(FateListener listener) {
            onFate = requireNonNull(listener, "listener");
            return self();
        }

        /** Hears which events are kept for later. */
        public final B onQueued(QueuedListener listener) {
            onQueued = requireNonNull(listener, "listener");
            return self();
        }

        final Handle open(Handle.Kind kind, Handle.Opener opener, Struct options, Arena arena) {
            options.set("name", arena.copy(name))
                    .set("buffer_size", bufferSize)
                    .set("timeout_ms", timeout == null ? 0 : Units.timeoutOption(timeout));
            return Handle.open(kind, opener, Client.orShared(client), channel, options,
                    new Listeners(onState, onFate, onQueued, null, null, null));
        }
    }
}
