package ncservice;

/** Hears of changes in a connection, in order, on the client's callback thread. */
@FunctionalInterface
public interface StateListener {
    /** Opening and closing it yourself are not told. */
    void onState(State state, String channel, String reason);
}
