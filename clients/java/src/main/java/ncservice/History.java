package ncservice;

import static java.util.Objects.requireNonNull;

import com.google.protobuf.ByteString;
import com.google.protobuf.Message;
import java.lang.System.Logger.Level;
import java.lang.ref.Reference;
import java.time.Instant;
import java.util.Iterator;
import java.util.NoSuchElementException;
import java.util.Spliterator;
import java.util.Spliterators;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;

/**
 * The retained events of a channel, a pattern or a list, merged by their times of acceptance. It is
 * read once: each iterator or stream goes on where the last was left, also after an exception. One
 * thread at a time may read it, and any may close it. Its events may be kept.
 */
public final class History<M> implements Iterable<Received<M>>, AutoCloseable {
    private final Query<M> query;
    private final LossListener onLoss;

    private History(Query<M> query, LossListener onLoss) {
        this.query = query;
        this.onLoss = onLoss;
        Handle.CLEANER.register(this, query::close);
        tellLosses();
    }

    /** For a query of all that is retained, until options narrow it. */
    public static Builder builder(String channel) {
        return new Builder(channel);
    }

    /** {@code hasNext} may wait for a service, until the client's timeout or an interrupt. */
    @Override
    public Iterator<Received<M>> iterator() {
        return new Iterator<>() {
            /** Another thread may close the query between the two calls. */
            private boolean promised;

            @Override
            public boolean hasNext() {
                promised = fill();
                return promised;
            }

            @Override
            public Received<M> next() {
                if (!(promised && query.hasEvent()) && !fill())
                    throw new NoSuchElementException("the history has ended");
                promised = false;
                return query.takeEvent();
            }
        };
    }

    @Override
    public Spliterator<Received<M>> spliterator() {
        return Spliterators.spliteratorUnknownSize(
                iterator(), Spliterator.ORDERED | Spliterator.NONNULL);
    }

    /** The same as a stream. Closing that closes this. */
    public Stream<Received<M>> stream() {
        return StreamSupport.stream(spliterator(), false).onClose(this::close);
    }

    /** Frees the query and ends the iteration. Reading it to its end frees it too. */
    @Override
    public void close() {
        query.close();
    }

    private boolean fill() {
        try {
            for (tellLosses(); !query.hasEnded(); tellLosses()) {
                if (query.hasEvent()) return true;
                query.fetch();
            }
            return false;
        } finally {
            Reference.reachabilityFence(this);
        }
    }

    private void tellLosses() {
        for (Loss loss = query.takeLoss(); loss != null; loss = query.takeLoss()) {
            try {
                if (onLoss == null) Log.write(Level.WARNING, loss.message(), null);
                else onLoss.onLoss(loss);
            } catch (Throwable thrown) {
                Log.write(Level.ERROR, "the onLoss listener threw " + thrown, thrown);
            }
        }
    }

    /** The options of a query. */
    public static final class Builder {
        private final Struct options = Struct.sized(Layout.HISTORY_OPTIONS);
        private final byte[] channel;
        private Client client;
        private byte[] type;
        private byte[] domain;
        private byte[] filter;
        private LossListener onLoss;

        private Builder(String channel) {
            this.channel = Text.encode("channel", channel);
        }

        /** The client to use instead of the shared one. */
        public Builder client(Client client) {
            this.client = requireNonNull(client, "client");
            return this;
        }

        /** Only the events that were accepted then or later. */
        public Builder from(Instant time) {
            return bound("from_time", time);
        }

        /** Only the events that were accepted before then. */
        public Builder until(Instant time) {
            return bound("until_time", time);
        }

        /** libncs reads 0 as no bound, and no event was accepted by 1970. */
        private Builder bound(String member, Instant time) {
            options.set(member, Math.max(Units.nanos("time", time), 1));
            return this;
        }

        /** A type's full name, which may hold * wildcards; "*". */
        public Builder type(String name) {
            type = Text.encode("type", name);
            return this;
        }

        /** The events' domain, likewise. */
        public Builder domain(String domain) {
            this.domain = Text.encode("domain", domain);
            return this;
        }

        /** Only the events that it matches leave the service. */
        public Builder filter(String expression) {
            filter = Text.encode("filter", expression);
            return this;
        }

        /** Only the newest this many of the events that match, still the oldest first. */
        public Builder last(long events) {
            options.set("last", Units.positive("last", events));
            return this;
        }

        /** For one channel: only the events after this {@link Event#position}; 0 for no bound. */
        public Builder after(long position) {
            options.set("after", Units.position(position));
            return this;
        }

        /** Likewise, only those before it. */
        public Builder before(long position) {
            options.set("before", Units.position(position));
            return this;
        }

        /** It reads the events that KeepLast holds in place of the retained ones. */
        public Builder kept(boolean kept) {
            options.set("kept", kept);
            return this;
        }

        /** Hears what the answer lacks, on the thread that reads. Without it, that is logged. */
        public Builder onLoss(LossListener listener) {
            onLoss = requireNonNull(listener, "listener");
            return this;
        }

        /** Starts the query. Bodies are left as bytes. */
        public History<ByteString> open() {
            return open(type, null, Event::body);
        }

        /** The same for one generated type. Events that it would misread are told as a loss. */
        public <M extends Message> History<M> open(Class<M> generated) {
            if (type != null)
                throw NcsException.invalid("give a query a type's name or a class, not both");
            EventType schema = EventType.of(generated);
            byte[] name = Text.encode("type", schema.name());
            return open(name, schema, Subscription.readerOf(generated));
        }

        private <M> History<M> open(byte[] name, EventType schema, Subscription.Reader<M> reader) {
            Query<M> query = new Query<>(Client.orShared(client), schema, reader);
            try (Arena arena = new Arena()) {
                query.open(channel, options.set("type", arena.copy(name))
                        .set("domain", arena.copy(domain))
                        .set("filter", arena.copy(filter)), onLoss != null);
            }
            return new History<>(query, onLoss);
        }
    }
}
