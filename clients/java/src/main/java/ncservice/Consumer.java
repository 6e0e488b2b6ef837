package ncservice;

import static java.util.Objects.requireNonNull;

import com.google.protobuf.ByteString;
import com.google.protobuf.Message;
import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.time.Instant;
import java.util.List;

/**
 * Handles the events of a channel: open it, subscribe or attach, and call {@link #ready}. Its
 * handlers run one at a time on a daemon thread of its own. Once it is ready it runs until it is
 * closed, even if the program keeps no reference to it. A {@linkplain Builder#polled polled} one
 * has no handlers and no thread.
 *
 * <p>In place of a channel it takes a pattern such as "ANT_*", or a list such as "mount,weather".
 * It then gets the events of every such channel, including those that are created later.
 */
public final class Consumer implements AutoCloseable {
    static final String ANY = "*";
    static final String NO_RESPONDER = "only a consumer that was opened with respond can reply";

    /**
     * A consumer's counts.
     *
     * @param handled events that the program has finished with
     * @param discarded the sum of the counts told as losses
     * @param gaps losses told with no count
     * @param slowHandlers handlers that ran past MaxProcessTime
     * @param handlerErrors handlers that threw anything but a Retry or a Reject
     * @param skipped events that a watcher was not sent, though they matched or came too fast to be
     *     filtered
     * @param suspended by this program or by an operator
     * @param failed tries that ended in a retry or a reject
     * @param superseded events that newer ones replaced, under {@link Builder#latest}
     */
    public record Stats(long handled, long discarded, long gaps, long slowHandlers,
            long handlerErrors, long skipped, boolean suspended, long failed, long superseded) {
        /** With the members of release 0.1.0, and 0 for the rest. */
        public Stats(long handled, long discarded, long gaps, long slowHandlers, long handlerErrors,
                long skipped, boolean suspended) {
            this(handled, discarded, gaps, slowHandlers, handlerErrors, skipped, suspended, 0, 0);
        }
    }

    private final Handle handle;
    private final String channel;
    private final Subscriptions subscriptions;
    private final boolean responds;
    private final Kinds kinds;
    /** Null if it is polled. */
    private final Dispatcher dispatcher;

    private Consumer(Handle handle, Builder options) {
        this.handle = handle;
        channel = options.channel;
        subscriptions = new Subscriptions(handle, options.polled);
        responds = options.options.flag("respond");
        kinds = new Kinds(responds);
        dispatcher =
                options.polled ? null : new Dispatcher(handle, channel, kinds, options.explicitAck);
        handle.dispatcher = dispatcher;
        handle.closeWhenCollected(this);
        if (dispatcher != null) dispatcher.thread.start();
    }

    /** Joins a channel through the shared client, and creates it if it is new. */
    public static Consumer open(String channel) {
        return builder(channel).open();
    }

    /** The same through a client of your own. */
    public static Consumer open(Client client, String channel) {
        return builder(channel).client(client).open();
    }

    /** For a consumer with other options than the defaults. */
    public static Builder builder(String channel) {
        return new Builder(channel);
    }

    /** Checks a filter's syntax with no client. A failure names the column of the mistake. */
    public static void checkFilter(String expression) {
        Libncs.load();
        Libncs.check(Libncs.ncs_filter_check(Text.encode("filter", expression)));
    }

    /** The name of its channel, or the pattern or list that it was opened on. */
    public String channel() {
        return channel;
    }

    /**
     * Subscribes to a generated type. Subscribing to the same type and domain again replaces the
     * handler and the filters, and a call that throws changes nothing. Each event goes to the
     * subscription that is most specific to its type, and among those to its domain.
     */
    public <M extends Message> void subscribe(Class<M> type, Handler<? super M> handler) {
        subscribe(type, SubscribeOptions.DEFAULT, handler);
    }

    /** The same with a domain or a filter. Gives the filter's id, or 0 if there is none. */
    public <M extends Message> long subscribe(
            Class<M> type, SubscribeOptions options, Handler<? super M> handler) {
        return add(type, options, single(Subscription.readerOf(type), handler));
    }

    /** Subscribes by a type's full name, which may hold * wildcards. Bodies are left as bytes. */
    public void subscribe(String type, Handler<? super ByteString> handler) {
        subscribe(type, SubscribeOptions.DEFAULT, handler);
    }

    /** The same with a domain or a filter. Gives the filter's id, or 0 if there is none. */
    public long subscribe(
            String type, SubscribeOptions options, Handler<? super ByteString> handler) {
        return add(type, null, options, single(Event::body, handler));
    }

    /** Sets the handler of the types that have no other: a subscription to "*". */
    public void subscribeAll(Handler<? super ByteString> handler) {
        subscribe(ANY, handler);
    }

    /** The same with a domain or a filter. Gives the filter's id, or 0 if there is none. */
    public long subscribeAll(SubscribeOptions options, Handler<? super ByteString> handler) {
        return subscribe(ANY, options, handler);
    }

    /**
     * Subscribes a batch handler to a generated type; see {@link SubscribeOptions#batch}. An event
     * for another subscription ends a batch early. Events that are already gathered still reach the
     * handler after a purge or an unsubscribe. Gives the filter's id, or 0 if there is none.
     */
    public <M extends Message> long subscribeBatch(
            Class<M> type, SubscribeOptions options, BatchHandler<M> handler) {
        return add(type, options, Subscription.batched(
                Subscription.readerOf(type), requireNonNull(handler, "handler"), options));
    }

    /** The same by a type's full name, which may hold * wildcards. Bodies are left as bytes. */
    public long subscribeBatch(
            String type, SubscribeOptions options, BatchHandler<ByteString> handler) {
        return add(type, null, options,
                Subscription.batched(Event::body, requireNonNull(handler, "handler"), options));
    }

    /**
     * Subscribes a {@linkplain Builder#respond responder} to the requests of a generated type. What
     * the handler returns is the reply.
     */
    public <M extends Message> void respond(Class<M> type, RequestHandler<? super M> handler) {
        respond(type, SubscribeOptions.DEFAULT, handler);
    }

    /** The same with a domain or a filter. Gives the filter's id, or 0 if there is none. */
    public <M extends Message> long respond(
            Class<M> type, SubscribeOptions options, RequestHandler<? super M> handler) {
        requireNonNull(handler, "handler");
        if (!responds) throw NcsException.invalid(NO_RESPONDER);
        return subscribe(type, options, (request, event) -> {
            Message reply = handler.handle(request, event);
            if (reply != null) event.reply(reply);
        });
    }

    /** Subscribes a polled consumer to a generated type. */
    public void subscribe(Class<? extends Message> type) {
        subscribe(type, SubscribeOptions.DEFAULT);
    }

    /** The same with a domain or a filter. Gives the filter's id, or 0 if there is none. */
    public long subscribe(Class<? extends Message> type, SubscribeOptions options) {
        return add(type, options, Subscription.polled(Subscription.readerOf(type)));
    }

    /** Subscribes a polled consumer by a name or a pattern. Each message is a ByteString. */
    public void subscribe(String type) {
        subscribe(type, SubscribeOptions.DEFAULT);
    }

    /** The same with a domain or a filter. Gives the filter's id, or 0 if there is none. */
    public long subscribe(String type, SubscribeOptions options) {
        return add(type, null, options, Subscription.polled(Event::body));
    }

    /**
     * Subscribes by a name or a pattern, and copies no large body. Each message is a read-only
     * direct buffer, which may be kept: its memory is not reused until it is collected, along with
     * all its slices and duplicates.
     */
    public void subscribeView(String type, Handler<? super ByteBuffer> handler) {
        subscribeView(type, SubscribeOptions.DEFAULT, handler);
    }

    /** The same with a domain or a filter. Gives the filter's id, or 0 if there is none. */
    public long subscribeView(
            String type, SubscribeOptions options, Handler<? super ByteBuffer> handler) {
        return add(type, null, options, single(Subscription.VIEWS, handler));
    }

    /** The same with a batch handler. */
    public long subscribeViewBatch(
            String type, SubscribeOptions options, BatchHandler<ByteBuffer> handler) {
        return add(type, null, options, Subscription.batched(
                Subscription.VIEWS, requireNonNull(handler, "handler"), options));
    }

    /** The same for a polled consumer. Each message is a ByteBuffer. */
    public void subscribeView(String type) {
        subscribeView(type, SubscribeOptions.DEFAULT);
    }

    /** The same with a domain or a filter. Gives the filter's id, or 0 if there is none. */
    public long subscribeView(String type, SubscribeOptions options) {
        return add(type, null, options, Subscription.polled(Subscription.VIEWS));
    }

    private static <M> Subscription<M> single(
            Subscription.Reader<M> reader, Handler<? super M> handler) {
        return Subscription.single(reader, List.of(requireNonNull(handler, "handler")));
    }

    long add(Class<? extends Message> type, SubscribeOptions options, Subscription<?> added) {
        EventType schema = EventType.of(type);
        return add(schema.name(), schema, options, added);
    }

    private long add(
            String type, EventType schema, SubscribeOptions options, Subscription<?> added) {
        long filter = subscriptions.add(type, schema, options, added);
        Reference.reachabilityFence(this);
        return filter;
    }

    /** Removes the subscription to a type in every domain. It does not wait for its handler. */
    public void unsubscribe(Class<? extends Message> type) {
        unsubscribe(type, ANY);
    }

    /** Removes the subscription that was made with that domain. */
    public void unsubscribe(Class<? extends Message> type, String domain) {
        unsubscribe(EventType.of(type).name(), domain);
    }

    /** Removes the subscription that was made with that name or pattern. */
    public void unsubscribe(String type) {
        unsubscribe(type, ANY);
    }

    /** Removes the subscription that was made with that name or pattern, and that domain. */
    public void unsubscribe(String type, String domain) {
        subscriptions.remove(type, domain);
        Reference.reachabilityFence(this);
    }

    /**
     * Subscribes each public method {@code receive(SomeMessage)} or {@code receive(SomeMessage,
     * Event)} of an object. Several objects may receive one type, and get each event in the order
     * in which they were attached. They share the type's filters. If one throws, the others still
     * get the event, and a retry goes to all of them.
     *
     * <p>It throws, and subscribes nothing, if the object has no such method, one that is not
     * public or two for one type, if it is attached already, or if one of its types has a handler
     * from {@code subscribe}. Nor does {@code subscribe} take a type from attached objects.
     */
    public void attach(Object receiver) {
        subscriptions.attach(requireNonNull(receiver, "receiver"));
        Reference.reachabilityFence(this);
    }

    /** Ends the calls to an attached object. It does not wait for one that is under way. */
    public void detach(Object receiver) {
        subscriptions.detach(requireNonNull(receiver, "receiver"));
        Reference.reachabilityFence(this);
    }

    /**
     * Adds a filter to the subscription to a type, and gives its id. An event passes a subscription
     * that has no filter, or any filter that matches it.
     */
    public long addFilter(Class<? extends Message> type, String expression) {
        return addFilter(type, expression, ANY);
    }

    /** The same for the subscription that was made with that domain. */
    public long addFilter(Class<? extends Message> type, String expression, String domain) {
        return addFilter(EventType.of(type).name(), expression, domain);
    }

    /** The same for the subscription that was made with that name or pattern. */
    public long addFilter(String type, String expression) {
        return addFilter(type, expression, ANY);
    }

    /** The same for the subscription that was made with that name or pattern, and that domain. */
    public long addFilter(String type, String expression, String domain) {
        long[] id = {0};
        handle.call(this, consumer -> Libncs.ncs_filter_add(consumer, Text.encode("type", type),
                Text.encode("domain", domain), Text.encode("filter", expression), id));
        return id[0];
    }

    /** Removes a filter by the id that adding it, or subscribing with it, gave. */
    public void removeFilter(long id) {
        handle.call(this, consumer -> Libncs.ncs_filter_remove(consumer, id));
    }

    /** Once this returns, every matching event that the channel accepts is owed to the consumer. */
    public void ready() {
        handle.call(this, Libncs::ncs_consumer_ready);
        if (dispatcher != null) dispatcher.keep(this);
    }

    /**
     * Takes a polled consumer's next events. It returns when it has {@code maxBatch}, or at the
     * timeout with those that have come, which may be none. The program settles them; see {@link
     * Batch}. A responder gets one request at a time, which counts as begun when this returns.
     *
     * <p>{@code type} is the class of the messages, or for several types one that they share, such
     * as Message. A message of another class ends the batch, and is refused if it is the first.
     */
    public <M> Batch<M> receiveBatch(Class<M> type, int maxBatch, Duration timeout) {
        if (dispatcher != null) throw NcsException.invalid("only a polled consumer can receive");
        Gathering<M> gathering = new Gathering<>(requireNonNull(type, "type"),
                (int) Units.positive("maxBatch", maxBatch), Units.waitNanos(timeout), this);
        try {
            Waits.heedInterrupts();
            gathering.fill(handle, kinds);
        } catch (NcsException.Interrupted interrupt) {
            if (gathering.isEmpty()) throw interrupt;
        } catch (RuntimeException | Error failure) {
            gathering.batch().close();
            throw failure;
        }
        return gathering.batch();
    }

    /** The same within the client's timeout. */
    public <M> Batch<M> receiveBatch(Class<M> type, int maxBatch) {
        return receiveBatch(type, maxBatch, handle.client.timeout);
    }

    /** Stops calling handlers, after the one under way. Events stay owed. */
    public void suspend() {
        handle.call(this, Libncs::ncs_consumer_suspend);
    }

    /** Ends a suspension, an operator's too. */
    public void resume() {
        handle.call(this, Libncs::ncs_consumer_resume);
    }

    /** Drains within the client's timeout. */
    public void drain() {
        drain(handle.client.timeout);
    }

    /**
     * Waits until all that was owed at the call is handled, told as lost or a dead letter. Not for
     * a handler.
     */
    public void drain(Duration timeout) {
        if (dispatcher != null && Thread.currentThread() == dispatcher.thread)
            throw NcsException.invalid("a handler cannot drain its own consumer");
        handle.call(this, consumer -> Libncs.ncs_consumer_drain(consumer, Units.timeout(timeout)));
    }

    /** Waits until it is closed, or has lost its channel for good. Not for a handler. */
    public void awaitClose() {
        if (dispatcher == null)
            throw NcsException.invalid("a polled consumer learns of its close from receiveBatch");
        if (Thread.currentThread() == dispatcher.thread)
            throw NcsException.invalid("a handler cannot wait for its own consumer to close");
        try {
            dispatcher.thread.join();
        } catch (InterruptedException interrupt) {
            throw Waits.interrupted();
        }
    }

    /** Its counts, also after it is closed. */
    public Stats stats() {
        Struct stats = handle.stats();
        long errors = dispatcher == null ? 0 : dispatcher.failures.errors.get();
        return new Stats(stats.get("handled"), stats.get("discarded"), stats.get("gaps"),
                stats.get("slow_handlers"), errors, stats.get("skipped"), stats.flag("suspended"),
                stats.get("failed"), stats.get("superseded"));
    }

    /**
     * Leaves the channel, giving up what is still owed unless it is durable. Unless called from it,
     * this waits for the handler under way, and throws if that outlasts the client's timeout. It
     * may be repeated, and an interrupt does not end it.
     */
    @Override
    public void close() {
        handle.close();
    }

    /** The options of a consumer. */
    public static final class Builder {
        static final int FROM_START = 1;
        static final int FROM_TIME = 2;
        static final int FROM_LAST = 3;

        private final Struct options = Struct.sized(Layout.CONSUMER_OPTIONS).set("polled", true);
        private final String channel;
        private Client client;
        private byte[] name;
        private byte[] durable;
        private byte[] group;
        private boolean explicitAck;
        private boolean polled;
        private StateListener onState;
        private LossListener onLoss;
        private RunListener onRun;
        private SupplierListener onSupplier;

        private Builder(String channel) {
            this.channel = requireNonNull(channel, "channel");
        }

        /** The client to use instead of the shared one. */
        public Builder client(Client client) {
            this.client = requireNonNull(client, "client");
            return this;
        }

        /** What operators see; by default the durable name, or else the client's. */
        public Builder name(String name) {
            this.name = Text.encode("name", name);
            return this;
        }

        /** The name under which a persistent channel keeps its place while it is not open. */
        public Builder durable(String name) {
            durable = Text.encode("durable name", name);
            return this;
        }

        /** Makes it a worker of a group, each of whose events goes to one worker, at least once. */
        public Builder group(String group) {
            this.group = Text.encode("group", group);
            return this;
        }

        /** The earlier events that it is owed, if the channel keeps them; {@link From#NOW}. */
        public Builder from(From from) {
            options.set("from", switch (from) {
                case NOW -> 0;
                case START -> FROM_START;
                case LAST -> FROM_LAST;
            });
            return this;
        }

        /** It is owed the retained events that were accepted then or later. */
        public Builder from(Instant time) {
            options.set("from_time", Units.nanos("time", time)).set("from", FROM_TIME);
            return this;
        }

        /**
         * It starts just after the event at this {@linkplain Event#position position}, in place
         * of {@code from} and of its durable place; 0 for no such event.
         */
        public Builder after(long position) {
            options.set("after", Units.position(position));
            return this;
        }

        /** The most tries of one event; no limit if it is durable, or else 1. Not for a worker. */
        public Builder maxDeliveries(long tries) {
            options.set("max_deliveries", Units.positive("maxDeliveries", tries));
            return this;
        }

        /** Lets a durable consumer drop types or domains that its name has had so far. */
        public Builder resubscribe(boolean resubscribe) {
            options.set("resubscribe", resubscribe);
            return this;
        }

        /** A handler's return settles nothing: the program settles each {@link Event} later. */
        public Builder explicitAck(boolean explicit) {
            explicitAck = explicit;
            return this;
        }

        /** It has no handlers, and the program calls {@link Consumer#receiveBatch}. */
        public Builder polled(boolean polled) {
            this.polled = polled;
            return this;
        }

        /** Makes it a watcher, which is owed nothing, and gets a sample when events are many. */
        public Builder watch(boolean watch) {
            options.set("watch", watch);
            return this;
        }

        /** Makes it a responder, which gets requests and no other events, and answers them. */
        public Builder respond(boolean respond) {
            options.set("respond", respond);
            return this;
        }

        /** A pending event is replaced by a newer one of the same domain, type and event name. */
        public Builder latest(boolean latest) {
            options.set("latest", latest);
            return this;
        }

        /** The most events a second for each of those keys. It implies {@link #latest}. */
        public Builder maxRate(double perSecond) {
            if (!(perSecond > 0 && Double.isFinite(perSecond)))
                throw NcsException.invalid("maxRate must be a number above 0, and is " + perSecond);
            options.set("max_rate", Double.doubleToRawLongBits(perSecond));
            return this;
        }

        /** A limit of its own on pending events. The channel's holds too, if that is lower. */
        public Builder maxEvents(long events) {
            options.set("max_events", Units.positive("maxEvents", events));
            return this;
        }

        /** Which events go at that limit; by default the channel's DiscardPolicy. */
        public Builder discard(Discard discard) {
            options.set("discard", discard.ordinal() + 1);
            return this;
        }

        /** The most events sent ahead of the handler. For a worker, the jobs that it holds. */
        public Builder prefetch(int events) {
            options.set("prefetch", Units.positive("prefetch", events));
            return this;
        }

        /** Without it, changes in the connection are logged. */
        public Builder onState(StateListener listener) {
            onState = requireNonNull(listener, "listener");
            return this;
        }

        /** Without it, each loss is logged as a warning. */
        public Builder onLoss(LossListener listener) {
            onLoss = requireNonNull(listener, "listener");
            return this;
        }

        /** Tells a worker of run control. */
        public Builder onRun(RunListener listener) {
            onRun = requireNonNull(listener, "listener");
            return this;
        }

        /** Hears which suppliers are present, and when one joins, goes or falls silent. */
        public Builder onSupplier(SupplierListener listener) {
            onSupplier = requireNonNull(listener, "listener");
            return this;
        }

        /** Joins the channel, and creates it if it is new. Nothing is owed until it is ready. */
        public Consumer open() {
            Client chosen = Client.orShared(client);
            try (Arena arena = new Arena()) {
                options.set("name", arena.copy(name))
                        .set("durable", arena.copy(durable))
                        .set("group", arena.copy(group));
                Listeners listeners = new Listeners(onState, null, null, onLoss, onRun, onSupplier);
                return new Consumer(Handle.open(Handle.Kind.CONSUMER, Libncs::ncs_consumer_open,
                        chosen, channel, options, listeners), this);
            }
        }
    }
}
