package ncservice;

import java.time.Duration;
import java.time.Instant;
import java.util.Objects;

/** Durations, times and counts as libncs takes them. What does not fit is refused. */
final class Units {
    static final int FOREVER = -1;
    static final int NO_WAIT = -2;

    private static final Duration LONGEST = Duration.ofMillis(Integer.MAX_VALUE);

    private Units() {}

    /** A call's timeout, rounded up to milliseconds. */
    static int timeout(Duration duration) {
        return Client.FOREVER.equals(duration) ? FOREVER : millis("timeout", duration);
    }

    /** The same in options, where 0 would mean the default. */
    static int timeoutOption(Duration duration) {
        return duration.isZero() ? NO_WAIT : timeout(duration);
    }

    static int interval(String what, Duration duration) {
        if (duration.isZero()) throw NcsException.invalid("the " + what + " may not be zero");
        return millis(what, duration);
    }

    /** A retry's delay, where 0 would mean the usual one. */
    static int delay(Duration duration) {
        return Math.max(millis("delay", duration), 1);
    }

    /** A wait that is timed in Java, within the same range as a timeout. */
    static long waitNanos(Duration duration) {
        int millis = timeout(duration);
        return millis == FOREVER ? Long.MAX_VALUE : millis * 1_000_000L;
    }

    private static int millis(String what, Duration duration) {
        Objects.requireNonNull(duration, what);
        if (duration.isNegative() || duration.compareTo(LONGEST) > 0)
            throw NcsException.invalid(
                    "the " + what + " must be from zero to 24 days, and is " + duration);
        return (int) duration.plusNanos(999_999).toMillis();
    }

    static long nanos(String what, Duration duration) {
        try {
            return duration.toNanos();
        } catch (ArithmeticException overflow) {
            throw NcsException.invalid("the " + what + " is past 292 years: " + duration);
        }
    }

    static long nanos(String what, Instant time) {
        try {
            return Duration.between(Instant.EPOCH, time).toNanos();
        } catch (ArithmeticException overflow) {
            throw NcsException.invalid(
                    "the " + what + " must be between the years 1678 and 2261, and is " + time);
        }
    }

    static long position(long position) {
        if (position >= 0) return position;
        throw NcsException.invalid("a position may not be negative, and is " + position);
    }

    static long positive(String what, long count) {
        if (count > 0) return count;
        throw NcsException.invalid(what + " must be at least 1, and is " + count);
    }
}
