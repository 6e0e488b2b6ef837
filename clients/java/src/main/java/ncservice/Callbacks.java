package ncservice;

import com.sun.jna.Callback;
import com.sun.jna.CallbackReference;
import com.sun.jna.CallbackThreadInitializer;
import com.sun.jna.Native;
import com.sun.jna.Pointer;
import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/**
 * The functions that libncs calls. They last as long as the process, and find their listener by the
 * id in {@code user}, so a late call can reach nothing that has been freed.
 */
final class Callbacks {
    interface LogFunction extends Callback {
        void invoke(int level, long message, long user);
    }

    interface StateFunction extends Callback {
        void invoke(int state, long channel, long reason, long user);
    }

    interface FateFunction extends Callback {
        void invoke(int fate, long first, long count, long reason, long user);
    }

    interface QueuedFunction extends Callback {
        void invoke(long first, long count, long reason, long user);
    }

    interface NoticeFunction extends Callback {
        void invoke(long notice, long user);
    }

    interface RunFunction extends Callback {
        void invoke(int run, long channel, long user);
    }

    interface ReplyFunction extends Callback {
        void invoke(int status, long reply, long user);
    }

    interface ReleaseFunction extends Callback {
        void invoke(long user);
    }

    interface CheckFunction extends Callback {
        int invoke(long user);
    }

    static final Registry<Listeners> LISTENERS = new Registry<>();
    static final Registry<Subscription<?>> SUBSCRIPTIONS = new Registry<>();
    static final Registry<Request.Open<?>> REQUESTS = new Registry<>();

    private static final List<Callback> KEPT = new ArrayList<>();
    private static final Set<Thread> TELLING = ConcurrentHashMap.newKeySet();

    static final long LOG = address((LogFunction) (level, message, user) ->
            Log.write(level, Text.read(message)));

    static final long STATE = address((StateFunction) (state, channel, reason, user) ->
            tell("onState", user, to -> to.state()
                    .onState(State.values()[state - 1], Text.read(channel), Text.read(reason))));

    static final long FATE = address((FateFunction) (fate, first, count, reason, user) ->
            tell("onFate", user, to -> to.fate()
                    .onFate(Fate.values()[fate - 1], first, count, Text.read(reason))));

    static final long QUEUED = address((QueuedFunction) (first, count, reason, user) ->
            tell("onQueued", user, to -> to.queued().onQueued(first, count, Text.read(reason))));

    static final long LOSS = address((NoticeFunction) (loss, user) ->
            tell("onLoss", user, to -> to.loss().onLoss(Loss.read(loss))));

    static final long RUN = address((RunFunction) (run, channel, user) ->
            tell("onRun", user, to -> to.run().onRun(Run.values()[run - 1], Text.read(channel))));

    static final long SUPPLIER = address((NoticeFunction) (notice, user) ->
            tell("onSupplier", user, to -> to.supplier().onSupplier(SupplierNotice.read(notice))));

    static final long REPLY = address((ReplyFunction) (status, reply, user) ->
            runListener("reply", () -> REQUESTS.remove(user).complete(status, reply)));

    static final long RELEASE = address((ReleaseFunction) SUBSCRIPTIONS::remove);

    static final long CHECK = address((CheckFunction) user -> Waits.shouldEnd() ? 1 : 0);

    private Callbacks() {}

    private static long address(Callback function) {
        KEPT.add(function);
        // A thread of libncs stays attached, as a daemon, so that it holds up no exit.
        Native.setCallbackThreadInitializer(
                function, new CallbackThreadInitializer(true, false, "ncservice callbacks"));
        return Pointer.nativeValue(CallbackReference.getFunctionPointer(function));
    }

    private static void tell(String name, long user, java.util.function.Consumer<Listeners> call) {
        Listeners listeners = LISTENERS.get(user);
        if (listeners != null) runListener(name, () -> call.accept(listeners));
    }

    /** Listeners nest, as closing a supplier from one completes the futures of its requests. */
    private static void runListener(String name, Runnable listener) {
        boolean outermost = TELLING.add(Thread.currentThread());
        boolean interrupted = Thread.currentThread().isInterrupted();
        try {
            listener.run();
        } catch (Throwable thrown) {
            Log.write(Level.ERROR, "the " + name + " listener threw " + thrown, thrown);
        } finally {
            if (outermost) TELLING.remove(Thread.currentThread());
            // The next listener, or the call that this one ran in, finds the thread as this did.
            if (!interrupted) Thread.interrupted();
        }
    }

    /** Whether a listener has called System.exit, and so will never return. */
    static boolean listenerExits() {
        return TELLING.stream().anyMatch(Exit::isCalledBy);
    }
}
