package ncservice;

/** Handles the events of one subscription, one at a time, on its consumer's thread. */
@FunctionalInterface
public interface Handler<M> {
    /**
     * The event is handled when this returns, unless the consumer acknowledges explicitly. If it
     * throws, the event is retried; see {@link Retry} and {@link Reject}.
     */
    void handle(M message, Event event) throws Exception;
}
