package ncservice;

import static ncservice.Support.entry;

import com.google.protobuf.ByteString;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.logging.LogRecord;
import java.util.logging.Logger;
import logbook.Entry;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.io.TempDir;

/** Gives each test a site of its own, a client, a supplier on "log", and what has been logged. */
abstract class OnASite {
    private static final Logger LOGGER = Logger.getLogger("ncservice");

    @TempDir Path folder;
    Site site;
    Client client;
    Supplier supplier;
    final BlockingQueue<LogRecord> logged = new LinkedBlockingQueue<>();

    private final java.util.logging.Handler sink = new java.util.logging.Handler() {
        @Override
        public void publish(LogRecord line) {
            logged.add(line);
        }

        @Override
        public void flush() {}

        @Override
        public void close() {}
    };

    @BeforeEach
    void start() throws IOException {
        LOGGER.setUseParentHandlers(false);
        LOGGER.addHandler(sink);
        Site.configure(folder, "channels/kept.yaml",
                "EventReliability: Persistent\nRetention: 1h\nKeepLast: true\n");
        Site.configure(folder, "channels/timed.yaml",
                "StartTimeSupported: true\nStopTimeSupported: true\n");
        Site.configure(folder, "channels/paced.yaml", "ExpectedInterval: 200ms\n");
        Site.configure(folder, "channels/small.yaml",
                "MaximumBatchSize: 2\nPacingInterval: 10ms\n");
        site = new Site(folder);
        client = site.client().open();
        supplier = Supplier.open(client, "log");
    }

    @AfterEach
    void stop() {
        try {
            client.close();
        } finally {
            site.close();
            LOGGER.removeHandler(sink);
        }
    }

    Consumer.Builder consumer() {
        return Consumer.builder("log").client(client);
    }

    /** Also moves the supplier to the persistent channel. */
    Consumer.Builder durable() {
        supplier = Supplier.open(client, "kept");
        return Consumer.builder("kept").client(client).durable("archive");
    }

    /** The numbers of the entries that a new consumer is owed. */
    static List<Long> replay(Consumer.Builder options) {
        try (Consumer consumer = options.open()) {
            List<Long> got = collect(consumer);
            consumer.drain();
            return got;
        }
    }

    String deadLetters() {
        return String.join("", client.deadLetters("kept", null, null).toList());
    }

    void restartService() throws IOException {
        site.killService();
        site.startService();
    }

    /** Sends three entries, of which the second does not parse. */
    void sendOneUnreadable() {
        supplier.publish(entry(1));
        supplier.publish(EventType.of(Entry.class), ByteString.copyFrom(new byte[] {0x12, 0x7f}));
        send(3);
    }

    /** Subscribes and is ready. Gives the numbers of the entries that have come. */
    static List<Long> collect(Consumer consumer) {
        List<Long> numbers = new CopyOnWriteArrayList<>();
        consumer.subscribe(Entry.class, (entry, event) -> numbers.add(entry.getNumber()));
        consumer.ready();
        return numbers;
    }

    void send(long... numbers) {
        for (long number : numbers) supplier.publish(entry(number));
        supplier.flush();
    }
}
