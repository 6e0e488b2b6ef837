package ncservice;

import com.google.protobuf.ByteString;
import com.google.protobuf.Message;
import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/**
 * Publishes events on one channel. Publishing returns once the event is in the supplier's buffer,
 * also during an outage, and waits up to its timeout when that is full.
 */
public final class Supplier extends AbstractSupplier {
    /** About how much {@link #publishAll} hands to libncs at a time. */
    private static final int CHUNK_BYTES = 64 * 1024;
    private static final int CHUNK_EVENTS = 1024;
    /** From this size, libncs sends an opaque body in the buffer that it lent for it. */
    private static final int WORTH_BORROWING = 512 * 1024;

    /**
     * A supplier's counts of events.
     *
     * @param published the sum of the other four
     * @param accepted those that the service has
     * @param refused those that reached no consumer, and never will
     * @param unknown those that had been sent when the supplier gave up
     * @param pending those with no fate yet
     */
    public record Stats(long published, long accepted, long refused, long unknown, long pending) {}

    private Supplier(Handle handle, Builder options) {
        super(handle, options);
        handle.closeWhenCollected(this);
    }

    /** Joins a channel through the shared client, and creates it if it is new. */
    public static Supplier open(String channel) {
        return builder(channel).open();
    }

    /** The same through a client of your own. */
    public static Supplier open(Client client, String channel) {
        return builder(channel).client(client).open();
    }

    /** For a supplier with other options than the defaults. */
    public static Builder builder(String channel) {
        return new Builder(channel);
    }

    @Override
    int send(long type, long body, int size, long options) {
        Waits.heedInterrupts();
        return Libncs.ncs_publish_bytes(handle.address, type, body, size, options);
    }

    /** libncs cannot read the heap, so a large body is copied straight to where it is sent from. */
    @Override
    long publishFromHeap(EventType type, ByteString body, PublishOptions options) {
        if (body.size() < WORTH_BORROWING || type.hasSchema())
            return super.publishFromHeap(type, body, options);
        long[] buffer = {lend(body.size())};
        try {
            body.copyTo(Buffers.bytesOf(buffer[0]));
            return publishLent(type, buffer[0], options);
        } finally {
            Libncs.ncs_buffer_release(buffer);
        }
    }

    /**
     * Lends a direct buffer to fill for {@link #publishBuffer}. It may at first hold an earlier
     * event of this supplier. Its memory is not reused until it is collected, along with all its
     * slices and duplicates.
     */
    public ByteBuffer borrow(int size) {
        if (size < 0) throw NcsException.invalid("a size may not be negative, and is " + size);
        return Buffers.borrow(() -> lend(size));
    }

    /**
     * Publishes all of a borrowed buffer, whatever its position, with no copy. Consumers read those
     * very bytes, so do not write to them afterwards. After a failure it may be tried again.
     */
    public long publishBuffer(EventType type, ByteBuffer filled) {
        return publishBuffer(type, filled, PublishOptions.DEFAULT);
    }

    /** The same with options. */
    public long publishBuffer(EventType type, ByteBuffer filled, PublishOptions options) {
        try {
            return publishLent(type, Buffers.findBorrowed(filled), options);
        } finally {
            Reference.reachabilityFence(filled);
        }
    }

    private long lend(int size) {
        long[] buffer = {0};
        handle.call(this, supplier -> Libncs.ncs_supplier_borrow(supplier, size, buffer));
        return buffer[0];
    }

    private long publishLent(EventType type, long buffer, PublishOptions options) {
        try (Stage stage = Stage.take()) {
            long written = stage.put(options);
            handle.call(this,
                    supplier -> Libncs.ncs_publish_buffer(supplier, type.address, buffer, written));
            Reference.reachabilityFence(type);
            return stage.number();
        }
    }

    /** The most bytes in an event of its channel, as the service last said. */
    public int maxEventSize() {
        long size = Libncs.ncs_supplier_max_event_size(handle.address);
        Reference.reachabilityFence(this);
        return (int) size;
    }

    /**
     * Publishes the messages in order, with few calls into libncs. If one fails, {@link
     * NcsException#published} tells how many went before it.
     */
    public void publishAll(Collection<? extends Message> messages) {
        publishAll(messages, PublishOptions.DEFAULT);
    }

    /** The same, with options that hold for each. */
    public void publishAll(Collection<? extends Message> messages, PublishOptions options) {
        List<Message> all = List.copyOf(messages);
        long[] published = {0};
        int done = 0;
        try (Arena arena = new Arena()) {
            long written = options.write(arena, 0);
            while (done < all.size()) {
                publishChunk(chunkFrom(all, done), written, published);
                done += (int) published[0];
                published[0] = 0;
            }
        } catch (NcsException failure) {
            throw failure.afterPublishing(done + published[0]);
        }
    }

    /** At least one message, and all of one type. */
    private static List<Message> chunkFrom(List<Message> all, int first) {
        int end = first + 1;
        long bytes = all.get(first).getSerializedSize();
        while (end < all.size() && end - first < CHUNK_EVENTS
                && all.get(end).getDescriptorForType() == all.get(first).getDescriptorForType()
                && (bytes += all.get(end).getSerializedSize()) <= CHUNK_BYTES) end++;
        return all.subList(first, end);
    }

    private void publishChunk(List<Message> chunk, long options, long[] published) {
        EventType type = typeOf(chunk.get(0));
        int[] sizes = chunk.stream().mapToInt(Message::getSerializedSize).toArray();
        ByteBuffer bodies = ByteBuffer.allocate(Arrays.stream(sizes).sum());
        for (Message message : chunk) bodies.put(message.toByteArray());
        handle.call(this, supplier -> Libncs.ncs_publish_many(
                supplier, type.address, bodies.array(), sizes, sizes.length, options, published));
        Reference.reachabilityFence(type);
    }

    /**
     * Makes a request, and waits for the reply. One responder begins it, at most once and never
     * after the timeout. Any other exception than these three means that nothing was sent.
     *
     * @throws NcsException.RequestFailed if the responder answered with an error
     * @throws NcsException.NotBegun if no responder has begun it, and none ever will
     * @throws NcsException.MaybeBegun if no answer came, the reply is no {@code replyType}, or an
     *     interrupt ended the wait for it. The interrupt status then stays set.
     */
    public <R extends Message> R request(Message message, Class<R> replyType, Duration timeout) {
        return requestOf(message, PublishOptions.DEFAULT, timeout)
                .await(Request.readerOf(replyType));
    }

    /** The same within the supplier's timeout. */
    public <R extends Message> R request(Message message, Class<R> replyType) {
        return request(message, replyType, timeout);
    }

    /** The same for a reply of any type. */
    public Reply request(Message message, Duration timeout) {
        return request(message, PublishOptions.DEFAULT, timeout);
    }

    /** The same with a domain, a name, a header or filterable data. */
    public Reply request(Message message, PublishOptions options, Duration timeout) {
        return requestOf(message, options, timeout).await(reply -> reply);
    }

    /** The same for a body that is already encoded, or opaque. */
    public Reply request(EventType type, ByteString body, Duration timeout) {
        return request(type, body, PublishOptions.DEFAULT, timeout);
    }

    /** The same with options. */
    public Reply request(
            EventType type, ByteString body, PublishOptions options, Duration timeout) {
        return new Request(this, type, body, options, timeout).await(reply -> reply);
    }

    /**
     * Makes a request without waiting for the reply, though it waits as publishing does. The future
     * fails with what {@link #request(Message, Class, Duration) request} would throw. Cancelling it
     * does not withdraw the request.
     *
     * <p>It is completed on the client's callback thread, so a stage that blocks, as for another
     * such future, needs an executor.
     */
    public <R extends Message> CompletableFuture<R> requestAsync(
            Message message, Class<R> replyType, Duration timeout) {
        return requestOf(message, PublishOptions.DEFAULT, timeout)
                .start(Request.readerOf(replyType));
    }

    /** The same within the supplier's timeout. */
    public <R extends Message> CompletableFuture<R> requestAsync(
            Message message, Class<R> replyType) {
        return requestAsync(message, replyType, timeout);
    }

    /** The same for a reply of any type. */
    public CompletableFuture<Reply> requestAsync(Message message, Duration timeout) {
        return requestAsync(message, PublishOptions.DEFAULT, timeout);
    }

    /** The same with a domain, a name, a header or filterable data. */
    public CompletableFuture<Reply> requestAsync(
            Message message, PublishOptions options, Duration timeout) {
        return requestOf(message, options, timeout).start(reply -> reply);
    }

    /** The same for a body that is already encoded, or opaque. */
    public CompletableFuture<Reply> requestAsync(
            EventType type, ByteString body, Duration timeout) {
        return requestAsync(type, body, PublishOptions.DEFAULT, timeout);
    }

    /** The same with options. */
    public CompletableFuture<Reply> requestAsync(
            EventType type, ByteString body, PublishOptions options, Duration timeout) {
        return new Request(this, type, body, options, timeout).start(reply -> reply);
    }

    private Request requestOf(Message message, PublishOptions options, Duration timeout) {
        return new Request(this, typeOf(message), message.toByteString(), options, timeout);
    }

    @Override
    public void flush(Duration timeout) {
        handle.call(this, supplier -> Libncs.ncs_flush(supplier, Units.timeout(timeout)));
    }

    @Override
    public void finish(Duration timeout) {
        handle.call(this, supplier -> Libncs.ncs_supplier_finish(supplier, Units.timeout(timeout)));
    }

    /** Waits for a worker within the supplier's timeout. */
    public void awaitWorker() {
        awaitWorker(timeout);
    }

    /** Waits until a worker of {@link Builder#group} is ready for one more event. */
    public void awaitWorker(Duration timeout) {
        handle.call(this,
                supplier -> Libncs.ncs_supplier_await_worker(supplier, Units.timeout(timeout)));
    }

    /** Its counts, also after it is closed. */
    public Stats stats() {
        Struct stats = handle.stats();
        return new Stats(stats.get("published"), stats.get("accepted"), stats.get("refused"),
                stats.get("unknown"), stats.get("pending"));
    }

    /** The options of a supplier. */
    public static final class Builder extends AbstractSupplier.Builder<Builder> {
        private byte[] group;

        private Builder(String channel) {
            super(channel);
        }

        @Override
        Builder self() {
            return this;
        }

        /** The group for whose workers {@link Supplier#awaitWorker} waits. */
        public Builder group(String group) {
            this.group = Text.encode("group", group);
            return this;
        }

        /** Joins the channel, and creates it if it is new. */
        public Supplier open() {
            Libncs.load();
            try (Arena arena = new Arena()) {
                Struct options =
                        Struct.sized(Layout.SUPPLIER_OPTIONS).set("group", arena.copy(group));
                return new Supplier(
                        open(Handle.Kind.SUPPLIER, Libncs::ncs_supplier_open, options, arena),
                        this);
            }
        }
    }
}
