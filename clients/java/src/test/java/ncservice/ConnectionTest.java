package ncservice;

import static ncservice.Support.BLOCK;
import static ncservice.Support.assertContains;
import static ncservice.Support.assertFails;
import static ncservice.Support.entry;
import static ncservice.Support.next;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.logging.Level;
import java.util.logging.LogRecord;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Outages, interrupts, keys and local channels. */
class ConnectionTest extends OnASite {
    private final BlockingQueue<String> told = new LinkedBlockingQueue<>();

    private Supplier.Builder telling() {
        return Supplier.builder("log").client(client)
                .onState((state, channel, reason) -> told.add(state + " " + channel));
    }

    private void loseService() throws InterruptedException {
        site.killService();
        assertEquals("RECONNECTING log", next(told));
    }

    @Test
    void eventsOfAnOutageArriveAfterIt() throws Exception {
        BlockingQueue<String> fates = new LinkedBlockingQueue<>();
        supplier = telling()
                .onQueued((first, count, reason) -> fates.add("queued " + first + " " + count))
                .onFate((fate, first, count, reason) -> fates.add(fate + " " + first + " " + count))
                .open();
        BlockingQueue<Loss> losses = new LinkedBlockingQueue<>();
        Consumer consumer = consumer().onLoss(losses::add).open();
        List<Long> got = collect(consumer);
        send(1);
        consumer.drain();
        assertEquals("ACCEPTED 1 1", next(fates));
        loseService();
        assertEquals(2, supplier.publish(entry(2)));
        assertEquals("queued 2 1", next(fates));
        assertThrows(NcsException.Unreachable.class, () -> supplier.flush(Duration.ZERO));
        LogRecord line = next(logged);
        assertEquals(Level.WARNING, line.getLevel());
        assertContains("is reconnecting to channel \"log\"", line.getMessage());
        site.startService();
        assertEquals("CONNECTED log", next(told));
        assertEquals("ACCEPTED 2 1", next(fates));
        assertEquals(Loss.Reason.GAP, next(losses).reason());
        consumer.drain();
        assertEquals(List.of(1L, 2L), got);
    }

    @Test
    void withoutReconnectionALossIsFinal() throws Exception {
        try (Client once = site.client().reconnect(false).idle(Duration.ofSeconds(1))
                .checkInterval(Duration.ofSeconds(1)).open()) {
            Supplier lost = telling().client(once).open();
            site.killService();
            assertEquals("CLOSED log", next(told));
            assertFails(NcsException.Closed.class, "reconnection is off",
                    () -> lost.publish(BLOCK));
        }
    }

    @Test
    void closingThrowsForWhatStayedUnsent() throws Exception {
        supplier = telling().timeout(Duration.ZERO).open();
        loseService();
        supplier.publish(BLOCK);
        assertFails(NcsException.Unreachable.class, "1 of 1 events", supplier::close);
        assertEquals(new Supplier.Stats(1, 0, 1, 0, 0), supplier.stats());
        supplier.close();
    }

    /** Runs a call on a new thread, and gives what it threw and its interrupt status. */
    private static Thread start(Runnable call, BlockingQueue<String> outcome) {
        Thread thread = new Thread(() -> {
            String result = "returned";
            try {
                call.run();
            } catch (NcsException failure) {
                result = failure.status().name();
            }
            outcome.add(result + " " + Thread.currentThread().isInterrupted());
        });
        thread.start();
        return thread;
    }

    @Test
    void anInterruptEndsAnyWait() throws Exception {
        client.close();
        client = site.client().timeout(Client.FOREVER).waitForDaemons(Client.FOREVER).open();
        supplier = telling().bufferSize(1).group("crew").open();
        Consumer consumer = consumer().open();
        loseService();
        supplier.publish(BLOCK);
        List<Runnable> waits = List.of(supplier::flush, supplier::awaitWorker, consumer::ready,
                consumer::drain, consumer::awaitClose, () -> collect(consumer),
                () -> collect(consumer), () -> supplier.publish(BLOCK),
                () -> supplier.publishAll(List.of(BLOCK)), () -> Supplier.open(client, "other"));
        BlockingQueue<String> outcomes = new LinkedBlockingQueue<>();
        waits.stream().map(call -> start(call, outcomes)).toList().forEach(Thread::interrupt);
        for (int i = 0; i < waits.size(); i++) assertEquals("INTERRUPTED true", next(outcomes));
        assertEquals(1, supplier.stats().pending());
        site.startService();
        supplier.flush();
    }

    @Test
    void anInterruptDoesNotMakeClosingDropEvents() throws Exception {
        supplier = telling().open();
        loseService();
        supplier.publish(BLOCK);
        BlockingQueue<String> outcome = new LinkedBlockingQueue<>();
        start(() -> {
            Thread.currentThread().interrupt();
            assertThrows(NcsException.Interrupted.class, supplier::flush);
            supplier.close();
        }, outcome);
        // Three interrupted waits in a row outlast the time in which closing would have heeded one.
        for (int i = 0; i < 3; i++) {
            start(supplier::flush, told).interrupt();
            assertEquals("INTERRUPTED true", next(told));
        }
        site.startService();
        assertEquals("returned true", next(outcome));
        assertEquals(new Supplier.Stats(1, 1, 0, 0, 0), supplier.stats());
    }

    @Test
    void localChannelsNeedNoDaemon() {
        site.close();
        try (Client one = Client.builder().naming("local:").localMemory(64 << 20).open();
                Client other = Client.open("local:")) {
            Consumer consumer = Consumer.open(one, "log");
            List<Long> got = collect(consumer);
            supplier = Supplier.open(other, "log");
            send(1, 2);
            consumer.drain();
            assertEquals(List.of(1L, 2L), got);
        }
    }

    @Test
    void keysAdmitAndLimit(@TempDir Path keys) throws IOException {
        Site.makeKeys(keys, "naming");
        Site.configure(keys, "access.yaml", "Keys:\n"
                + Site.makeKeys(keys, "service") + "    Register: default\n"
                + Site.makeKeys(keys, "console") + "    Publish: log\n");
        try (Site guarded = new Site(keys, List.of("--key", "naming.key_secret"),
                        List.of("--key", "service.key_secret", "--server-key", "naming.key"));
                Client console = guarded.client()
                        .keys(keys.resolve("console.key_secret"), keys.resolve("naming.key"))
                        .open()) {
            supplier = Supplier.open(console, "log");
            send(1);
            assertEquals(1, supplier.stats().accepted());
            assertThrows(NcsException.Denied.class, () -> Consumer.open(console, "log"));
            assertThrows(NcsException.Denied.class, () -> guarded.client().open());
        }
    }
}
