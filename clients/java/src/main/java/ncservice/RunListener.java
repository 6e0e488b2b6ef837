package ncservice;

/** Tells a worker of run control. */
@FunctionalInterface
public interface RunListener {
    /** Runs on the consumer's thread, in order with its events. */
    void onRun(Run run, String channel);
}
