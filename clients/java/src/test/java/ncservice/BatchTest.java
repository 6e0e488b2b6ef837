package ncservice;

import static ncservice.Support.BLOCK;
import static ncservice.Support.PATIENCE;
import static ncservice.Support.assertContains;
import static ncservice.Support.assertFails;
import static ncservice.Support.entry;
import static ncservice.Support.next;
import static ncservice.Support.until;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.protobuf.ByteString;
import com.google.protobuf.Message;
import fridge.Fridge.TemperatureDataBlockEvent;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import logbook.Entry;
import org.junit.jupiter.api.Test;

/** Batch handlers and batch receiving. */
class BatchTest extends OnASite {
    private final BlockingQueue<List<Long>> batches = new LinkedBlockingQueue<>();

    private static List<Long> numbersIn(Batch<Entry> batch) {
        return batch.messages().stream().map(Entry::getNumber).toList();
    }

    private static SubscribeOptions batchesOf(int most) {
        return SubscribeOptions.batch(most, Client.FOREVER);
    }

    /** Notes each batch, and then passes it on. */
    private Consumer start(Consumer consumer, int most, BatchHandler<Entry> handler) {
        consumer.subscribeBatch(Entry.class, batchesOf(most), batch -> {
            batches.add(numbersIn(batch));
            handler.handle(batch);
        });
        consumer.ready();
        return consumer;
    }

    private static Consumer poll(Consumer.Builder options) {
        Consumer consumer = options.polled(true).open();
        consumer.subscribe(Entry.class);
        consumer.ready();
        return consumer;
    }

    @Test
    void theChannelLimitsAHandlersBatchButNotOneThatIsReceived() throws Exception {
        supplier = Supplier.open(client, "small");
        start(Consumer.open(client, "small"), 4, batch -> {});
        Consumer polled = poll(Consumer.builder("small").client(client));
        send(1, 2, 3, 4);
        assertEquals(List.of(1L, 2L), next(batches));
        assertEquals(List.of(3L, 4L), next(batches));
        Batch<Entry> all = polled.receiveBatch(Entry.class, 4);
        assertEquals(all.get(3).event().position(), all.position());
        all.acknowledge();
        assertFails(NcsException.Invalid.class, "no position",
                () -> polled.receiveBatch(Entry.class, 4, Duration.ZERO).position());
    }

    @Test
    void aBatchWaitsUntilItIsFullOrDue() throws Exception {
        Consumer consumer = start(consumer().open(), 3, batch -> {});
        send(1);
        send(2, 3, 4, 5);
        send(6);
        assertEquals(List.of(1L, 2L, 3L), next(batches));
        assertEquals(List.of(4L, 5L, 6L), next(batches));
        consumer.subscribeBatch(Entry.class, SubscribeOptions.batch(3, Duration.ofMillis(10)),
                batch -> batches.add(numbersIn(batch)));
        send(7);
        assertEquals(List.of(7L), next(batches));
        consumer.drain();
        assertEquals(7, consumer.stats().handled());
    }

    @Test
    void anEventForAnotherHandlerEndsTheBatchAndKeepsItsTurn() throws Exception {
        Consumer consumer = consumer().open();
        consumer.subscribe(
                TemperatureDataBlockEvent.class, (block, event) -> batches.add(List.of()));
        start(consumer, 100, batch -> {});
        for (Message each : List.of(BLOCK, entry(1), entry(2), BLOCK, entry(3), BLOCK))
            supplier.publish(each);
        supplier.flush();
        consumer.drain();
        assertEquals(List.of(List.of(), List.of(1L, 2L), List.of(), List.of(3L), List.of()),
                List.copyOf(batches));
        assertEquals(6, consumer.stats().handled());
    }

    @Test
    void anExceptionRetriesTheBatchButForItsRejects() throws Exception {
        Consumer consumer = start(durable().open(), 3, batch -> {
            if (batch.get(0).event().deliveries() > 1) return;
            batch.get(1).event().reject("nonsense");
            throw new IOException("no disk");
        });
        send(1);
        send(2, 3, 4);
        assertEquals(List.of(1L, 2L, 3L), next(batches));
        assertEquals(List.of(1L, 3L, 4L), next(batches));
        consumer.drain();
        assertEquals(3, consumer.stats().handled());
        assertEquals(1, consumer.stats().handlerErrors());
        assertContains("nonsense", deadLetters());
        assertFalse(deadLetters().contains("no disk"));
    }

    @Test
    void aBatchLeavesOutABodyThatDoesNotParse() throws Exception {
        Consumer consumer = start(durable().open(), 2, batch -> {});
        sendOneUnreadable();
        assertEquals(List.of(1L, 3L), next(batches));
        consumer.drain();
        assertContains("the body is no logbook.Entry", deadLetters());
    }

    @Test
    void aBatchGathersThroughARestart() throws Exception {
        Consumer consumer = start(durable().open(), 3, batch -> {});
        send(1, 2, 3, 4);
        assertEquals(List.of(1L, 2L, 3L), next(batches));
        restartService();
        send(5, 6);
        assertEquals(List.of(4L, 5L, 6L), next(batches));
        consumer.drain();
        consumer.close();
        assertEquals(List.of(), replay(durable()));
    }

    @Test
    void whatIsGatheredAtACloseStaysOwed() throws Exception {
        Consumer consumer = start(durable().open(), 3, batch -> {});
        send(1, 2, 3, 4, 5);
        next(batches);
        consumer.close();
        consumer.awaitClose();
        assertEquals(List.of(4L, 5L), replay(durable()));
        assertTrue(batches.isEmpty());
    }

    @Test
    void whatIsGatheredAtACloseCostsNoTry() throws Exception {
        Consumer.Builder worker = consumer().group("crew").prefetch(4);
        Consumer first = start(worker.open(), 4, batch -> {});
        sendOneUnreadable();
        // The unreadable job is settled when it is gathered, and so the one before it has been.
        until(() -> first.stats().failed() + first.stats().discarded() > 0, () -> "none came");
        first.close();
        try (Batch<Entry> batch = poll(worker).receiveBatch(Entry.class, 2, PATIENCE)) {
            assertEquals(List.of(1, 1),
                    batch.stream().map(each -> each.event().deliveries()).toList());
        }
    }

    @Test
    void closingWaitsForTheBatchUnderWay() throws Exception {
        Thread closer = Thread.currentThread();
        CompletableFuture<Void> closing = new CompletableFuture<>();
        Consumer consumer = start(durable().open(), 2, batch -> {
            closing.join();
            until(() -> closer.getState() == Thread.State.TIMED_WAITING, () -> "it did not wait");
        });
        send(1, 2, 3, 4);
        next(batches);
        closing.complete(null);
        consumer.close();
        assertEquals(List.of(3L, 4L), replay(durable()));
    }

    @Test
    void closingGivesUpOnABatchHandlerThatIsStuck() throws Exception {
        CompletableFuture<Void> released = new CompletableFuture<>();
        try (Client hasty = site.client().timeout(Duration.ofSeconds(2)).open()) {
            Consumer consumer = start(consumer().client(hasty).open(), 1, batch -> released.join());
            send(1);
            next(batches);
            assertFails(NcsException.Timeout.class, "did not return", consumer::close);
        } finally {
            released.complete(null);
        }
    }

    @Test
    void aBatchHandlerMayCloseItsConsumerButNotDrainIt() {
        Consumer consumer = durable().open();
        start(consumer, 2, batch -> {
            assertThrows(NcsException.Invalid.class, consumer::drain);
            consumer.close();
        });
        send(1, 2, 3, 4);
        consumer.awaitClose();
        assertEquals(List.of(3L, 4L), replay(durable()));
    }

    @Test
    void noBatchStartsWhileTheConsumerIsSuspended() throws Exception {
        Consumer consumer = consumer().open();
        consumer.subscribeBatch(Entry.class, SubscribeOptions.batch(2, Duration.ofMillis(1)),
                batch -> {
                    if (batch.messages().contains(entry(1))) consumer.suspend();
                    batches.add(numbersIn(batch));
                });
        consumer.ready();
        send(1, 2, 3);
        next(batches);
        assertFails(NcsException.Timeout.class, "suspended",
                () -> consumer.drain(Duration.ofMillis(100)));
        assertTrue(batches.isEmpty());
        consumer.resume();
        consumer.drain();
        assertEquals(3, consumer.stats().handled());
    }

    @Test
    void aBatchOfAnyTypeIsHeldAndSettledLater() throws Exception {
        BlockingQueue<Batch<ByteString>> held = new LinkedBlockingQueue<>();
        Consumer consumer = durable().explicitAck(true).open();
        consumer.subscribeBatch("*", batchesOf(2), held::add);
        consumer.ready();
        send(1, 2, 3);
        supplier.publish(BLOCK);
        Batch<ByteString> first = next(held);
        Batch<ByteString> second = next(held);
        assertEquals(List.of(entry(3).toByteString(), BLOCK.toByteString()), second.messages());
        assertEquals(0, consumer.stats().handled());
        second.acknowledge();
        consumer.close();
        first.close();
        assertEquals(List.of(1L, 2L), replay(durable().resubscribe(true)));
    }

    @Test
    void aReceivedBatchIsHandledOnlyWhenItIsAcknowledged() throws IOException {
        Consumer consumer = poll(durable());
        assertEquals(List.of(), consumer.receiveBatch(Entry.class, 3, Duration.ZERO));
        send(1);
        send(2, 3, 4);
        assertThrows(IOException.class, () -> {
            try (Batch<Entry> batch = consumer.receiveBatch(Entry.class, 3, PATIENCE)) {
                assertEquals(List.of(1L, 2L, 3L), numbersIn(batch));
                throw new IOException("no disk");
            }
        });
        assertEquals(0, consumer.stats().handled());
        try (Batch<Entry> batch = consumer.receiveBatch(Entry.class, 3, Client.FOREVER)) {
            assertEquals(List.of(1L, 2L, 3L), numbersIn(batch));
            assertEquals(2, batch.get(0).event().deliveries());
            batch.get(1).event().reject("nonsense");
            batch.acknowledge();
        }
        assertEquals(2, consumer.stats().handled());
        try (Batch<Entry> last = consumer.receiveBatch(Entry.class, 1, PATIENCE)) {
            assertEquals(List.of(4L), numbersIn(last));
            consumer.close();
        }
        assertThrows(NcsException.Closed.class,
                () -> consumer.receiveBatch(Entry.class, 1, PATIENCE));
        restartService();
        assertEquals(List.of(4L), replay(durable()));
        assertContains("nonsense", deadLetters());
    }

    @Test
    void aMessageOfAnotherClassEndsAReceivedBatch() {
        Consumer consumer = poll(consumer());
        consumer.subscribe(TemperatureDataBlockEvent.class);
        supplier.publish(entry(1));
        supplier.publish(BLOCK);
        send(2);
        assertEquals(List.of(1L), numbersIn(consumer.receiveBatch(Entry.class, 3, PATIENCE)));
        assertFails(NcsException.Invalid.class, "is no logbook.Entry",
                () -> consumer.receiveBatch(Entry.class, 3, PATIENCE));
        assertEquals(List.of(BLOCK, entry(2)),
                consumer.receiveBatch(Message.class, 2, PATIENCE).messages());
    }

    @Test
    void anInterruptEndsTheWaitForABatch() {
        Consumer consumer = poll(consumer());
        Thread.currentThread().interrupt();
        assertThrows(NcsException.Interrupted.class,
                () -> consumer.receiveBatch(Entry.class, 1, Client.FOREVER));
        assertTrue(Thread.interrupted());
    }

    @Test
    void aWrongWayToReceiveIsRefused() {
        Consumer called = consumer().open();
        assertFails(NcsException.Invalid.class, "needs one", () -> called.subscribe(Entry.class));
        assertFails(NcsException.Invalid.class, "polled",
                () -> called.receiveBatch(Entry.class, 1, PATIENCE));
        Consumer polled = poll(consumer());
        assertFails(NcsException.Invalid.class, "no handler", () -> collect(polled));
        assertFails(NcsException.Invalid.class, "at least 1",
                () -> polled.receiveBatch(Entry.class, 0, PATIENCE));
        assertFails(NcsException.Invalid.class, "receiveBatch", polled::awaitClose);
    }
}
