package ncservice;

import static java.util.Objects.requireNonNull;

import java.time.Duration;

/** What narrows a subscription, and how its batches are made. It never changes. */
public final class SubscribeOptions {
    /** Every domain, and no filter. */
    public static final SubscribeOptions DEFAULT = builder().build();

    final String domain;
    final byte[] filter;
    /** 0 leaves it to libncs. */
    final int maxBatch;
    final long maxWaitNanos;

    private SubscribeOptions(Builder built) {
        domain = built.domain;
        filter = built.filter;
        maxBatch = built.maxBatch;
        maxWaitNanos = built.maxWaitNanos;
    }

    /** Starts from the defaults. */
    public static Builder builder() {
        return new Builder();
    }

    /** Short for options with a filter alone. */
    public static SubscribeOptions filter(String expression) {
        return builder().filter(expression).build();
    }

    /** Short for options with a batch's two limits alone. */
    public static SubscribeOptions batch(int maxBatch, Duration maxWait) {
        return builder().maxBatch(maxBatch).maxWait(maxWait).build();
    }

    /** Gathers the options. */
    public static final class Builder {
        private String domain = Consumer.ANY;
        private byte[] filter;
        private int maxBatch;
        private long maxWaitNanos;

        private Builder() {}

        /** The events' domain, which may hold * wildcards; "*". */
        public Builder domain(String domain) {
            this.domain = requireNonNull(domain, "domain");
            return this;
        }

        /** Only the events that it matches leave the service. */
        public Builder filter(String expression) {
            filter = Text.encode("filter", expression);
            return this;
        }

        /**
         * The most events in one call of a batch handler. The channel's MaximumBatchSize is both
         * the default and the limit. On a channel with none, the default is 1024.
         */
        public Builder maxBatch(int events) {
            maxBatch = (int) Units.positive("maxBatch", events);
            return this;
        }

        /** How long a batch's first event waits for it to fill; not at all. */
        public Builder maxWait(Duration wait) {
            maxWaitNanos = Units.waitNanos(wait);
            return this;
        }

        /** The options as they stand. */
        public SubscribeOptions build() {
            return new SubscribeOptions(this);
        }
    }
}
