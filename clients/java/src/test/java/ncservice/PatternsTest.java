package ncservice;

import static ncservice.Support.BLOCK;
import static ncservice.Support.PATIENCE;
import static ncservice.Support.assertFails;
import static ncservice.Support.entry;
import static ncservice.Support.next;
import static org.junit.jupiter.api.Assertions.assertEquals;

import fridge.Fridge.TemperatureDataBlockEvent;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import logbook.Entry;
import org.junit.jupiter.api.Test;

/** One consumer of many channels. */
class PatternsTest extends OnASite {
    private final BlockingQueue<String> got = new LinkedBlockingQueue<>();

    private Consumer.Builder antennas() {
        return Consumer.builder("ANT_*").client(client);
    }

    private void sendOn(String channel, long number) {
        supplier = Supplier.open(client, channel);
        send(number);
    }

    private void note(Entry entry, Event event) {
        got.add(event.channel() + " " + entry.getNumber());
    }

    private static List<String> describe(Batch<Entry> batch) {
        return batch.stream().map(each -> each.event().channel() + " " + each.message().getNumber())
                .sorted().toList();
    }

    @Test
    void aHandlerLearnsTheChannelOfEachEvent() throws Exception {
        sendOn("ANT_1", 0);
        Consumer consumer = antennas().open();
        consumer.subscribe(Entry.class, this::note);
        consumer.ready();
        assertEquals("ANT_*", consumer.channel());
        send(1);
        assertEquals("ANT_1 1", next(got));
        sendOn("other", 2);
        sendOn("ANT_2", 3);
        assertEquals("ANT_2 3", next(got));
        assertFails(NcsException.Invalid.class, "group", () -> antennas().group("crew").open());
    }

    @Test
    void aBatchSpansChannels() throws Exception {
        BlockingQueue<Batch<Entry>> batches = new LinkedBlockingQueue<>();
        Consumer handled = antennas().open();
        handled.subscribeBatch(
                Entry.class, SubscribeOptions.batch(2, Client.FOREVER), batches::add);
        handled.ready();
        Consumer polled = Consumer.builder("ANT_1,ANT_2").client(client).polled(true).open();
        polled.subscribe(Entry.class);
        polled.ready();
        sendOn("ANT_1", 1);
        sendOn("ANT_2", 2);
        assertEquals(List.of("ANT_1 1", "ANT_2 2"), describe(next(batches)));
        Batch<Entry> received = polled.receiveBatch(Entry.class, 2, PATIENCE);
        assertEquals(List.of("ANT_1 1", "ANT_2 2"), describe(received));
        received.acknowledge();
        polled.drain();
        assertEquals(2, polled.stats().handled());
    }

    @Test
    void aChannelThatEndsAnothersBatchesIsNotStarved() throws Exception {
        Supplier busy = Supplier.open(client, "ANT_1");
        Supplier quiet = Supplier.open(client, "ANT_2");
        Consumer consumer = antennas().open();
        consumer.subscribe(TemperatureDataBlockEvent.class, (block, event) -> got.add("block"));
        consumer.subscribeBatch(Entry.class, SubscribeOptions.batch(100, Duration.ZERO), batch -> {
            if (!got.isEmpty()) return;
            busy.publish(entry(1));
            busy.flush();
            quiet.publish(BLOCK);
            quiet.flush();
            client.info("ANT_2"); // its answer comes after both events
        });
        consumer.ready();
        busy.publish(entry(1));
        assertEquals("block", next(got));
        consumer.close();
    }

    @Test
    void theEndOfOneChannelStopsNoOther() throws Exception {
        Consumer consumer = antennas()
                .onState((state, channel, reason) -> got.add(channel + " " + state)).open();
        consumer.subscribe(Entry.class, this::note);
        consumer.ready();
        sendOn("ANT_1", 1);
        assertEquals("ANT_1 1", next(got));
        supplier.close();
        client.destroy("ANT_1");
        assertEquals("ANT_1 CLOSED", next(got));
        sendOn("ANT_2", 2);
        assertEquals("ANT_2 2", next(got));
    }
}
