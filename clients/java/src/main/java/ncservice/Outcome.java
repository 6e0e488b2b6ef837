package ncservice;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.InvalidProtocolBufferException;
import java.lang.ref.Reference;

/** What became of an event, as libncs takes it. Only a reply has a type and a body. */
record Outcome(Kind kind, byte[] reason, int delayMillis, EventType type, byte[] body) {
    /** In the order of ncs_outcome. */
    enum Kind { HANDLED, RETRY, REJECT, UNREADABLE }

    static final int USUAL_DELAY = 0;
    static final Outcome HANDLED = new Outcome(Kind.HANDLED, null, 0);
    static final Outcome DROPPED =
            retry("the program dropped the event without settling it", USUAL_DELAY);
    static final Outcome TOO_LATE = reject("its timeout has passed");

    private Outcome(Kind kind, byte[] reason, int delayMillis) {
        this(kind, reason, delayMillis, null, null);
    }

    static Outcome reply(EventType type, byte[] body) {
        return new Outcome(Kind.HANDLED, null, 0, type, body);
    }

    static Outcome retry(String reason, int delayMillis) {
        return new Outcome(Kind.RETRY, encode(reason), delayMillis);
    }

    static Outcome reject(String reason) {
        return new Outcome(Kind.REJECT, encode(reason), 0);
    }

    static Outcome unreadable(Event event, InvalidProtocolBufferException cause) {
        return new Outcome(Kind.UNREADABLE,
                encode("the body is no " + event.type() + ": " + cause.getMessage()), 0);
    }

    /** Comes before settling. If libncs refuses the reply, it sends the caller that error. */
    void attachReply(long bundle) {
        if (type != null) Libncs.ncs_bundle_reply(bundle, type.address, body, body.length);
        Reference.reachabilityFence(type);
    }

    /** A reason often comes from an exception, so no text is refused. */
    private static byte[] encode(String reason) {
        return ((reason == null ? "no reason was given" : reason.replace('\0', ' ')) + '\0')
                .getBytes(UTF_8);
    }
}
