package ncservice;

import com.google.protobuf.ByteString;
import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.Message;
import com.sun.jna.Pointer;

/** A responder's reply to a request. It never changes, and may be kept. */
public final class Reply {
    private static final String EMPTY = "ncs.Empty";

    private final EventType type;
    private final String responder;
    private final ByteString body;

    /** Copies an event of libncs, and releases it. */
    Reply(long event) {
        try {
            type = new EventType(Libncs.ncs_type_retain(Libncs.ncs_event_type(event)));
            responder = Text.read(Libncs.ncs_event_supplier(event));
            long[] size = {0};
            long bytes = Libncs.ncs_event_bytes(event, size);
            body = size[0] == 0 ? ByteString.EMPTY
                    : ByteString.copyFrom(new Pointer(bytes).getByteBuffer(0, size[0]));
        } finally {
            Libncs.ncs_event_release(new long[] {event});
        }
    }

    /** Its type, with the responder's schema. */
    public EventType type() {
        return type;
    }

    /** The name of the consumer that answered. */
    public String responder() {
        return responder;
    }

    /** Whether the responder handled the request and gave no message. */
    public boolean isEmpty() {
        return type.name().equals(EMPTY);
    }

    /** The body as it travelled. */
    public ByteString body() {
        return body;
    }

    /** The body in protobuf's JSON mapping, which needs no generated code. */
    public String bodyJson() {
        return type.bodyToJson(body);
    }

    /**
     * The body as a generated class. An empty reply gives the defaults. It throws {@link
     * NcsException.Conflict} for a reply of another type, or a schema that the class would misread.
     */
    public <R extends Message> R parse(Class<R> generated) {
        Message prototype = EventType.prototype(generated);
        EventType wanted = EventType.of(prototype.getDescriptorForType());
        if (!isEmpty() && !type.name().equals(wanted.name()))
            throw NcsException.of(Status.CONFLICT, "the reply is a " + type + ", not a " + wanted);
        type.checkReadableAs(wanted);
        try {
            return generated.cast(prototype.getParserForType().parseFrom(body));
        } catch (InvalidProtocolBufferException cause) {
            throw NcsException.invalid("the reply is no " + wanted + ": " + cause.getMessage());
        }
    }

    @Override
    public String toString() {
        return "a reply of type " + type + " from \"" + responder + "\"";
    }
}
