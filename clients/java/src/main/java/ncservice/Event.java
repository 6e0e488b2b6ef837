package ncservice;

import com.google.protobuf.ByteString;
import java.time.Instant;
import java.util.Map;

/** All that is known of an event besides its message. It may be kept after its handler. */
public final class Event {
    /** What consecutive events mostly share. */
    record Source(String channel, EventType type, String domain, String supplier) {}

    private final Source source;
    private final long time;
    private final long count;
    private final boolean redelivered;
    /** The envelope, and from {@link #bodyStart} the body. */
    final byte[] bytes;
    final int bodyStart;
    // Immutable, so threads that race to read it do no harm.
    private Envelope envelope;

    Event(Source source, long time, long count, boolean redelivered, byte[] bytes, int bodyStart) {
        this.source = source;
        this.time = time;
        this.count = count;
        this.redelivered = redelivered;
        this.bytes = bytes;
        this.bodyStart = bodyStart;
    }

    /** The channel on which it came. */
    public String channel() {
        return source.channel();
    }

    /** "ALMA" unless its supplier set another. */
    public String domain() {
        return source.domain();
    }

    /** Its type, with the schema that its supplier offered. */
    public EventType type() {
        return source.type();
    }

    /** The name of the supplier that published it. */
    public String supplier() {
        return source.supplier();
    }

    /** The time of the publish call. */
    public Instant time() {
        return Instant.ofEpochSecond(0, time);
    }

    /** How many events of this type its supplier had published, this one included. */
    public long count() {
        return count;
    }

    /** Whether it may have been handled before. */
    public boolean redelivered() {
        return redelivered;
    }

    /** The event's name, or "". */
    public String name() {
        return envelope().name();
    }

    /** The variable header, in the order published: each a Boolean, Long, Double or String. */
    public Map<String, Object> header() {
        return envelope().header();
    }

    /** The filterable data, likewise. */
    public Map<String, Object> data() {
        return envelope().data();
    }

    /** The body as it travelled. */
    public ByteString body() {
        return ByteString.copyFrom(bytes, bodyStart, bytes.length - bodyStart);
    }

    /** The body in protobuf's JSON mapping, which needs no generated code. */
    public String bodyJson() {
        return type().bodyToJson(body());
    }

    private Envelope envelope() {
        Envelope read = envelope;
        if (read == null) envelope = read = Envelope.read(bytes, bodyStart);
        return read;
    }

    @Override
    public String toString() {
        return type() + " number " + count + " from \"" + supplier() + "\" on channel \""
                + channel() + "\"";
    }
}
