package ncservice;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.time.Instant;
import java.util.LinkedHashMap;
import java.util.Map;

/** What an event carries besides its body. It never changes, and may serve many events. */
public final class PublishOptions {
    /** The domain "ALMA", and no name, header or data. */
    public static final PublishOptions DEFAULT = builder().build();

    private final byte[] domain;
    private final Envelope envelope;

    private PublishOptions(Builder built) {
        domain = built.domain;
        envelope = new Envelope(built.name, new LinkedHashMap<>(built.header),
                new LinkedHashMap<>(built.data), false);
    }

    /** Starts from the defaults. */
    public static Builder builder() {
        return new Builder();
    }

    /** Gives an ncs_publish_options that asks for the event's number at that address. */
    long write(Arena arena, long number) {
        Struct options = Struct.sized(Layout.PUBLISH_OPTIONS)
                .set("domain", arena.copy(domain)).set("number", number);
        envelope.write(options, arena);
        return arena.copy(options.bytes);
    }

    /** Gathers the options. A name that is set again keeps its last value. */
    public static final class Builder {
        private final Map<String, Object> header = new LinkedHashMap<>();
        private final Map<String, Object> data = new LinkedHashMap<>();
        private byte[] domain;
        private String name = "";

        private Builder() {}

        /** The event's domain; "ALMA". */
        public Builder domain(String domain) {
            this.domain = Text.encode("domain", domain);
            return this;
        }

        /** The event's name. */
        public Builder name(String name) {
            this.name = requireNonNull(name, "name");
            return this;
        }

        /** From -32767 to 32767; by default the channel's. */
        public Builder priority(int priority) {
            return header("Priority", priority);
        }

        /** From acceptance to expiry, or zero for never; by default the channel's. */
        public Builder timeout(Duration lifetime) {
            return header("Timeout", Client.FOREVER.equals(lifetime)
                    ? 0 : Units.nanos("timeout", lifetime));
        }

        /** The event is not delivered before then. */
        public Builder startTime(Instant time) {
            return header("StartTime", Units.nanos("start time", time));
        }

        /** The event expires then. */
        public Builder stopTime(Instant time) {
            return header("StopTime", Units.nanos("stop time", time));
        }

        /** Sets a key of the variable header. */
        public Builder header(String name, boolean value) {
            return put(header, name, value);
        }

        /** The same for an integer. */
        public Builder header(String name, long value) {
            return put(header, name, value);
        }

        /** The same for a floating number. */
        public Builder header(String name, double value) {
            return put(header, name, value);
        }

        /** The same for text. */
        public Builder header(String name, String value) {
            return put(header, name, value);
        }

        /** Sets a name in the filterable data. */
        public Builder data(String name, boolean value) {
            return put(data, name, value);
        }

        /** The same for an integer. */
        public Builder data(String name, long value) {
            return put(data, name, value);
        }

        /** The same for a floating number. */
        public Builder data(String name, double value) {
            return put(data, name, value);
        }

        /** The same for text. */
        public Builder data(String name, String value) {
            return put(data, name, value);
        }

        private Builder put(Map<String, Object> properties, String name, Object value) {
            properties.put(requireNonNull(name, "name"), requireNonNull(value, "value"));
            return this;
        }

        /** The options as they stand. */
        public PublishOptions build() {
            return new PublishOptions(this);
        }
    }
}
