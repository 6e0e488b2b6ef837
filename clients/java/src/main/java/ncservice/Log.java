package ncservice;

import java.lang.System.Logger;
import java.lang.System.Logger.Level;

/** The logger named "ncservice", which gets the lines of libncs and of this package. */
final class Log {
    private static final Logger LOGGER = System.getLogger("ncservice");

    /** By ncs_log_level, which counts from 1. */
    private static final Level[] LEVELS = {Level.DEBUG, Level.INFO, Level.WARNING, Level.ERROR};

    private Log() {}

    /** The least ncs_log_level that the logger takes at present. */
    static int leastLevel() {
        return LOGGER.isLoggable(Level.DEBUG) ? 1 : 2;
    }

    static void write(int level, String message) {
        write(LEVELS[level - 1], message, null);
    }

    static void write(Level level, String message, Throwable cause) {
        // Logging systems drop their handlers in shutdown hooks, which run beside ours.
        if (!Exit.isUnderWay()) {
            try {
                LOGGER.log(level, message, cause);
                return;
            } catch (RuntimeException broken) {
                message += " (and the logger threw " + broken + ")";
            }
        }
        if (level == Level.DEBUG) return;
        System.err.println("ncservice: " + message);
        if (cause != null) cause.printStackTrace();
    }
}
