package ncservice;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.InvalidProtocolBufferException;

/** What became of an event, as libncs takes it. */
record Outcome(Kind kind, byte[] reason, int delayMillis) {
    /** In the order of ncs_outcome. */
    enum Kind { HANDLED, RETRY, REJECT, UNREADABLE }

    static final int USUAL_DELAY = 0;
    static final Outcome HANDLED = new Outcome(Kind.HANDLED, null, 0);
    static final Outcome DROPPED =
            retry("the program dropped the event without settling it", USUAL_DELAY);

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

    /** A reason often comes from an exception, so no text is refused. */
    private static byte[] encode(String reason) {
        return ((reason == null ? "no reason was given" : reason.replace('\0', ' ')) + '\0')
                .getBytes(UTF_8);
    }
}
