package ncservice;

import java.lang.ref.Cleaner;
import java.lang.ref.Reference;

/**
 * The events of a bundle that the program holds. Each of them refers to this until it is settled,
 * so when this is collected, the rest have been dropped, and they are retried.
 */
final class Hold {
    private record Release(long bundle, int first, int count) implements Runnable {
        @Override
        public void run() {
            settle(first, count, Outcome.DROPPED);
            Libncs.ncs_bundle_finish(new long[] {bundle}, null);
        }

        void settle(int from, int events, Outcome outcome) {
            outcome.attachReply(bundle);
            Libncs.ncs_bundle_settle(bundle, from, events, outcome.kind().ordinal(),
                    outcome.reason(), outcome.delayMillis());
        }
    }

    private final Release release;
    private final Cleaner.Cleanable cleanable;
    private final Object owner;
    private int unsettled;

    /** {@code owner}, which may be null, is not collected while events are unsettled. */
    Hold(long bundle, int first, int count, Object owner) {
        this.owner = owner;
        unsettled = count;
        release = new Release(bundle, first, count);
        cleanable = Handle.CLEANER.register(this, release);
    }

    /** As {@link Bundle#mayBegin}, while the request is unsettled. */
    boolean mayBegin() {
        return Libncs.ncs_bundle_begin(release.bundle()) != 0;
    }

    /** Each item comes here once at most, which {@link Event#decide} sees to. */
    synchronized void settle(int first, int count, Outcome outcome) {
        release.settle(first, count, outcome);
        unsettled -= count;
        if (unsettled == 0) cleanable.clean();
        Reference.reachabilityFence(owner);
    }
}
