package ncservice;

import com.google.protobuf.ByteString;
import com.google.protobuf.Message;
import java.lang.ref.Reference;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;

/** A request that is about to be made, by waiting for its outcome or with a future. */
record Request(Supplier supplier, EventType type, ByteString body, PublishOptions options,
        Duration timeout) {
    /** A request with no outcome yet. It keeps its supplier from being collected. */
    record Open<R>(Supplier supplier, Function<Reply, R> reader, CompletableFuture<R> future) {
        void complete(int status, long reply) {
            try {
                Libncs.check(status);
                future.complete(reader.apply(new Reply(reply)));
            } catch (RuntimeException | Error failure) {
                future.completeExceptionally(failure);
            }
        }
    }

    private interface Call {
        int make(long supplier, long body, long options, int timeout);
    }

    /**
     * Refuses a bad class before the request is sent. Afterwards a failure must not look like a
     * refusal, so a reply that cannot be read is told as libncs tells it.
     */
    static <R extends Message> Function<Reply, R> readerOf(Class<R> generated) {
        EventType.of(generated);
        return reply -> {
            try {
                return reply.parse(generated);
            } catch (NcsException cause) {
                NcsException failure = NcsException.of(Status.MAYBE_BEGUN, "\"" + reply.responder()
                        + "\" answered the request, but " + cause.getMessage());
                failure.initCause(cause);
                throw failure;
            }
        };
    }

    <R> R await(Function<Reply, R> reader) {
        // libncs would notice only once the request had left.
        if (Thread.currentThread().isInterrupted()) throw Waits.interrupted();
        long[] reply = {0};
        send((address, bytes, written, millis) -> Libncs.ncs_request_bytes(
                address, type.address, bytes, body.size(), written, millis, reply));
        return reader.apply(new Reply(reply[0]));
    }

    <R> CompletableFuture<R> start(Function<Reply, R> reader) {
        Open<R> open = new Open<>(supplier, reader, new CompletableFuture<>());
        long id = Callbacks.REQUESTS.add(open);
        try {
            send((address, bytes, written, millis) -> Libncs.ncs_request_bytes_async(address,
                    type.address, bytes, body.size(), written, millis, Callbacks.REPLY, id));
        } catch (RuntimeException failure) {
            Callbacks.REQUESTS.remove(id);
            open.future().completeExceptionally(failure);
        }
        return open.future();
    }

    private void send(Call call) {
        int millis = Units.interval("timeout", timeout);
        try (Stage stage = Stage.take()) {
            supplier.handle.call(supplier,
                    address -> call.make(address, stage.put(body), stage.put(options), millis));
        } finally {
            Reference.reachabilityFence(type);
        }
    }
}
