package ncservice;

import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.Message;
import com.google.protobuf.Parser;
import java.util.List;

/** How one subscription's bodies are read, and the handlers that get them. */
record Subscription<M>(Reader<M> reader, List<Handler<? super M>> handlers) {
    interface Reader<M> {
        M read(Event event) throws InvalidProtocolBufferException;
    }

    static <M extends Message> Reader<M> readerOf(Class<M> type) {
        Parser<? extends Message> parser = EventType.prototype(type).getParserForType();
        return event -> type.cast(parser.parseFrom(
                event.bytes, event.bodyStart, event.bytes.length - event.bodyStart));
    }
}
