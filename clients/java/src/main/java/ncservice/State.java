package ncservice;

/** What became of a supplier's or a consumer's connection. */
public enum State {
    /** Back after an outage. */
    CONNECTED,
    /** The service is lost, and is being looked for. */
    RECONNECTING,
    /**
     * Final: kicked, destroyed, denied, or lost with reconnection off. A consumer of a pattern or a
     * list has ended only if this is told with its own {@link Consumer#channel}.
     */
    CLOSED
}
