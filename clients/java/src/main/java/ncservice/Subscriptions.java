package ncservice;

import com.google.protobuf.Message;
import com.sun.jna.Pointer;
import java.lang.ref.Reference;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.locks.ReentrantLock;

/**
 * A consumer's subscriptions. libncs has one for each type and domain, so the attached objects that
 * receive a type share one, and it must not replace a handler's nor be replaced by one.
 */
final class Subscriptions {
    private record Shared(Class<?> type, List<Handler<? super Message>> receivers) {}

    private final Handle handle;
    private final boolean polled;
    private final ReentrantLock lock = new ReentrantLock();
    /** The names of the types that have a handler for every domain. */
    private final Set<String> handled = new HashSet<>();
    private final Map<String, Shared> shared = new HashMap<>();
    private final Map<Object, List<Receiver>> attached = new IdentityHashMap<>();

    Subscriptions(Handle handle, boolean polled) {
        this.handle = handle;
        this.polled = polled;
    }

    /** {@code schema} is null for a subscription by name. Gives the id of the filter. */
    long add(String type, EventType schema, SubscribeOptions options, Subscription<?> added) {
        Waits.lock(lock);
        try {
            refuseIfShared(type, options.domain);
            long filter = subscribe(type, schema, options, added);
            if (options.domain.equals(Consumer.ANY)) handled.add(type);
            return filter;
        } finally {
            lock.unlock();
        }
    }

    void remove(String type, String domain) {
        Waits.lock(lock);
        try {
            refuseIfShared(type, domain);
            // It goes at once, even if the wait for the service is then interrupted.
            if (domain.equals(Consumer.ANY)) handled.remove(type);
            unsubscribe(type, domain);
        } finally {
            lock.unlock();
        }
    }

    private void refuseIfShared(String type, String domain) {
        if (domain.equals(Consumer.ANY) && shared.containsKey(type))
            throw NcsException.of(
                    Status.CONFLICT, type + " goes to attached objects; detach those first");
    }

    private long subscribe(
            String type, EventType schema, SubscribeOptions options, Subscription<?> added) {
        if (added.isPolled() != polled)
            throw NcsException.invalid(
                    "a polled consumer takes no handler, and any other needs one");
        long id = Callbacks.SUBSCRIPTIONS.add(added);
        try (Arena arena = new Arena()) {
            long filter = arena.copy(new byte[Long.BYTES]);
            Struct given = Struct.sized(Layout.SUBSCRIBE_OPTIONS)
                    .set("domain", arena.copy(Text.encode("domain", options.domain)))
                    .set("filter", arena.copy(options.filter))
                    .set("type", schema == null ? 0 : schema.address)
                    .set("release", Callbacks.RELEASE)
                    .set("filter_id", filter)
                    .set("max_batch", added.batching() == null ? 0 : options.maxBatch);
            handle.call(this, consumer -> Libncs.ncs_subscribe_bytes(
                    consumer, Text.encode("type", type), 0, id, given.bytes));
            Reference.reachabilityFence(schema);
            return new Pointer(filter).getLong(0);
        } catch (RuntimeException failure) {
            Callbacks.SUBSCRIPTIONS.remove(id);
            throw failure;
        }
    }

    private void unsubscribe(String type, String domain) {
        handle.call(this, consumer -> Libncs.ncs_unsubscribe(
                consumer, Text.encode("type", type), Text.encode("domain", domain)));
    }

    void attach(Object target) {
        List<Receiver> receivers = Receiver.findIn(target);
        List<Receiver> joined = new ArrayList<>();
        Waits.lock(lock);
        try {
            if (attached.containsKey(target))
                throw NcsException.of(Status.CONFLICT,
                        "this " + target.getClass().getName() + " is attached already");
            for (Receiver receiver : receivers) {
                join(receiver);
                joined.add(receiver);
            }
            attached.put(target, receivers);
        } catch (NcsException failure) {
            leave(joined).forEach(failure::addSuppressed);
            throw failure;
        } finally {
            lock.unlock();
        }
    }

    private void join(Receiver receiver) {
        EventType type = EventType.of(receiver.type);
        if (handled.contains(type.name()))
            throw NcsException.of(Status.CONFLICT, type + " has a handler; unsubscribe it first");
        Shared others = shared.get(type.name());
        if (others == null) {
            List<Handler<? super Message>> all = new CopyOnWriteArrayList<>(List.of(receiver));
            subscribe(type.name(), type, SubscribeOptions.DEFAULT,
                    Subscription.<Message>single(Subscription.readerOf(receiver.type)::read, all));
            shared.put(type.name(), new Shared(receiver.type, all));
        } else if (others.type() == receiver.type) {
            others.receivers().add(receiver);
        } else {
            throw NcsException.of(Status.CONFLICT,
                    type + " is received as another class, " + others.type().getName());
        }
    }

    void detach(Object target) {
        Waits.lock(lock);
        try {
            List<Receiver> receivers = attached.remove(target);
            if (receivers == null)
                throw NcsException.of(Status.NOT_FOUND,
                        "this " + target.getClass().getName() + " is not attached");
            List<NcsException> failures = leave(receivers);
            if (!failures.isEmpty()) throw failures.get(0);
        } finally {
            lock.unlock();
        }
    }

    /** All of them leave, whatever fails. */
    private List<NcsException> leave(List<Receiver> receivers) {
        List<NcsException> failures = new ArrayList<>();
        for (Receiver receiver : receivers) {
            receiver.attached = false;
            String type = EventType.of(receiver.type).name();
            List<Handler<? super Message>> all = shared.get(type).receivers();
            all.remove(receiver);
            if (!all.isEmpty()) continue;
            shared.remove(type);
            try {
                unsubscribe(type, Consumer.ANY);
            } catch (NcsException failure) {
                failures.add(failure);
            }
        }
        return failures;
    }
}
