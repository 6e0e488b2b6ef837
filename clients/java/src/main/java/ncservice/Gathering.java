package ncservice;

import com.google.protobuf.InvalidProtocolBufferException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/** A batch in the making. It holds events from bundle after bundle, until it is full or due. */
final class Gathering<M> {
    /** The one whose events it takes, or null for any. */
    final Subscription<M> subscription;

    private final Class<M> type;
    private final int most;
    private final long waitNanos;
    private final Object owner;
    private final long began = System.nanoTime();
    private final List<Received<M>> items = new ArrayList<>();

    /** For a handler. */
    Gathering(Subscription<M> subscription, int most, long waitNanos) {
        this(subscription, null, most, waitNanos, null);
    }

    /** For a polled consumer, which is not collected while the events are held. */
    Gathering(Class<M> type, int most, long waitNanos, Consumer owner) {
        this(null, type, most, waitNanos, owner);
    }

    private Gathering(
            Subscription<M> subscription, Class<M> type, int most, long waitNanos, Object owner) {
        this.subscription = subscription;
        this.type = type;
        this.most = most;
        this.waitNanos = waitNanos;
        this.owner = owner;
    }

    boolean isEmpty() {
        return items.isEmpty();
    }

    boolean isFull() {
        return items.size() == most || holdsRequest();
    }

    /** A request has a deadline of its own, so it waits for no other. */
    boolean holdsRequest() {
        return !items.isEmpty() && items.get(0).event().isAnswerable();
    }

    /** Comes just before the program gets the batch. True if that has left it empty. */
    boolean dropLateRequest() {
        return holdsRequest() && items.removeIf(each -> each.event().settleIfTooLate());
    }

    int room() {
        return most - items.size();
    }

    /** How long the next bundle may be waited for. */
    int millisLeft() {
        if (waitNanos == Long.MAX_VALUE) return Units.FOREVER;
        long left = waitNanos - (System.nanoTime() - began);
        return left <= 0 ? 0 : (int) TimeUnit.NANOSECONDS.toMillis(left - 1) + 1;
    }

    /**
     * Holds the bundle's next items, from the index {@code first}, and settles those that do not
     * parse. False if it has no room, or the first belongs to another batch.
     */
    boolean add(Bundle bundle, int first) {
        List<Received<M>> added = new ArrayList<>();
        Map<Integer, Outcome> unreadable = new HashMap<>();
        int next = first;
        for (; next < bundle.count && items.size() + added.size() < most; next++) {
            Kinds.Kind kind = bundle.kind(next);
            if (subscription != null && kind.subscription() != subscription) break;
            Event event = bundle.event(next, kind);
            event.index = next;
            try {
                M message = read(kind, event);
                if (message == null) break;
                added.add(new Received<>(message, event));
            } catch (InvalidProtocolBufferException cause) {
                unreadable.put(next, Outcome.unreadable(event, cause));
            }
        }
        if (next == first) return false;
        Hold hold = bundle.hold(first, next - first, owner);
        for (Received<M> each : added) each.event().heldBy(hold);
        items.addAll(added);
        unreadable.forEach((index, outcome) -> hold.settle(index, 1, outcome));
        return true;
    }

    /** For a polled consumer: takes bundles until it is full or due. */
    void fill(Handle consumer, Kinds kinds) {
        while (!isFull() || dropLateRequest()) {
            try (Bundle bundle = Bundle.take(consumer, kinds, room(), millisLeft())) {
                if (bundle == null) return;
                if (add(bundle, 0)) continue;
                if (!isEmpty()) return;
                throw NcsException.invalid("the next message, a " + bundle.kind(0).source().type()
                        + ", is no " + type.getName());
            }
        }
    }

    /** Null if it is not of the class that was asked for. */
    private M read(Kinds.Kind kind, Event event) throws InvalidProtocolBufferException {
        if (subscription != null) return subscription.reader().read(event);
        Object message = kind.subscription().reader().read(event);
        return type.isInstance(message) ? type.cast(message) : null;
    }

    Batch<M> batch() {
        return new Batch<>(items);
    }
}
