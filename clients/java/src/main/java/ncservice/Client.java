package ncservice;

import com.sun.jna.Pointer;
import java.nio.file.Path;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.LongToIntFunction;
import java.util.stream.Stream;

/**
 * A program's connections to naming and to the services, shared by its suppliers and consumers.
 * Those that are opened without one share a client with the default options.
 *
 * <p>It also looks at channels and manages them. Those calls create no channel, and their reports
 * are JSON text with the keys that {@code ncs --json} prints.
 */
public final class Client implements AutoCloseable {
    /** As a timeout, waits without limit. */
    public static final Duration FOREVER = ChronoUnit.FOREVER.getDuration();

    private static final ReentrantLock SHARING = new ReentrantLock();
    private static Client shared;

    final Handle handle;
    final Duration timeout;
    final boolean closesAtExit;

    private Client(Builder options, long address) {
        timeout = options.timeout;
        closesAtExit = options.closeAtExit;
        handle = new Handle(Handle.Kind.CLIENT, address, null, "the client", 0);
        handle.closeWhenCollected(this);
        if (closesAtExit) Exit.hook();
    }

    /** Connects to $NCS_NAMING, or else to tcp://127.0.0.1:7300. */
    public static Client open() {
        return builder().open();
    }

    /** Connects to the naming daemon at an endpoint; see {@link Builder#naming}. */
    public static Client open(String naming) {
        return builder().naming(naming).open();
    }

    /** For a client with other options than the defaults. */
    public static Builder builder() {
        return new Builder();
    }

    /** The release of the libncs in use, such as "0.1.0". */
    public static String version() {
        Libncs.load();
        return Text.read(Libncs.ncs_version());
    }

    static Client orShared(Client given) {
        if (given != null) return given;
        Waits.lock(SHARING);
        try {
            if (shared == null) shared = open();
            return shared;
        } finally {
            SHARING.unlock();
        }
    }

    void call(LongToIntFunction function) {
        handle.call(this, function);
    }

    private interface Report {
        int make(long client, long[] json);
    }

    private String report(Report report) {
        long[] json = {0};
        call(client -> report.make(client, json));
        return Text.take(json[0]);
    }

    private static byte[] channel(String name) {
        return Text.encode("channel", name);
    }

    private static byte[] consumer(String name) {
        return Text.encode("consumer's name", name);
    }

    private static byte[] optional(String what, String text) {
        return text == null ? null : Text.encode(what, text);
    }

    /** The entries in naming. */
    public String names() {
        return report(Libncs::ncs_admin_names);
    }

    /** Every service's channels, with counts. */
    public String channels() {
        return report(Libncs::ncs_admin_channels);
    }

    /** Every service and channel in full. */
    public String overview() {
        return report(Libncs::ncs_admin_overview);
    }

    /** One channel, with its settings, suppliers, consumers and groups. */
    public String info(String channel) {
        return report((client, json) -> Libncs.ncs_admin_info(client, channel(channel), json));
    }

    /** The newest schema of each type that the channel has seen, sorted by name. */
    public List<EventType> types(String channel) {
        long[] array = {0};
        long[] count = {0};
        call(client -> Libncs.ncs_admin_types(client, channel(channel), array, count));
        List<EventType> types = new ArrayList<>();
        for (long i = 0; i < count[0]; i++)
            types.add(new EventType(new Pointer(array[0]).getLong(i * Long.BYTES)));
        Libncs.ncs_free(array[0]);
        return List.copyOf(types);
    }

    /** Suspends a consumer, given by its name or by the "id" in {@link #info}. */
    public void suspend(String channel, String consumer) {
        call(client -> Libncs.ncs_admin_suspend(client, channel(channel), consumer(consumer)));
    }

    /** Resumes a consumer. */
    public void resume(String channel, String consumer) {
        call(client -> Libncs.ncs_admin_resume(client, channel(channel), consumer(consumer)));
    }

    /** Removes a consumer, which does not reconnect. A durable one loses its place. */
    public void kick(String channel, String consumer) {
        call(client -> Libncs.ncs_admin_kick(client, channel(channel), consumer(consumer)));
    }

    /** Frees a durable name from the key that last had it. Its events stay. */
    public void releaseName(String channel, String consumer) {
        call(client -> Libncs.ncs_admin_release_name(client, channel(channel), consumer(consumer)));
    }

    /** Discards every consumer's pending events, and gives how many there were. */
    public long purge(String channel) {
        long[] count = {0};
        call(client -> Libncs.ncs_admin_purge(client, channel(channel), count));
        return count[0];
    }

    /**
     * Purges all that is pending, or the events of one type or of one of its schemas, and reports
     * as {@code ncs purge --json} does. The type and the schema may be null.
     */
    public String purgeEvents(String channel, String type, String schema, Duration timeout) {
        byte[] typeName = optional("type", type);
        byte[] schemaId = optional("schema", schema);
        return report((client, json) -> Libncs.ncs_admin_purge_events(client, channel(channel),
                typeName, schemaId, Units.timeout(timeout), json));
    }

    /** The same within the client's timeout. */
    public String purgeEvents(String channel, String type, String schema) {
        return purgeEvents(channel, type, schema, timeout);
    }

    /**
     * The dead letters of a durable consumer or a group that match a filter, as pages that are each
     * a JSON array and may be empty. Pages after the first are fetched as the stream is read. A
     * null consumer or filter stands for all.
     */
    public Stream<String> deadLetters(String channel, String consumer, String filter) {
        long[] cursor = {0};
        Report page = (client, json) -> Libncs.ncs_admin_dead_letters(client, channel(channel),
                optional("consumer's name", consumer), optional("filter", filter), cursor, json);
        return Stream.iterate(
                report(page), Objects::nonNull, last -> cursor[0] == 0 ? null : report(page));
    }

    /** Makes dead letters, chosen likewise, pending again, and gives how many there were. */
    public long retryDead(String channel, String consumer, String filter) {
        long[] count = {0};
        call(client -> Libncs.ncs_admin_retry_dead(client, channel(channel),
                optional("consumer's name", consumer), optional("filter", filter), count));
        return count[0];
    }

    /** Discards dead letters, chosen likewise, and gives how many there were. */
    public long purgeDead(String channel, String consumer, String filter) {
        long[] count = {0};
        call(client -> Libncs.ncs_admin_purge_dead(client, channel(channel),
                optional("consumer's name", consumer), optional("filter", filter), count));
        return count[0];
    }

    /** Makes dead letters of what a durable consumer or a group is retrying, and counts them. */
    public long setAside(String channel, String consumer) {
        long[] count = {0};
        call(client -> Libncs.ncs_admin_set_aside(
                client, channel(channel), consumer(consumer), count));
        return count[0];
    }

    /** Removes the channel with its events. Its clients are told, and do not reconnect. */
    public void destroy(String channel) {
        call(client -> Libncs.ncs_admin_destroy(client, channel(channel)));
    }

    /** Lets the channel's stopped groups take events again. */
    public void runStart(String channel, Duration timeout) {
        call(client -> Libncs.ncs_run_start(client, channel(channel), Units.timeout(timeout)));
    }

    /** The same within the client's timeout. */
    public void runStart(String channel) {
        runStart(channel, timeout);
    }

    /** Has the channel's groups dismiss new events, and waits until the earlier are handled. */
    public void runStop(String channel, Duration timeout) {
        call(client -> Libncs.ncs_run_stop(client, channel(channel), Units.timeout(timeout)));
    }

    /** The same within the client's timeout. */
    public void runStop(String channel) {
        runStop(channel, timeout);
    }

    /** Likewise, and asks the workers to close. Gives the groups' figures. */
    public String runTerminate(String channel, Duration timeout) {
        return report((client, json) ->
                Libncs.ncs_run_terminate(client, channel(channel), Units.timeout(timeout), json));
    }

    /** The same within the client's timeout. */
    public String runTerminate(String channel) {
        return runTerminate(channel, timeout);
    }

    /**
     * Closes its consumers, then its suppliers, then itself, and throws the first failure of those.
     * It may be repeated, and an interrupt does not end it.
     */
    @Override
    public void close() {
        handle.close();
    }

    /** The options of a client. */
    public static final class Builder {
        private final Struct options = Struct.sized(Layout.CLIENT_OPTIONS);
        private byte[] naming;
        private byte[] name;
        private byte[] key;
        private byte[] serverKey;
        private Duration timeout = Duration.ofSeconds(5);
        private boolean closeAtExit = true;

        private Builder() {}

        /**
         * The naming daemon's endpoint. "local:" gives channels inside this process, with no
         * daemon, and "local:DIR" also reads their configuration tree.
         */
        public Builder naming(String endpoint) {
            naming = Text.encode("endpoint", endpoint);
            return this;
        }

        /** What operators see; by default the name of the program's main class or jar. */
        public Builder name(String name) {
            this.name = Text.encode("name", name);
            return this;
        }

        /** For each call that has no timeout of its own; 5 s. */
        public Builder timeout(Duration timeout) {
            if (!FOREVER.equals(timeout)) Units.interval("timeout", timeout);
            this.timeout = timeout;
            return this;
        }

        /** How long opening waits for daemons that are not up; not at all. */
        public Builder waitForDaemons(Duration wait) {
            options.set("wait_ms", Units.timeout(wait));
            return this;
        }

        /** Whether a lost connection is made again; true. */
        public Builder reconnect(boolean reconnect) {
            options.set("no_reconnect", !reconnect);
            return this;
        }

        /** The silence after which a channel is checked for a restart; 2 s. */
        public Builder idle(Duration silence) {
            options.set("idle_ms", Units.interval("idle time", silence));
            return this;
        }

        /** The time between those checks; 2 s. */
        public Builder checkInterval(Duration interval) {
            options.set("check_interval_ms", Units.interval("check interval", interval));
            return this;
        }

        /** Bytes for local channels' events, and again for their store; 256 MiB. */
        public Builder localMemory(long bytes) {
            options.set("local_memory", Units.positive("localMemory", bytes));
            return this;
        }

        /** This program's secret key and naming's public key; $NCS_KEY and $NCS_SERVER_KEY. */
        public Builder keys(Path key, Path serverKey) {
            this.key = Text.encode("key's path", key.toString());
            this.serverKey = Text.encode("server key's path", serverKey.toString());
            return this;
        }

        /** Uses no keys, whatever the environment says. */
        public Builder noKeys() {
            return keys(Path.of(""), Path.of(""));
        }

        /**
         * Whether a shutdown hook closes its suppliers and consumers; true. Turn it off if a hook
         * of your own uses them, as hooks run side by side, and close the client there.
         */
        public Builder closeAtExit(boolean close) {
            closeAtExit = close;
            return this;
        }

        /** Connects. */
        public Client open() {
            Libncs.load();
            long[] opened = {0};
            try (Arena arena = new Arena()) {
                options.set("name", arena.copy(name != null ? name : programName()))
                        .set("key", arena.copy(key))
                        .set("server_key", arena.copy(serverKey))
                        .set("timeout_ms", Units.timeout(timeout))
                        .set("log", Callbacks.LOG)
                        .set("log_level", Log.leastLevel());
                Waits.heedInterrupts();
                Libncs.check(Libncs.ncs_client_open(naming, options.bytes, opened));
            }
            return new Client(this, opened[0]);
        }

        /** To libncs, every program here is "java". */
        private static byte[] programName() {
            String main = System.getProperty("sun.java.command", "").split(" ", 2)[0];
            String name = main.replaceFirst("\\.(jar|java)$", "")
                    .replaceFirst(main.endsWith(".jar") ? ".*/" : ".*[./]", "");
            return name.matches("[\\p{L}\\p{N}_.$-]{1,60}") ? Text.encode("name", name) : null;
        }
    }
}
