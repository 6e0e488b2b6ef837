package ncservice;

import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.Message;
import com.google.protobuf.Parser;
import java.nio.ByteBuffer;
import java.util.List;

/**
 * How one subscription's bodies are read, and what gets them: handlers of single events, a batch
 * handler, or on a polled consumer neither.
 */
record Subscription<M>(Reader<M> reader, List<Handler<? super M>> handlers, Batching<M> batching) {
    interface Reader<M> {
        M read(Event event) throws InvalidProtocolBufferException;
    }

    record Batching<M>(BatchHandler<M> handler, long waitNanos) {}

    /** The program gets a position and a limit of its own. */
    static final Reader<ByteBuffer> VIEWS = event -> event.view.duplicate();

    static <M> Subscription<M> single(Reader<M> reader, List<Handler<? super M>> handlers) {
        return new Subscription<>(reader, handlers, null);
    }

    static <M> Subscription<M> batched(
            Reader<M> reader, BatchHandler<M> handler, SubscribeOptions options) {
        return new Subscription<>(reader, null, new Batching<>(handler, options.maxWaitNanos));
    }

    static <M> Subscription<M> polled(Reader<M> reader) {
        return new Subscription<>(reader, null, null);
    }

    boolean wantsViews() {
        return reader == VIEWS;
    }

    boolean isPolled() {
        return handlers == null && batching == null;
    }

    /** One that throws settles the event, and the others still get it. */
    void callHandlers(M message, Event event, Failures failures) {
        for (Handler<? super M> handler : handlers) {
            try {
                handler.handle(message, event);
            } catch (Throwable thrown) {
                event.settle(failures.outcomeOf(thrown, event));
            }
            // An interrupt is for one handler, and must not fail the waits of the next.
            Thread.interrupted();
        }
    }

    static <M extends Message> Reader<M> readerOf(Class<M> type) {
        Parser<? extends Message> parser = EventType.prototype(type).getParserForType();
        return event -> type.cast(parser.parseFrom(
                event.bytes, event.bodyStart, event.bytes.length - event.bodyStart));
    }
}
