package ncservice;

import static ncservice.Support.PATIENCE;
import static ncservice.Support.assertFails;
import static ncservice.Support.entry;
import static ncservice.Support.until;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import java.util.concurrent.Semaphore;
import logbook.Entry;
import org.junit.jupiter.api.Test;

/** Consumers whose pending events are replaced by newer ones. */
class NewestValuesTest extends OnASite {
    private void sendNamed(String name, long number) {
        supplier.publish(entry(number), PublishOptions.builder().name(name).build());
        supplier.flush();
    }

    @Test
    void theNewestOfEachKeyComesAndTheRestAreCounted() {
        Consumer consumer = consumer().latest(true).open();
        List<Long> got = collect(consumer);
        consumer.suspend();
        sendNamed("rare", 9);
        send(1, 2, 3, 4);
        consumer.resume();
        consumer.drain();
        assertEquals(List.of(9L, 4L), got);
        assertEquals(new Consumer.Stats(2, 0, 0, 0, 0, 0, false, 0, 3), consumer.stats());
    }

    @Test
    void aRateHoldsBackOnlyTheBusyKey() {
        List<Long> got = collect(consumer().maxRate(0.001).open());
        send(1);
        until(() -> !got.isEmpty(), got::toString);
        send(2, 3);
        sendNamed("rare", 9);
        until(() -> got.contains(9L), got::toString);
        assertEquals(List.of(1L, 9L), got);
    }

    /** An event that has been sent ahead is not replaced, so all ten of these must come. */
    private void sendTenOfOneKey() {
        for (long number = 1; number <= 10; number++) send(number);
    }

    @Test
    void aBatchHandlerIsSentABatchAhead() throws Exception {
        Semaphore called = new Semaphore(0);
        Semaphore go = new Semaphore(1);
        Consumer consumer = consumer().latest(true).open();
        consumer.subscribeBatch(Entry.class, SubscribeOptions.DEFAULT, batch -> {
            called.release();
            go.acquire();
        });
        consumer.ready();
        send(0);
        consumer.drain();
        send(0);
        called.acquire(2);
        sendTenOfOneKey();
        go.release(11);
        consumer.drain();
        assertEquals(12, consumer.stats().handled());
    }

    @Test
    void aPolledConsumerIsSentABatchAhead() {
        Consumer consumer = consumer().latest(true).polled(true).open();
        consumer.subscribe(Entry.class);
        consumer.ready();
        for (int key = 0; key < 10; key++) sendNamed("key " + key, 0);
        consumer.receiveBatch(Entry.class, 10, PATIENCE).acknowledge();
        consumer.drain();
        sendTenOfOneKey();
        assertEquals(10, consumer.receiveBatch(Entry.class, 10, PATIENCE).size());
    }

    @Test
    void mistakesAreNamed() {
        for (double rate : new double[] {0, -1, Double.NaN, Double.POSITIVE_INFINITY})
            assertFails(NcsException.Invalid.class, "maxRate", () -> consumer().maxRate(rate));
        assertFails(NcsException.Invalid.class, "latest",
                () -> consumer().latest(true).group("crew").open());
    }

    @Test
    void statsCanStillBeMadeAsInTheFirstRelease() {
        assertEquals(new Consumer.Stats(1, 2, 3, 4, 5, 6, true, 0, 0),
                new Consumer.Stats(1, 2, 3, 4, 5, 6, true));
    }
}
