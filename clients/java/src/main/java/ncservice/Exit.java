package ncservice;

import java.util.Arrays;
import java.util.List;

/** Closes the suppliers and consumers that are still open when the JVM exits. */
final class Exit {
    private static final Thread HOOK = new Thread(Exit::closeAll, "ncservice exit");
    private static final Thread NO_HOOK = new Thread("ncservice probe");

    private static boolean hooked;

    private Exit() {}

    static synchronized void hook() {
        try {
            if (!hooked) Runtime.getRuntime().addShutdownHook(HOOK);
        } catch (IllegalStateException exiting) {
            // Opened by another hook, which must close it too.
        }
        hooked = true;
    }

    /** The JVM tells this only by refusing changes to its hooks. */
    static boolean isUnderWay() {
        try {
            Runtime.getRuntime().removeShutdownHook(NO_HOOK);
            return false;
        } catch (IllegalStateException exiting) {
            return true;
        }
    }

    static boolean isCalledBy(Thread thread) {
        return isUnderWay() && Arrays.stream(thread.getStackTrace()).anyMatch(frame ->
                frame.getClassName().equals("java.lang.Runtime")
                        && frame.getMethodName().equals("exit"));
    }

    /** Consumers go first, as their handlers may still be publishing. */
    private static void closeAll() {
        close(true);
        close(false);
        Handle.allOpen().forEach(Handle::awaitClosing);
    }

    /** All at once, so that in an outage their timeouts do not add up. */
    private static void close(boolean consumers) {
        List<Handle> handles = Handle.allOpen().stream()
                .filter(each -> each.client != null && each.client.closesAtExit
                        && (each.kind == Handle.Kind.CONSUMER) == consumers)
                .toList();
        handles.forEach(each -> each.startClosing("at exit"));
        handles.forEach(Handle::awaitClosing);
    }
}
