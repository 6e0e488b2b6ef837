package ncservice;

import static ncservice.Support.BLOCK;
import static ncservice.Support.PATIENCE;
import static ncservice.Support.assertContains;
import static ncservice.Support.assertFails;
import static ncservice.Support.collectUntil;
import static ncservice.Support.entry;
import static ncservice.Support.next;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.protobuf.ByteString;
import com.google.protobuf.DescriptorProtos.FieldDescriptorProto;
import com.google.protobuf.DescriptorProtos.FileDescriptorProto;
import com.google.protobuf.Descriptors.FileDescriptor;
import java.lang.ref.WeakReference;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.NoSuchElementException;
import logbook.Entry;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** History queries, and the time of acceptance. */
class HistoryTest extends OnASite {
    private final List<Loss> losses = new ArrayList<>();

    @BeforeEach
    void publishOnThePersistentChannel() {
        supplier = Supplier.open(client, "kept");
    }

    private History.Builder query() {
        return History.builder("kept").client(client);
    }

    private static List<Long> numbers(History.Builder options) {
        return options.open(Entry.class).stream().map(each -> each.message().getNumber()).toList();
    }

    private static List<Object> fields(Event event) {
        return List.of(event.channel(), event.domain(), event.type().name(), event.name(),
                event.supplier(), event.time(), event.accepted(), event.count(), event.position(),
                event.body(), event.bodyJson());
    }

    @Test
    void eventsAreAsAConsumerGotThem() {
        Consumer consumer = Consumer.builder("kept").client(client).polled(true).open();
        consumer.subscribe("*");
        consumer.ready();
        supplier.publish(entry(1), PublishOptions.builder().name("first").build());
        supplier.publish(BLOCK);
        supplier.flush();
        Batch<ByteString> live = consumer.receiveBatch(ByteString.class, 2, PATIENCE);
        List<Received<ByteString>> past = query().open().stream().toList();
        assertEquals(live.stream().map(each -> fields(each.event())).toList(),
                past.stream().map(each -> fields(each.event())).toList());
        assertEquals(BLOCK.toByteString(), past.get(1).message());
        Event event = past.get(0).event();
        assertTrue(event.accepted().isAfter(event.time()));
        assertFalse(event.accepted().isAfter(Instant.now()));
        assertFails(NcsException.Invalid.class, "no consumer", event::acknowledge);
    }

    @Test
    void eachOptionNarrowsTheAnswer() {
        for (long number = 0; number < 5; number++) send(number);
        supplier.publish(BLOCK, PublishOptions.builder().domain("lab").build());
        supplier.flush();
        List<Event> all = query().open().stream().map(Received::event).toList();
        assertEquals(List.of(1L, 2L),
                numbers(query().from(all.get(1).accepted()).until(all.get(3).accepted())));
        assertEquals(List.of(), numbers(query().until(Instant.EPOCH)));
        assertEquals(List.of(1L),
                numbers(query().after(all.get(0).position()).before(all.get(2).position())));
        assertEquals(List.of(2L, 3L), numbers(query().filter("$.number < 4").last(2)));
        assertEquals(List.of(4L), numbers(query().kept(true)));
        for (History.Builder options : List.of(query().type("fridge.*"), query().domain("lab")))
            assertEquals(List.of(BLOCK.toByteString()),
                    options.open().stream().map(Received::message).toList());
    }

    @Test
    void whatTheAnswerLacksIsToldOrLogged() throws Exception {
        sendOneUnreadable();
        assertEquals(List.of(1L, 3L),
                numbers(History.builder("kept,log").client(client).onLoss(losses::add)));
        assertEquals(List.of("GAP 0 log", "UNREADABLE 1 kept"), losses.stream()
                .map(loss -> loss.reason() + " " + loss.count() + " " + loss.channel()).toList());
        logged.clear();
        assertEquals(List.of(1L, 3L), numbers(query()));
        assertEquals(losses.get(1).message(), next(logged).getMessage());
    }

    @Test
    void aClassThatWouldMisreadGetsALossAndNoEvents() throws Exception {
        FileDescriptorProto.Builder file = FileDescriptorProto.newBuilder()
                .setName("other.proto").setPackage("logbook").setSyntax("proto3");
        file.addMessageTypeBuilder().setName("Entry").addFieldBuilder()
                .setName("number").setNumber(1).setType(FieldDescriptorProto.Type.TYPE_SINT64);
        EventType other = EventType.of(FileDescriptor.buildFrom(file.build(), new FileDescriptor[0])
                .findMessageTypeByName("Entry"));
        for (int i = 0; i < 2; i++) {
            supplier.publish(other, other.bodyFromJson("{\"number\": -1}"));
            supplier.flush();
        }
        assertEquals(List.of(), numbers(query().onLoss(losses::add)));
        assertEquals(List.of(2L), losses.stream().map(Loss::count).toList());
        assertContains("number", losses.get(0).message());
    }

    @Test
    void mistakesAreRefused() {
        assertFails(NcsException.Invalid.class, "last must be", () -> query().last(0));
        assertFails(NcsException.Invalid.class, "negative", () -> query().before(-1));
        assertFails(NcsException.Invalid.class, "not both", () -> numbers(query().type("*")));
        assertFails(NcsException.Invalid.class, "column", query().filter("$.number <")::open);
        assertFails(NcsException.NotFound.class, "nowhere",
                History.builder("nowhere").client(client)::open);
        assertFails(NcsException.Unsupported.class, "log",
                History.builder("log").client(client)::open);
    }

    @Test
    void anInterruptLosesNoEventAndClosingEndsTheIteration() {
        for (long number = 1; number <= 3; number++) send(number);
        History<Entry> history = query().open(Entry.class);
        Iterator<Received<Entry>> events = history.iterator();
        Thread.currentThread().interrupt();
        assertThrows(NcsException.Interrupted.class, events::hasNext);
        assertTrue(Thread.interrupted());
        assertEquals(1, events.next().message().getNumber());
        assertEquals(2, history.iterator().next().message().getNumber());
        history.stream().close();
        assertFalse(events.hasNext());
        assertThrows(NoSuchElementException.class, events::next);
    }

    @Test
    void anAbandonedQueryLetsGoOfItsClientAndAClosedClientIsTold() {
        // More than one answer of the service holds.
        for (int i = 0; i < 8; i++)
            supplier.publish(EventType.opaque("Frame"), ByteString.copyFrom(new byte[1 << 19]));
        supplier.flush();
        WeakReference<Client> own = new WeakReference<>(abandonAQuery());
        collectUntil(() -> own.get() == null);
        History<ByteString> orphan = query().open();
        client.close();
        assertThrows(NcsException.Closed.class, () -> orphan.forEach(each -> {}));
        orphan.close();
    }

    private Client abandonAQuery() {
        Client own = site.client().open();
        query().client(own).onLoss(losses::add).open();
        return own;
    }
}
