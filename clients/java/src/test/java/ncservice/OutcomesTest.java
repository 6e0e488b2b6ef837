package ncservice;

import static ncservice.Support.assertContains;
import static ncservice.Support.assertFails;
import static ncservice.Support.collectUntil;
import static ncservice.Support.next;
import static ncservice.Support.until;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import fridge.Fridge.TemperatureDataBlockEvent;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.LongStream;
import logbook.Entry;
import org.junit.jupiter.api.Test;

/** Retries, rejects, dead letters, positions and explicit acknowledgement. */
class OutcomesTest extends OnASite {
    private static final Duration SOON = Duration.ofMillis(1);

    private final List<Long> got = new CopyOnWriteArrayList<>();
    private final BlockingQueue<Event> held = new LinkedBlockingQueue<>();

    private static Consumer start(Consumer.Builder options, Handler<Entry> handler) {
        Consumer consumer = options.open();
        consumer.subscribe(Entry.class, handler);
        consumer.ready();
        return consumer;
    }

    private Consumer hold() {
        return start(durable().explicitAck(true), (entry, event) -> held.add(event));
    }

    @Test
    void anExceptionIsARetryAndLaterEventsWait() {
        Consumer consumer = start(durable(), (entry, event) -> {
            got.add(entry.getNumber() * 10 + event.deliveries());
            if (entry.getNumber() != 2) return;
            if (event.deliveries() == 1) throw new IOException("no\0disk \ud800");
            if (event.deliveries() == 2) throw new Retry("busy", SOON);
            if (event.deliveries() == 3) event.retry("still busy", Duration.ZERO);
        });
        send(1, 2, 3);
        consumer.drain();
        assertEquals(List.of(11L, 21L, 22L, 23L, 24L, 31L), got);
        assertEquals(3, consumer.stats().handled());
        assertEquals(3, consumer.stats().failed());
        assertEquals(1, consumer.stats().handlerErrors());
        assertEquals(1, logged.stream().filter(line -> line.getThrown() != null).count());
        assertContains("still busy", client.info("kept"));
    }

    @Test
    void aPlainConsumerGoesOnAndItsLogIsNotFlooded() {
        AtomicLong lost = new AtomicLong();
        Consumer consumer = start(consumer().onLoss(loss -> {
            if (loss.reason() == Loss.Reason.FAILED) lost.addAndGet(loss.count());
        }), (entry, event) -> {
            throw new IOException("broken");
        });
        send(new long[200]);
        consumer.drain();
        assertEquals(200, lost.get());
        assertEquals(0, consumer.stats().handled());
        assertEquals(200, consumer.stats().handlerErrors());
        assertTrue(logged.size() >= 10 && logged.size() < 100, logged.size() + " lines");
    }

    @Test
    void aLossListenerMayCloseTheConsumerWhoseEventFailed() {
        CompletableFuture<Consumer> consumer = new CompletableFuture<>();
        consumer.complete(start(consumer().onLoss(loss -> consumer.join().close()),
                (entry, event) -> event.reject("nonsense")));
        send(1, 2);
        consumer.join().awaitClose();
        assertEquals(0, consumer.join().stats().handled());
    }

    @Test
    void deadLettersOutlastARestartAndAreRetriedOrPurged() throws IOException {
        Consumer.Builder options = durable().maxDeliveries(2);
        try (Consumer first = start(options, (entry, event) -> {
            if (entry.getNumber() == 1) throw new Reject("nonsense");
            if (entry.getNumber() == 2) throw new IOException("poison");
            if (entry.getNumber() == 3) event.reject("too cold");
        })) {
            send(1, 2, 3, 4);
            first.drain();
        }
        restartService();
        Consumer second = options.open();
        List<Long> retried = collect(second);
        for (String reason : List.of("nonsense", "java.io.IOException: poison", "too cold"))
            assertContains(reason, deadLetters());
        assertTrue(client.deadLetters("kept", "archive", "$.number == 1")
                .noneMatch(page -> page.contains("poison")));
        assertEquals(1, client.purgeDead("kept", "archive", "$.number == 1"));
        assertEquals(2, client.retryDead("kept", null, null));
        second.drain();
        assertEquals(List.of(2L, 3L), retried);
        assertFalse(deadLetters().contains("reason"));
    }

    @Test
    void deadLettersAreListedThroughAllTheirPages() {
        Consumer consumer = durable().open();
        consumer.subscribeBatch(
                Entry.class, SubscribeOptions.DEFAULT, batch -> batch.reject("nonsense"));
        consumer.ready();
        send(new long[5000]);
        consumer.drain();
        assertEquals(5000, deadLetters().split("nonsense").length - 1);
    }

    @Test
    void aFailingEventOutlastsARestartAndIsSetAside() throws IOException {
        AtomicLong tries = new AtomicLong();
        Consumer consumer = start(durable(), (entry, event) -> {
            if (entry.getNumber() == 1) {
                tries.set(event.deliveries());
                throw new Retry("stuck", Duration.ofMillis(20));
            }
            got.add(entry.getNumber());
        });
        send(1, 2);
        until(() -> tries.get() >= 3, tries::toString);
        restartService();
        long before = tries.get();
        until(() -> tries.get() > before + 1, tries::toString);
        assertEquals(List.of(), got);
        assertEquals(1, client.setAside("kept", "archive"));
        client.releaseName("kept", "archive");
        consumer.drain();
        assertEquals(List.of(2L), got);
        assertContains("stuck", deadLetters());
    }

    @Test
    void aJobThatFailsHoldsUpNoOther() {
        start(consumer().group("crew"), (entry, event) -> {
            if (entry.getNumber() == 1) throw new Retry("not yet", Duration.ofHours(1));
            got.add(entry.getNumber());
        });
        send(1, 2, 3);
        until(() -> got.equals(List.of(2L, 3L)), got::toString);
        until(() -> client.info("log").contains("not yet"), () -> client.info("log"));
    }

    @Test
    void aConsumerStartsAfterAPosition() throws IOException {
        Consumer.Builder options = durable();
        try (Consumer first = start(options, (entry, event) -> got.add(event.position()))) {
            send(1, 2, 3);
            first.drain();
        }
        assertTrue(0 < got.get(0) && got.get(0) < got.get(1) && got.get(1) < got.get(2));
        restartService();
        assertEquals(List.of(2L, 3L), replay(options.after(got.get(0))));
        assertFails(NcsException.Invalid.class, "negative", () -> options.after(-1));
    }

    @Test
    void aDurableNameDropsATypeOnlyOnPurpose() {
        Consumer.Builder options = durable();
        replay(options);
        send(1);
        Runnable switchToBlocks = () -> {
            try (Consumer consumer = options.open()) {
                consumer.subscribe(TemperatureDataBlockEvent.class, (block, event) -> {});
                consumer.ready();
                consumer.drain();
            }
        };
        assertFails(NcsException.Conflict.class, "logbook.Entry", switchToBlocks::run);
        options.resubscribe(true);
        switchToBlocks.run();
        assertContains("logbook.Entry", deadLetters());
    }

    @Test
    void aBodyThatDoesNotParseIsADeadLetter() {
        replay(durable());
        sendOneUnreadable();
        assertEquals(List.of(1L, 3L), replay(durable()));
        assertContains("the body is no logbook.Entry", deadLetters());
    }

    @Test
    void aHandlerRetriesItsEventAndCloses() {
        Consumer consumer = durable().open();
        consumer.subscribe(Entry.class, (entry, event) -> {
            if (entry.getNumber() == 1) return;
            event.retry("giving up", SOON);
            consumer.close();
        });
        consumer.ready();
        send(1, 2, 3);
        consumer.awaitClose();
        assertEquals(List.of(2L, 3L), replay(durable()));
    }

    @Test
    void heldEventsAreSettledOnAnyThreadAndInAnyOrder() throws Exception {
        Consumer consumer = hold();
        send(1, 2, 3, 4);
        List<Event> events = List.of(next(held), next(held), next(held), next(held));
        assertEquals(0, consumer.stats().handled());
        CompletableFuture.runAsync(events.get(3)::acknowledge).join();
        events.get(2).reject("nonsense");
        events.get(2).acknowledge();
        events.get(0).acknowledge();
        events.get(1).retry("busy", SOON);
        Event again = next(held);
        assertEquals(events.get(1).position(), again.position());
        assertEquals(2, again.deliveries());
        again.acknowledge();
        consumer.drain();
        assertEquals(3, consumer.stats().handled());
        assertEquals(2, consumer.stats().failed());
        assertContains("nonsense", deadLetters());
    }

    @Test
    void manyEventsAreHeldAtOnce() throws Exception {
        Consumer consumer = hold();
        send(LongStream.range(0, 20_000).toArray());
        List<Event> events = new ArrayList<>();
        while (events.size() < 20_000) events.add(next(held));
        events.parallelStream().forEach(Event::acknowledge);
        consumer.drain();
        assertEquals(20_000, consumer.stats().handled());
    }

    @Test
    void whatIsUnsettledAtACloseStaysOwedThroughARestart() throws Exception {
        Consumer consumer = hold();
        send(1, 2, 3);
        List<Event> events = List.of(next(held), next(held), next(held));
        events.get(1).acknowledge();
        consumer.close();
        events.get(0).acknowledge();
        restartService();
        assertEquals(List.of(1L, 3L), replay(durable()));
    }

    @Test
    void heldEventsAreSettledAfterARestart() throws Exception {
        Consumer consumer = hold();
        send(1, 2);
        List<Event> events = new ArrayList<>(List.of(next(held), next(held)));
        restartService();
        send(3);
        while (events.get(events.size() - 1).count() < 3) events.add(next(held));
        events.forEach(Event::acknowledge);
        consumer.drain();
        consumer.close();
        assertEquals(List.of(), replay(durable()));
    }

    @Test
    void anEventThatIsCollectedOrThrownOnComesAgain() {
        Consumer consumer = start(durable().explicitAck(true), (entry, event) -> {
            got.add((long) event.deliveries());
            if (event.deliveries() == 1) return;
            held.add(event);
            if (event.deliveries() == 2) throw new IOException("no disk");
            event.acknowledge();
        });
        send(1);
        collectUntil(() -> got.size() == 3);
        consumer.drain();
        assertEquals(List.of(1L, 2L, 3L), got);
        assertEquals(1, consumer.stats().handled());
    }

    @Test
    void settlingTooLateIsRefused() throws Exception {
        Consumer consumer = start(consumer(), (entry, event) -> held.add(event));
        send(1);
        consumer.drain();
        assertFails(NcsException.Invalid.class, "explicitAck", next(held)::acknowledge);
    }
}
