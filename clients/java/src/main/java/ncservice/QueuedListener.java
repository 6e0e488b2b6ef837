package ncservice;

/** Hears of events that are kept for later, in an outage or while the channel is full. */
@FunctionalInterface
public interface QueuedListener {
    /** An event is told at most once, before its fate and on the same thread. */
    void onQueued(long first, long count, String reason);
}
