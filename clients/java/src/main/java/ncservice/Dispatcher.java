package ncservice;

import com.google.protobuf.InvalidProtocolBufferException;
import java.lang.System.Logger.Level;
import java.util.concurrent.locks.LockSupport;

/**
 * A consumer's thread. It takes bundles from libncs, and runs the handlers of single events while
 * the bundle is out. Events for a batch, or for explicit acknowledgement, go to {@link HeldCalls}.
 */
final class Dispatcher implements Runnable {
    private static final long REST_NANOS = 100_000_000;

    final Failures failures = new Failures();
    final Thread thread;
    final HeldCalls heldCalls;

    private final Handle handle;
    private final String channel;
    private final boolean explicit;
    private final Kinds kinds;
    /** The bundle that is out and its event that a handler has, for a close from that handler. */
    private Bundle lent;
    private Event current;
    private Consumer owner;
    private boolean ended;

    Dispatcher(Handle handle, String channel, Kinds kinds, boolean explicit) {
        this.handle = handle;
        this.channel = channel;
        this.explicit = explicit;
        this.kinds = kinds;
        thread = new Thread(this, "ncservice consumer " + channel);
        thread.setDaemon(true);
        heldCalls = new HeldCalls(handle, thread, failures, explicit);
    }

    /** Keeps a ready consumer from being collected for as long as it can get events. */
    synchronized void keep(Consumer consumer) {
        if (!ended) owner = consumer;
    }

    private synchronized void end() {
        ended = true;
        owner = null;
        kinds.clear();
        heldCalls.discard();
    }

    /**
     * Comes before libncs closes the consumer, which takes a handler that does so to have handled
     * its event. False if a handler that libncs cannot see did not return in time.
     */
    boolean prepareToClose(long since) {
        if (Thread.currentThread() == thread && current != null && current.outcome() != null)
            lent.finish(current.outcome());
        return heldCalls.stop(since);
    }

    @Override
    public void run() {
        while (true) {
            try {
                step();
            } catch (NcsException.Closed closed) {
                end();
                return;
            } catch (NcsException.Interrupted stray) {
                Thread.interrupted();
            } catch (RuntimeException | Error failure) {
                // Such as a lack of memory. The event that was not handled comes again.
                Log.write(Level.ERROR,
                        "cannot take events from channel \"" + channel + "\": " + failure, failure);
                LockSupport.parkNanos(REST_NANOS);
            }
        }
    }

    private void step() {
        Waits.heedNothing();
        boolean mayGrow = false;
        try (Bundle bundle =
                Bundle.take(handle, kinds, heldCalls.appetite(), heldCalls.patience())) {
            lent = bundle;
            if (bundle != null)
                mayGrow = heldCalls.isGathering() ? heldCalls.add(bundle) : handle(bundle);
        } finally {
            lent = null;
            current = null;
        }
        heldCalls.callIfDue(mayGrow);
    }

    /** True if it has begun a batch. */
    private boolean handle(Bundle bundle) {
        for (int index = 0; index < bundle.count && !bundle.isRecalled(); index++) {
            Kinds.Kind kind = bundle.kind(index);
            Subscription<?> subscription = kind.subscription();
            if (explicit || subscription.batching() != null)
                return heldCalls.begin(subscription, bundle, index);
            Outcome outcome = deliver(subscription, bundle.event(index, kind));
            if (outcome != null) {
                bundle.finish(outcome);
                break;
            }
            bundle.advanceTo(index + 1);
        }
        heldCalls.expectNone();
        return false;
    }

    /** Null if the handlers just returned. */
    private <M> Outcome deliver(Subscription<M> subscription, Event event) {
        M message;
        try {
            message = subscription.reader().read(event);
        } catch (InvalidProtocolBufferException cause) {
            return Outcome.unreadable(event, cause);
        }
        if (event.isAnswerable() && !lent.mayBegin()) return Outcome.TOO_LATE;
        current = event;
        subscription.callHandlers(message, event, failures);
        event.endLoan();
        return event.outcome();
    }
}
