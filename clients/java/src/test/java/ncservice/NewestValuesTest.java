package ncservice;

import static ncservice.Support.PATIENCE;
import static ncservice.Support.assertFails;
import static ncservice.Support.entry;
import static ncservice.Support.next;
import static ncservice.Support.until;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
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

    @Test
    void batchesAreSentWhole() throws Exception {
        BlockingQueue<Batch<Entry>> batches = new LinkedBlockingQueue<>();
        Consumer handled = consumer().latest(true).open();
        handled.subscribeBatch(
                Entry.class, SubscribeOptions.batch(300, Client.FOREVER), batches::add);
        handled.ready();
        Consumer polled = consumer().latest(true).polled(true).open();
        polled.subscribe(Entry.class);
        polled.ready();
        for (int key = 0; key < 300; key++) sendNamed("key " + key, key);
        assertEquals(300, next(batches).size());
        assertEquals(300, polled.receiveBatch(Entry.class, 300, PATIENCE).size());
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
