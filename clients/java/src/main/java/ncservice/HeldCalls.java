package ncservice;

import java.util.concurrent.TimeUnit;

/**
 * Calls the handlers whose events are held: batch handlers, and all under explicit acknowledgement.
 * libncs does not see these run, so this class keeps its promises for them: none starts while the
 * consumer is suspended or closing, and closing waits for the one under way.
 */
final class HeldCalls {
    /** How often a wait looks for what sends no signal: a resume, or a handler's System.exit. */
    private static final int CHECK_MILLIS = 50;
    /** UINT32_MAX, as libncs takes any other limit for the size of a batch. */
    private static final int ANY_SIZE = -1;

    private final Handle handle;
    private final Thread thread;
    private final Failures failures;
    private final boolean explicit;

    // Only the consumer's thread uses these.
    private Gathering<?> gathering;
    private boolean suspended;
    /** The size of the last batch begun. A held bundle keeps memory for all that it came with. */
    private int expected = ANY_SIZE;

    // Guarded by this.
    private Batch<?> running;
    private boolean stopped;

    HeldCalls(Handle handle, Thread thread, Failures failures, boolean explicit) {
        this.handle = handle;
        this.thread = thread;
        this.failures = failures;
        this.explicit = explicit;
    }

    boolean isGathering() {
        return gathering != null;
    }

    /** The most events that the next bundle should have. */
    int appetite() {
        return gathering == null ? expected : Math.max(gathering.room(), 1);
    }

    /** A bundle had nothing to hold, so the next may be of any size. */
    void expectNone() {
        expected = ANY_SIZE;
    }

    /** The timeout for taking the next bundle. */
    int patience() {
        if (gathering == null) return Units.FOREVER;
        return suspended ? CHECK_MILLIS : gathering.millisLeft();
    }

    /** A handler of single events gets a batch of one, so that it holds only what it has seen. */
    <M> boolean begin(Subscription<M> subscription, Bundle bundle, int first) {
        Subscription.Batching<M> batching = subscription.batching();
        gathering = batching == null ? new Gathering<>(subscription, 1, 0)
                : new Gathering<>(subscription, bundle.maxBatch(first), batching.waitNanos());
        expected = gathering.room();
        return gathering.add(bundle, first);
    }

    /** False if the bundle's events must wait for the next batch. */
    boolean add(Bundle bundle) {
        return gathering.add(bundle, 0);
    }

    void callIfDue(boolean mayGrow) {
        if (gathering != null && gathering.isEmpty()) gathering = null;
        if (gathering == null || mayGrow && !gathering.isFull()) return;
        // A request counts as under way, since a bundle that was taken meanwhile could not go back.
        suspended = !gathering.holdsRequest() && handle.stats().flag("suspended");
        if (suspended) return;
        Gathering<?> due = gathering;
        gathering = null;
        call(due);
    }

    private <M> void call(Gathering<M> due) {
        Batch<M> batch = due.batch();
        if (!enter(batch)) throw NcsException.of(Status.CLOSED, "the consumer was closed");
        Subscription<M> subscription = due.subscription;
        try {
            if (due.dropLateRequest()) return;
            if (subscription.batching() == null)
                subscription.callHandlers(batch.get(0).message(), batch.get(0).event(), failures);
            else
                subscription.batching().handler().handle(batch);
            if (!explicit) batch.endLoan();
        } catch (Throwable thrown) {
            try (batch) {
                batch.settle(failures.outcomeOf(thrown, batch));
            }
        } finally {
            Thread.interrupted();
            leave();
        }
    }

    private synchronized boolean enter(Batch<?> batch) {
        if (!stopped) running = batch;
        return !stopped;
    }

    private synchronized void leave() {
        running = null;
        notifyAll();
    }

    /**
     * No further handler starts. False if the one under way outlasts the client's timeout, counted
     * from the System.nanoTime given. No interrupt ends the wait.
     */
    synchronized boolean stop(long since) {
        stopped = true;
        if (Thread.currentThread() == thread) {
            if (running != null && !explicit) running.settle(Outcome.HANDLED);
            return true;
        }
        long limit = TimeUnit.NANOSECONDS.convert(handle.client.timeout);
        boolean interrupted = false;
        while (running != null && !Exit.isCalledBy(thread) && System.nanoTime() - since < limit) {
            try {
                wait(CHECK_MILLIS);
            } catch (InterruptedException interrupt) {
                interrupted = true;
            }
        }
        if (interrupted) Thread.currentThread().interrupt();
        // All that is still held was only being gathered, and closing must not cost it a try.
        if (running == null && !explicit) Libncs.ncs_consumer_mark_unbegun(handle.address);
        return running == null || Exit.isCalledBy(thread);
    }

    /** The consumer has ended, and what was gathered stays owed. */
    void discard() {
        gathering = null;
    }
}
