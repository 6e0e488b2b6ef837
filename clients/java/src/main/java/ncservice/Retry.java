package ncservice;

import java.time.Duration;

/**
 * A handler throws this to have its event, or its batch, tried again. Any other exception does the
 * same, but is also logged and counted as an error.
 */
public class Retry extends RuntimeException {
    private static final long serialVersionUID = 1;

    final int delayMillis;

    /** With the usual delay, which grows with each try. Operators see the reason. */
    public Retry(String reason) {
        super(reason);
        delayMillis = Outcome.USUAL_DELAY;
    }

    /** With a delay of your own. */
    public Retry(String reason, Duration delay) {
        super(reason);
        delayMillis = Units.delay(delay);
    }
}
