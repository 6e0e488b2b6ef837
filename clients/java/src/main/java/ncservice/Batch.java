package ncservice;

import java.time.Duration;
import java.util.AbstractList;
import java.util.List;
import java.util.RandomAccess;

/**
 * Consecutive events, as a list that never changes. Its calls settle all of them that are not yet
 * settled, as those of {@link Event} settle one.
 */
public final class Batch<M> extends AbstractList<Received<M>>
        implements RandomAccess, AutoCloseable {
    private final List<Received<M>> items;

    Batch(List<Received<M>> items) {
        this.items = items;
    }

    @Override
    public Received<M> get(int index) {
        return items.get(index);
    }

    @Override
    public int size() {
        return items.size();
    }

    /** Its messages alone. */
    public List<M> messages() {
        return items.stream().map(Received::message).toList();
    }

    /** The {@linkplain Event#position position} of its last event. */
    public long position() {
        if (isEmpty()) throw NcsException.invalid("an empty batch has no position");
        return get(size() - 1).event().position();
    }

    /** The program is done with them. */
    public void acknowledge() {
        settleForProgram(Outcome.HANDLED);
    }

    /** They come again, after the usual delay. */
    public void retry(String reason) {
        settleForProgram(Outcome.retry(reason, Outcome.USUAL_DELAY));
    }

    /** The same with a delay of your own. */
    public void retry(String reason, Duration delay) {
        settleForProgram(Outcome.retry(reason, Units.delay(delay)));
    }

    /** No further try would help. */
    public void reject(String reason) {
        settleForProgram(Outcome.reject(reason));
    }

    /** Retries those that are unsettled. It never acknowledges, as an exception also leads here. */
    @Override
    public void close() {
        settle(Outcome.DROPPED);
    }

    private void settleForProgram(Outcome outcome) {
        for (Received<M> each : items) each.event().refuseIfReturned();
        settle(outcome);
    }

    /** Its handler has returned, and so has handled the rest. */
    void endLoan() {
        for (Received<M> each : items) each.event().endLoan();
        settle(Outcome.HANDLED);
    }

    /** Makes one call of libncs for each run of events that lie side by side in a bundle. */
    void settle(Outcome outcome) {
        Hold run = null;
        int first = 0;
        int count = 0;
        for (Received<M> each : items) {
            Event event = each.event();
            Hold hold = event.decide(outcome);
            if (hold == null) continue;
            if (hold != run || event.index != first + count) {
                if (run != null) run.settle(first, count, outcome);
                run = hold;
                first = event.index;
                count = 0;
            }
            count++;
        }
        if (run != null) run.settle(first, count, outcome);
    }

    @Override
    public String toString() {
        return "a batch of " + size() + (isEmpty() ? "" : " that begins with " + get(0).event());
    }
}
