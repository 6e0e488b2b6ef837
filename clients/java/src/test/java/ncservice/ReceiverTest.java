package ncservice;

import static ncservice.Support.BLOCK;
import static ncservice.Support.assertFails;
import static ncservice.Support.next;
import static org.junit.jupiter.api.Assertions.assertEquals;

import fridge.Fridge.TemperatureDataBlockEvent;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import logbook.Entry;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Objects that are attached to a consumer. */
class ReceiverTest extends OnASite {
    private final List<String> got = new CopyOnWriteArrayList<>();
    private Consumer consumer;

    interface Sink<M> {
        void receive(M message);
    }

    class Reader implements Sink<Entry> {
        @Override
        public void receive(Entry entry) {
            got.add("entry " + entry.getNumber());
        }
    }

    public class Panel extends Reader {
        public void receive(TemperatureDataBlockEvent block, Event event) {
            got.add("block " + event.count());
        }

        public void receive(String text) {
            got.add(text);
        }
    }

    @BeforeEach
    void open() {
        consumer = consumer().open();
        consumer.ready();
    }

    private List<String> round(long number) {
        got.clear();
        supplier.publish(BLOCK);
        send(number);
        consumer.drain();
        return got;
    }

    @Test
    void eachObjectGetsItsTypesUntilItIsDetached() {
        Panel panel = new Panel();
        Reader reader = new Reader();
        consumer.attach(panel);
        consumer.attach(reader);
        assertEquals(List.of("block 1", "entry 1", "entry 1"), round(1));
        consumer.detach(panel);
        assertEquals(List.of("entry 2"), round(2));
        consumer.detach(reader);
        assertEquals(List.of(), round(3));
        assertEquals(3, consumer.stats().handled());
        consumer.attach(reader);
        consumer.addFilter(Entry.class, "$.number == 5");
        assertEquals(List.of(), round(4));
        assertEquals(List.of("entry 5"), round(5));
    }

    @Test
    void oneThatThrowsCostsTheOthersNothing() throws Exception {
        consumer.attach(new Object() {
            public void receive(Entry entry) throws IOException {
                throw new IOException("broken");
            }
        });
        consumer.attach(new Reader());
        assertEquals(List.of("entry 1"), round(1));
        assertEquals(1, consumer.stats().handlerErrors());
        assertEquals("broken", next(logged).getThrown().getMessage());
    }

    @Test
    void detachingFromAHandlerHoldsAtOnce() {
        Reader later = new Reader();
        consumer.attach(new Object() {
            public void receive(Entry entry) {
                consumer.detach(later);
                consumer.detach(this);
                got.add("left");
            }
        });
        consumer.attach(later);
        send(1, 2);
        consumer.drain();
        assertEquals(List.of("left"), got);
    }

    private void assertRefused(String cause, Object receiver) {
        assertFails(NcsException.Invalid.class, cause, () -> consumer.attach(receiver));
    }

    @Test
    void mistakesAreNamed() {
        assertRefused("java.lang.String has no method of the form public void receive(", "text");
        assertRefused("it must be public", new Reader() {
            void receive(TemperatureDataBlockEvent block) {}
        });
        assertRefused("optionally an Event", new Object() {
            public void receive(Entry entry, String other) {}
        });
        assertRefused("two receive methods for logbook.Entry", new Reader() {
            public void receive(Entry entry, Event event) {}
        });
        assertEquals(List.of(), round(1));
        Reader reader = new Reader();
        assertFails(NcsException.NotFound.class, "not attached", () -> consumer.detach(reader));
        consumer.attach(reader);
        assertFails(NcsException.Conflict.class, "attached already", () -> consumer.attach(reader));
    }

    @Test
    void neitherAHandlerNorAnObjectTakesTheOthersEvents() {
        consumer.subscribe(Entry.class, (entry, event) -> got.add("handler"));
        assertFails(NcsException.Conflict.class, "unsubscribe", () -> consumer.attach(new Panel()));
        assertEquals(List.of("handler"), round(1));
        consumer.unsubscribe(Entry.class);
        consumer.attach(new Reader());
        assertFails(NcsException.Conflict.class, "detach", () -> collect(consumer));
        assertFails(NcsException.Conflict.class, "detach", () -> consumer.unsubscribe(Entry.class));
        assertEquals(List.of("entry 2"), round(2));
    }
}
