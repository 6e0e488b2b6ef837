package ncservice;

import java.lang.System.Logger.Level;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;

/** Turns what one consumer's handlers throw into outcomes, and logs it without flooding. */
final class Failures {
    private static final int LINES_A_MINUTE = 10;

    final AtomicLong errors = new AtomicLong();

    private long renewal = System.nanoTime();
    private int lines;
    private long leftOut;

    /** {@code subject} is the event or the batch. */
    Outcome outcomeOf(Throwable thrown, Object subject) {
        if (thrown instanceof Retry wish) return Outcome.retry(wish.getMessage(), wish.delayMillis);
        if (thrown instanceof Reject wish) return Outcome.reject(wish.getMessage());
        errors.incrementAndGet();
        log(thrown, subject);
        return Outcome.retry(thrown.toString(), Outcome.USUAL_DELAY);
    }

    private void log(Throwable thrown, Object subject) {
        long now = System.nanoTime();
        if (now - renewal >= 0) {
            renewal = now + TimeUnit.MINUTES.toNanos(1);
            lines = LINES_A_MINUTE;
        }
        if (lines == 0) {
            leftOut++;
            return;
        }
        lines--;
        String since = leftOut == 0 ? "" : ", after " + leftOut + " failures that were not logged";
        leftOut = 0;
        Log.write(Level.ERROR, "the handler of " + subject + " threw " + thrown + since, thrown);
    }
}
