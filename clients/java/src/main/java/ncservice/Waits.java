package ncservice;

import java.util.concurrent.locks.Lock;
import java.util.function.BooleanSupplier;
import java.util.function.IntSupplier;

/** What ends one thread's waits early: an interrupt, except while it closes something. */
final class Waits {
    private static final ThreadLocal<Waits> CURRENT = ThreadLocal.withInitial(Waits::new);

    /** A virtual thread moves between native ones, each of which has a check of its own. */
    private final boolean moves =
            Thread.currentThread().getClass().getName().endsWith("VirtualThread");
    private boolean checked;
    private BooleanSupplier reason = Thread.currentThread()::isInterrupted;

    private Waits() {}

    /** Comes before each call of libncs that may wait. */
    static void heedInterrupts() {
        Waits mine = CURRENT.get();
        if (mine.checked && !mine.moves) return;
        Libncs.ncs_thread_set_interrupt_check(Callbacks.CHECK, 0);
        mine.checked = true;
    }

    /** Spares a long wait the waking up for checks. */
    static void heedNothing() {
        Waits mine = CURRENT.get();
        if (mine.checked) Libncs.ncs_thread_set_interrupt_check(0, 0);
        mine.checked = false;
    }

    /** Makes a call whose waits end for another reason than an interrupt. */
    static int heeding(BooleanSupplier reason, IntSupplier call) {
        Waits mine = CURRENT.get();
        BooleanSupplier usual = mine.reason;
        mine.reason = reason;
        try {
            heedInterrupts();
            return call.getAsInt();
        } finally {
            mine.reason = usual;
        }
    }

    /** libncs asks this on the waiting thread. */
    static boolean shouldEnd() {
        return CURRENT.get().reason.getAsBoolean();
    }

    static void lock(Lock lock) {
        try {
            if (!lock.tryLock()) lock.lockInterruptibly();
        } catch (InterruptedException interrupt) {
            throw interrupted();
        }
    }

    static NcsException interrupted() {
        Thread.currentThread().interrupt();
        return NcsException.of(Status.INTERRUPTED, "the call was interrupted");
    }
}
