package ncservice;

import static java.util.Objects.requireNonNull;

/** What narrows a subscription. It never changes. */
public final class SubscribeOptions {
    /** Every domain, and no filter. */
    public static final SubscribeOptions DEFAULT = builder().build();

    final String domain;
    final byte[] filter;

    private SubscribeOptions(Builder built) {
        domain = built.domain;
        filter = built.filter;
    }

    /** Starts from the defaults. */
    public static Builder builder() {
        return new Builder();
    }

    /** Short for options with a filter alone. */
    public static SubscribeOptions filter(String expression) {
        return builder().filter(expression).build();
    }

    /** Gathers the options. */
    public static final class Builder {
        private String domain = Consumer.ANY;
        private byte[] filter;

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

        /** The options as they stand. */
        public SubscribeOptions build() {
            return new SubscribeOptions(this);
        }
    }
}
