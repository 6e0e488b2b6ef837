package ncservice;

import static ncservice.Support.PATIENCE;
import static ncservice.Support.assertContains;
import static ncservice.Support.assertFails;
import static ncservice.Support.collectUntil;
import static ncservice.Support.entry;
import static ncservice.Support.next;
import static ncservice.Support.until;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.lang.ref.WeakReference;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.logging.Level;
import java.util.logging.LogRecord;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import logbook.Entry;
import org.junit.jupiter.api.Test;

/** Subscriptions, and a consumer's options. */
class ConsumerTest extends OnASite {
    @Test
    void filtersAreAddedAndRemoved() {
        List<Long> got = new CopyOnWriteArrayList<>();
        Consumer consumer = consumer().open();
        long first = consumer.subscribe(Entry.class, SubscribeOptions.filter("$.number == 1"),
                (entry, event) -> got.add(entry.getNumber()));
        consumer.ready();
        send(1, 2, 3);
        consumer.addFilter(Entry.class, "$.number == 3", "*");
        send(1, 2, 3);
        consumer.removeFilter(first);
        send(1, 2, 3);
        consumer.drain();
        assertEquals(List.of(1L, 1L, 3L, 3L), got);
        assertThrows(NcsException.NotFound.class, () -> consumer.removeFilter(first));
        assertFails(NcsException.Invalid.class, "column", () -> Consumer.checkFilter("$.a == =="));
    }

    @Test
    void eachEventGoesToTheMostSpecificSubscription() {
        List<String> got = new CopyOnWriteArrayList<>();
        Consumer consumer = consumer().open();
        consumer.subscribeAll((body, event) -> got.add("all"));
        consumer.subscribe(Entry.class, (entry, event) -> got.add("replaced"));
        consumer.subscribe(Entry.class, (entry, event) -> got.add("typed"));
        assertThrows(NcsException.Invalid.class, () -> consumer.subscribe(
                Entry.class, SubscribeOptions.filter("("), (entry, event) -> got.add("failed")));
        consumer.subscribe(Entry.class, SubscribeOptions.builder().domain("L*").build(),
                (entry, event) -> got.add("lab"));
        consumer.ready();
        Runnable round = () -> {
            supplier.publish(entry(1), PublishOptions.builder().domain("LAB").build());
            send(2);
            consumer.drain();
        };
        round.run();
        consumer.unsubscribe(Entry.class, "L*");
        round.run();
        consumer.unsubscribe(Entry.class);
        round.run();
        consumer.unsubscribe("*");
        round.run();
        assertEquals(List.of("lab", "typed", "typed", "typed", "all", "all"), got);
    }

    @Test
    void aHandlerThatIsReplacedIsLetGo() {
        Consumer consumer = consumer().open();
        List<Entry> held = new ArrayList<>();
        WeakReference<Object> reference = new WeakReference<>(held);
        consumer.subscribe(Entry.class, addingTo(held));
        held = null;
        collect(consumer);
        collectUntil(() -> reference.get() == null);
    }

    private static Handler<Entry> addingTo(List<Entry> entries) {
        return (entry, event) -> entries.add(entry);
    }

    @Test
    void whatAHandlerThrowsIsLoggedAndCounted() throws Exception {
        List<Boolean> interrupted = new CopyOnWriteArrayList<>();
        Consumer consumer = consumer().open();
        consumer.subscribe(Entry.class, (entry, event) -> {
            interrupted.add(Thread.currentThread().isInterrupted());
            Thread.currentThread().interrupt();
            if (entry.getNumber() == 1) throw new IOException("no {0} disk");
            if (entry.getNumber() == 2) throw new StackOverflowError();
        });
        consumer.ready();
        send(1, 2, 3);
        consumer.drain();
        assertEquals(List.of(false, false, false), interrupted);
        assertEquals(1, consumer.stats().handled());
        assertEquals(2, consumer.stats().failed());
        assertEquals(2, consumer.stats().discarded());
        assertEquals(2, consumer.stats().handlerErrors());
        LogRecord line = next(logged);
        assertEquals(Level.SEVERE, line.getLevel());
        assertContains("logbook.Entry number 1", line.getMessage());
        assertEquals("no {0} disk", line.getThrown().getMessage());
    }

    @Test
    void suspendingFromAHandlerStopsAtTheNextEvent() {
        List<Long> got = new CopyOnWriteArrayList<>();
        Consumer consumer = consumer().open();
        consumer.subscribe(Entry.class, (entry, event) -> {
            if (entry.getNumber() == 50) consumer.suspend();
            got.add(entry.getNumber());
        });
        consumer.ready();
        send(LongStream.rangeClosed(1, 100).toArray());
        until(() -> got.size() >= 50, got::toString);
        assertFails(NcsException.Timeout.class, "suspended",
                () -> consumer.drain(Duration.ofMillis(100)));
        assertTrue(consumer.stats().suspended());
        assertEquals(50, got.size());
        consumer.resume();
        consumer.drain(Client.FOREVER);
        assertEquals(LongStream.rangeClosed(1, 100).boxed().toList(), got);
    }

    @Test
    void aLimitDiscardsAndAListenerMayThrow() throws Exception {
        Consumer consumer = consumer().maxEvents(2).discard(Discard.NEWEST).onLoss(loss -> {
            throw new IllegalStateException(loss.reason().name());
        }).open();
        List<Long> got = collect(consumer);
        consumer.suspend();
        send(1, 2, 3, 4, 5);
        consumer.resume();
        consumer.drain();
        assertEquals(List.of(1L, 2L), got);
        assertEquals(3, consumer.stats().discarded());
        assertEquals("LIMIT", next(logged).getThrown().getMessage());
    }

    @Test
    void aDurableConsumerKeepsItsPlaceThoughItClosesFromAHandler() {
        supplier = Supplier.open(client, "kept");
        Consumer.Builder durable = Consumer.builder("kept").client(client).durable("archive");
        Consumer first = durable.open();
        first.subscribe(Entry.class, (entry, event) -> {
            if (entry.getNumber() == 2) first.close();
        });
        first.ready();
        send(1, 2, 3, 4);
        first.awaitClose();
        assertEquals(0, first.stats().handlerErrors());
        Consumer second = durable.open();
        List<Long> got = collect(second);
        second.drain();
        assertEquals(List.of(3L, 4L), got);
    }

    @Test
    void earlierEventsAreReplayed() {
        supplier = Supplier.open(client, "kept");
        send(1);
        Instant between = Instant.now();
        send(2, 3);
        Consumer.Builder late = Consumer.builder("kept").client(client);
        assertEquals(List.of(1L, 2L, 3L), replay(late.from(From.START)));
        assertEquals(List.of(2L, 3L), replay(late.from(between)));
        assertEquals(List.of(3L), replay(late.from(From.LAST)));
        assertEquals(List.of(), replay(late.from(From.NOW)));
    }

    @Test
    void workersShareJobsAndHearOfRunControl() throws Exception {
        supplier = Supplier.builder("log").client(client).group("crew").open();
        assertFails(NcsException.Timeout.class, "crew", () -> supplier.awaitWorker(Duration.ZERO));
        BlockingQueue<Run> runs = new LinkedBlockingQueue<>();
        Consumer.Builder worker = consumer().group("crew").prefetch(2);
        List<Long> one = collect(worker.open());
        List<Long> other = collect(worker.onRun((run, channel) -> runs.add(run)).open());
        supplier.awaitWorker();
        send(1, 2, 3, 4, 5, 6);
        client.runStop("log", PATIENCE);
        assertEquals(List.of(1L, 2L, 3L, 4L, 5L, 6L),
                Stream.concat(one.stream(), other.stream()).sorted().toList());
        client.runStart("log");
        assertContains("crew", client.runTerminate("log", PATIENCE));
        assertEquals(List.of(Run.STOP, Run.START, Run.TERMINATE),
                List.of(next(runs), next(runs), next(runs)));
    }

    @Test
    void aWatcherSeesEventsAndCreatesNoChannel() {
        assertThrows(NcsException.NotFound.class,
                () -> Consumer.builder("absent").client(client).watch(true).open());
        List<Long> got = collect(consumer().watch(true).open());
        send(1);
        until(() -> got.equals(List.of(1L)), got::toString);
    }

    @Test
    void operatorsSteerAConsumer() throws Exception {
        BlockingQueue<State> states = new LinkedBlockingQueue<>();
        Consumer consumer =
                consumer().name("gui").onState((state, channel, why) -> states.add(state)).open();
        List<Long> got = collect(consumer);
        for (String report : List.of(client.names(), client.channels(), client.overview()))
            assertContains("\"log\"", report);
        assertContains("\"gui\"", client.info("log"));
        client.suspend("log", "gui");
        send(1, 2);
        assertEquals(2, client.purge("log"));
        client.resume("log", "gui");
        send(3);
        consumer.drain();
        assertEquals(List.of(3L), got);
        client.kick("log", "gui");
        assertEquals(State.CLOSED, next(states));
        consumer.awaitClose();
        client.destroy("log");
        assertThrows(NcsException.NotFound.class, () -> client.info("log"));
    }
}
