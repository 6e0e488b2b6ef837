package ncservice;

/**
 * Events that a consumer was owed and will not get, or that a history query lacks.
 *
 * @param reason why not
 * @param count how many, or 0 when that is unknown
 * @param channel the channel of those events
 * @param message a sentence for people
 */
public record Loss(Reason reason, long count, String channel, String message) {
    /** Why events were lost. */
    public enum Reason {
        /** A reason that only a later release of libncs knows. */
        OTHER,
        /** The count is unknown, as when the service lost this consumer's place. */
        GAP,
        /** A body did not parse as the subscribed type. */
        UNREADABLE,
        /** MaxEventsPerConsumer, MaxQueueLength or the consumer's own limit was passed. */
        LIMIT,
        /** A Timeout or a StopTime passed first. */
        EXPIRED,
        /** An operator purged the channel. */
        PURGED,
        /** The service could not read them back from its disk. */
        DAMAGED,
        /** A group's jobs had no worker for the grace period. */
        LAPSED,
        /** The program could not handle them, and is neither durable nor a worker. */
        FAILED
    }

    static Loss read(long address) {
        Struct loss = Struct.read(Layout.LOSS, address);
        Reason[] reasons = Reason.values();
        int reason = (int) loss.get("reason");
        return new Loss(reason < reasons.length ? reasons[reason] : Reason.OTHER,
                loss.get("count"), loss.text("channel"), loss.text("message"));
    }
}
