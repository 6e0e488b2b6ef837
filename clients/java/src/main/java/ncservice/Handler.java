package ncservice;

/** Handles the events of one subscription, one at a time, on its consumer's thread. */
@FunctionalInterface
public interface Handler<M> {
    /** The event is handled when this ends. What it throws is logged and counted. */
    void handle(M message, Event event) throws Exception;
}
