package ncservice;

import java.lang.System.Logger.Level;
import java.lang.ref.Cleaner;
import java.lang.ref.Reference;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.LongConsumer;
import java.util.function.LongToIntFunction;
import java.util.function.ToIntFunction;

/**
 * A client, supplier or consumer of libncs. It is closed when its public object is collected, but
 * retained until it is collected itself, so closing may race with any call.
 */
final class Handle {
    static final Cleaner CLEANER = Cleaner.create();

    private static final Set<Handle> OPEN = ConcurrentHashMap.newKeySet();

    enum Kind {
        CLIENT(Libncs::ncs_client_retain, Libncs::ncs_client_release, Libncs::ncs_client_close),
        SUPPLIER(Libncs::ncs_supplier_retain, Libncs::ncs_supplier_release,
                Libncs::ncs_supplier_close),
        REALTIME(Libncs::ncs_realtime_retain, Libncs::ncs_realtime_release,
                Libncs::ncs_realtime_close),
        CONSUMER(Libncs::ncs_consumer_retain, Libncs::ncs_consumer_release,
                Libncs::ncs_consumer_close);

        private final LongConsumer retain;
        private final LongConsumer release;
        private final ToIntFunction<long[]> close;

        Kind(LongConsumer retain, LongConsumer release, ToIntFunction<long[]> close) {
            this.retain = retain;
            this.release = release;
            this.close = close;
        }
    }

    interface Opener {
        int open(long client, byte[] channel, byte[] options, long[] opened);
    }

    final Kind kind;
    final long address;
    /** Null for a client's own. Held here, so that it is not collected before this is closed. */
    final Client client;
    /** What runs a consumer's handlers. Null for a polled one, and once it is closed. */
    volatile Dispatcher dispatcher;

    private final String description;
    private final long listeners;
    private final AtomicBoolean closing = new AtomicBoolean();
    private final AtomicBoolean handlerGivenUp = new AtomicBoolean();
    private final CompletableFuture<Void> closed = new CompletableFuture<>();

    Handle(Kind kind, long address, Client client, String description, long listeners) {
        this.kind = kind;
        this.address = address;
        this.client = client;
        this.description = description;
        this.listeners = listeners;
        kind.retain.accept(address);
        CLEANER.register(this, () -> kind.release.accept(address));
        OPEN.add(this);
    }

    /** Opens a supplier or a consumer. */
    static Handle open(Kind kind, Opener opener, Client client, String channel, Struct options,
            Listeners listeners) {
        byte[] name = Text.encode("channel", channel);
        long id = listeners.register(options);
        long[] opened = {0};
        try {
            client.call(address -> opener.open(address, name, options.bytes, opened));
            String role = kind == Kind.CONSUMER ? "consumer" : "supplier";
            return new Handle(
                    kind, opened[0], client, "the " + role + " on channel \"" + channel + "\"", id);
        } catch (NcsException failure) {
            Callbacks.LISTENERS.remove(id);
            throw failure;
        }
    }

    static List<Handle> allOpen() {
        return List.copyOf(OPEN);
    }

    /** Closing may wait, so it gets a thread of its own instead of the cleaner's. */
    void closeWhenCollected(Object owner) {
        CLEANER.register(owner, () -> {
            if (!closing.get()) startClosing("when it was collected");
        });
    }

    /** Makes a call that an interrupt may end, during which the owner is not collected. */
    void call(Object owner, LongToIntFunction function) {
        try {
            Waits.heedInterrupts();
            Libncs.check(function.applyAsInt(address));
        } finally {
            Reference.reachabilityFence(owner);
        }
    }

    /** No interrupt ends this, as that would drop events. */
    void close() {
        if (closing.compareAndSet(false, true)) closeNow(null);
    }

    /** With an occasion, there is no caller to throw to, and a failure is logged. */
    private void closeNow(String occasion) {
        List<Handle> ending = new ArrayList<>(List.of(this));
        if (kind == Kind.CLIENT)
            for (Handle each : OPEN)
                if (each.client != null && each.client.handle == this
                        && each.closing.compareAndSet(false, true)) ending.add(each);
        try {
            long since = System.nanoTime();
            List<Handle> late =
                    ending.stream().filter(each -> !each.prepareToClose(since)).toList();
            Libncs.check(Waits.heeding(
                    () -> waitsInVain(ending), () -> kind.close.applyAsInt(new long[] {address})));
            if (!late.isEmpty())
                throw NcsException.of(Status.TIMEOUT, "a handler of " + late.get(0).description
                        + " did not return within the client's timeout");
        } catch (NcsException.Interrupted inVain) {
            // Only waitsInVain does this, and the handle is closed all the same. As a client tells
            // only its first failure, those of its suppliers have gone untold.
            if (kind == Kind.CLIENT) ending.forEach(Handle::logDrops);
        } catch (NcsException failure) {
            if (occasion == null) throw failure;
            Log.write(Level.ERROR,
                    "closing " + description + " " + occasion + ": " + failure.getMessage(), null);
        } finally {
            ending.forEach(Handle::forget);
        }
    }

    private boolean prepareToClose(long since) {
        return dispatcher == null || dispatcher.prepareToClose(since);
    }

    private void logDrops() {
        if (kind != Kind.SUPPLIER && kind != Kind.REALTIME) return;
        Struct stats = stats();
        long dropped = stats.get("refused") + stats.get("unknown");
        if (dropped > 0)
            Log.write(Level.ERROR, description + " had " + dropped + " events not accepted", null);
    }

    private void forget() {
        Callbacks.LISTENERS.remove(listeners);
        OPEN.remove(this);
        dispatcher = null;
        closed.complete(null);
    }

    /** Closes it on another thread, unless some thread has begun to. */
    void startClosing(String occasion) {
        if (!closing.compareAndSet(false, true)) return;
        Thread closer = new Thread(() -> closeNow(occasion), "ncservice closing");
        closer.setDaemon(true);
        closer.start();
    }

    /** Waits for the close that has begun, if one has. */
    void awaitClosing() {
        if (closing.get()) closed.join();
    }

    /**
     * Closing waits for handlers and listeners, and one that has called System.exit never returns.
     * That wait is ended, but not the one for events to be accepted.
     */
    private static boolean waitsInVain(List<Handle> ending) {
        return ending.stream().anyMatch(Handle::giveUpOnHandler)
                || Callbacks.listenerExits() && ending.stream().allMatch(Handle::isSettled);
    }

    private boolean giveUpOnHandler() {
        return dispatcher != null && Exit.isCalledBy(dispatcher.thread)
                && handlerGivenUp.compareAndSet(false, true);
    }

    private boolean isSettled() {
        return switch (kind) {
            case CLIENT -> true;
            case CONSUMER ->
                    dispatcher == null || !dispatcher.thread.isAlive() || handlerGivenUp.get();
            case SUPPLIER, REALTIME -> stats().get("pending") == 0;
        };
    }

    Struct stats() {
        Struct stats = Struct.sized(switch (kind) {
            case SUPPLIER -> Layout.SUPPLIER_STATS;
            case REALTIME -> Layout.REALTIME_STATS;
            default -> Layout.CONSUMER_STATS;
        });
        Libncs.check(switch (kind) {
            case SUPPLIER -> Libncs.ncs_supplier_get_stats(address, stats.bytes);
            case REALTIME -> Libncs.ncs_realtime_get_stats(address, stats.bytes);
            default -> Libncs.ncs_consumer_get_stats(address, stats.bytes);
        });
        Reference.reachabilityFence(this);
        return stats;
    }
}
