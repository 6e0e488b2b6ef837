package ncservice;

import static ncservice.Support.BLOCK;
import static ncservice.Support.PATIENCE;
import static ncservice.Support.assertContains;
import static ncservice.Support.assertFails;
import static ncservice.Support.next;
import static ncservice.Support.until;
import static org.junit.jupiter.api.Assertions.assertEquals;

import fridge.Fridge.TemperatureDataBlockEvent;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;

/** Purging, a group's lapse, and events that a consumer would misread. */
class LossesTest extends OnASite {
    private static final Path OLD_STORE = Path.of("../../tests/data/store-v1-conflicts");

    private final BlockingQueue<Loss> losses = new LinkedBlockingQueue<>();

    private Loss assertLost(Loss.Reason reason, long count) throws InterruptedException {
        Loss loss = next(losses);
        assertEquals(reason, loss.reason());
        assertEquals(count, loss.count());
        return loss;
    }

    @Test
    void aPurgeTakesOneTypeAndGivesAnAccount() {
        Consumer consumer = consumer().open();
        consumer.subscribe(TemperatureDataBlockEvent.class, (block, event) -> {});
        List<Long> got = collect(consumer);
        consumer.suspend();
        supplier.publish(BLOCK);
        send(1, 2);
        assertFails(NcsException.NotFound.class, "schema 0",
                () -> client.purgeEvents("log", "logbook.Entry", "0", PATIENCE));
        assertContains("\"purged\":2,", client.purgeEvents("log", "logbook.Entry", null, PATIENCE));
        assertContains("\"purged\":1,", client.purgeEvents("log", null, null));
        consumer.resume();
        send(3);
        consumer.drain();
        assertEquals(List.of(3L), got);
        assertEquals(3, consumer.stats().discarded());
    }

    @Test
    void theNextWorkerIsToldOfTheJobsThatLapsed() throws Exception {
        try (Site hasty = new Site(folder.resolve("hasty"), List.of(), List.of("--grace", "100ms"));
                Client own = hasty.client().open()) {
            supplier = Supplier.open(own, "jobs");
            Consumer.Builder worker = Consumer.builder("jobs").client(own).group("crew");
            try (Consumer first = worker.open()) {
                collect(first);
                first.suspend();
                send(1, 2, 3, 4, 5);
            }
            until(() -> own.info("jobs").contains("\"groups\":[]"), () -> own.info("jobs"));
            collect(worker.onLoss(losses::add).open());
            assertLost(Loss.Reason.LAPSED, 5);
        }
    }

    @Test
    void aStoredVersionThatWouldBeMisreadIsUnreadable() throws Exception {
        Path home = folder.resolve("upgraded");
        Path data = Files.createDirectories(home.resolve("data/default"));
        for (String file : List.of("store.db", "channels"))
            Files.copy(OLD_STORE.resolve(file), data.resolve(file));
        for (String channel : List.of("c", "history"))
            Site.configure(home, "channels/" + channel + ".yaml",
                    "EventReliability: Persistent\nRetention: 876600h\n");
        try (Site upgraded = new Site(home); Client own = upgraded.client().open()) {
            List<TemperatureDataBlockEvent> got = new CopyOnWriteArrayList<>();
            Consumer consumer = Consumer.builder("history").client(own).from(From.START)
                    .onLoss(losses::add).open();
            consumer.subscribe(TemperatureDataBlockEvent.class, (block, event) -> got.add(block));
            consumer.ready();
            consumer.drain();
            assertEquals(List.of(BLOCK), got);
            assertContains("absolute_diff", assertLost(Loss.Reason.UNREADABLE, 1).message());
        }
    }
}
