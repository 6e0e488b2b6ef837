package ncservice;

/** Handles the events of one subscription, a batch at a time, on its consumer's thread. */
@FunctionalInterface
public interface BatchHandler<M> {
    /**
     * The batch is never empty. Its unsettled events are handled when this returns, unless the
     * consumer acknowledges explicitly. If it throws they are retried; see {@link Retry} and
     * {@link Reject}.
     */
    void handle(Batch<M> batch) throws Exception;
}
