package ncservice;

import static java.util.Objects.requireNonNull;

import com.google.protobuf.ByteString;
import com.google.protobuf.Message;
import com.google.protobuf.UnsafeByteOperations;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.time.Instant;
import java.util.Map;

/**
 * All that is known of an event besides its message. It may be kept after its handler.
 *
 * <p>{@link #acknowledge}, {@link #retry}, {@link #reject} and {@link #reply} settle it, on any
 * thread, and the first call counts. Under explicit acknowledgement, or from {@link
 * Consumer#receiveBatch}, that may be at any time, and an event that is collected unsettled is
 * retried. Otherwise it must be before the handler returns.
 *
 * <p>For a responder, acknowledging sends an empty reply, and a retry or a reject sends an error.
 */
public final class Event {
    /** What consecutive events mostly share. */
    record Source(String channel, EventType type, String domain, String supplier, String supplierId,
            boolean answerable) {}

    private final Source source;
    private final long time;
    private final long accepted;
    private final long count;
    private final boolean redelivered;
    private final int deliveries;
    private final long position;
    /** The envelope, and from {@link #bodyStart} the body unless that is in {@link #view}. */
    final byte[] bytes;
    final int bodyStart;
    /** Null unless its subscription wants views. */
    final ByteBuffer view;
    private volatile ByteString copyOfView;
    // Immutable, so threads that race to read it do no harm.
    private Envelope envelope;

    /** Its place in the bundle of {@link #hold}. */
    int index;
    /** Null once it is settled, and if it is only lent to a handler. */
    private Hold hold;
    private Outcome outcome;
    /** Its handler returned without settling it, and so handled it. */
    private boolean returned;
    /** It came from a history query, and so is not owed. */
    boolean fromHistory;

    Event(Source source, long time, long accepted, long count, boolean redelivered, int deliveries,
            long position, byte[] bytes, int bodyStart, ByteBuffer view) {
        this.source = source;
        this.time = time;
        this.accepted = accepted;
        this.count = count;
        this.redelivered = redelivered;
        this.deliveries = deliveries;
        this.position = position;
        this.bytes = bytes;
        this.bodyStart = bodyStart;
        this.view = view;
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

    /** 32 hex digits that tell suppliers of one name apart, as in a {@link SupplierNotice}. */
    public String supplierId() {
        return source.supplierId();
    }

    /** The time of the publish call. */
    public Instant time() {
        return Instant.ofEpochSecond(0, time);
    }

    /**
     * When the service accepted it, by the service's clock. Replays and history go by this time. It
     * is null from a service of release 0.1.0.
     */
    public Instant accepted() {
        return accepted == 0 ? null : Instant.ofEpochSecond(0, accepted);
    }

    /** How many events of this type its supplier had published, this one included. */
    public long count() {
        return count;
    }

    /** Whether it may have been handled before. */
    public boolean redelivered() {
        return redelivered;
    }

    /** Which try this is, from 1. */
    public int deliveries() {
        return deliveries;
    }

    /** Its position, which rises through its channel; see {@link Consumer.Builder#after}. */
    public long position() {
        return position;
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

    /** Whether it was made as a request, also for an ordinary consumer, which cannot answer. */
    public boolean isRequest() {
        return envelope().isRequest();
    }

    /** The body as it travelled. If that came as a view, the first call copies it. */
    public ByteString body() {
        // Nothing writes to the array, so it can be shared.
        if (view == null)
            return UnsafeByteOperations.unsafeWrap(bytes, bodyStart, bytes.length - bodyStart);
        if (copyOfView == null) copyOfView = ByteString.copyFrom(view.duplicate());
        return copyOfView;
    }

    /** The body in protobuf's JSON mapping, which needs no generated code. */
    public String bodyJson() {
        return type().bodyToJson(body());
    }

    /** The program is done with it. */
    public void acknowledge() {
        settleForProgram(Outcome.HANDLED);
    }

    /** It comes again after the usual delay, which grows with each try. */
    public void retry(String reason) {
        settleForProgram(Outcome.retry(reason, Outcome.USUAL_DELAY));
    }

    /** The same with a delay of your own. */
    public void retry(String reason, Duration delay) {
        settleForProgram(Outcome.retry(reason, Units.delay(delay)));
    }

    /** No further try would help. For a durable consumer or a worker it becomes a dead letter. */
    public void reject(String reason) {
        settleForProgram(Outcome.reject(reason));
    }

    /** Answers a responder's request. Past 8 MiB, the caller gets an error instead. */
    public void reply(Message reply) {
        reply(EventType.of(reply.getDescriptorForType()), reply.toByteString());
    }

    /** The same with a body that is already encoded, or opaque. */
    public void reply(EventType type, ByteString body) {
        if (!isAnswerable()) throw NcsException.invalid(Consumer.NO_RESPONDER);
        settleForProgram(Outcome.reply(requireNonNull(type, "type"), body.toByteArray()));
    }

    /** Whether it is a request that a responder has got. */
    boolean isAnswerable() {
        return source.answerable();
    }

    private void settleForProgram(Outcome chosen) {
        if (fromHistory)
            throw NcsException.invalid("the event came from no consumer, so it cannot be settled");
        refuseIfReturned();
        settle(chosen);
    }

    /** A program that settles too late believes that the event was still owed, so it is told. */
    void refuseIfReturned() {
        if (returned)
            throw NcsException.invalid("the event counted as handled when its handler returned;"
                    + " to settle it later, open the consumer with explicitAck");
    }

    void settle(Outcome chosen) {
        Hold held = decide(chosen);
        if (held != null) held.settle(index, 1, chosen);
    }

    /** Takes the outcome unless it has one. Gives the hold that must then be told, if any. */
    synchronized Hold decide(Outcome chosen) {
        if (outcome == null) outcome = chosen;
        Hold held = hold;
        hold = null;
        return held;
    }

    // The next four take no lock, as they are called before or after the program has the event.

    void heldBy(Hold held) {
        hold = held;
    }

    /** For a held request: settles it if its timeout has passed. */
    boolean settleIfTooLate() {
        if (hold.mayBegin()) return false;
        settle(Outcome.TOO_LATE);
        return true;
    }

    void endLoan() {
        returned = outcome == null;
    }

    Outcome outcome() {
        return outcome;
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
