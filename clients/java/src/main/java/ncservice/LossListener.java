package ncservice;

/** Hears of events that a consumer was owed and will not get. */
@FunctionalInterface
public interface LossListener {
    /** Runs on the consumer's thread, between its handlers. */
    void onLoss(Loss loss);
}
