package ncservice;

/** Hears of each published event's fate once, on the client's callback thread. */
@FunctionalInterface
public interface FateListener {
    /** Tells of {@code count} events, from the one for which publish gave {@code first}. */
    void onFate(Fate fate, long first, long count, String reason);
}
