package ncservice;

import static ncservice.Support.BLOCK;
import static ncservice.Support.assertContains;
import static ncservice.Support.assertFails;
import static ncservice.Support.entry;
import static ncservice.Support.next;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.protobuf.ByteString;
import com.google.protobuf.DescriptorProtos.FieldDescriptorProto;
import com.google.protobuf.DescriptorProtos.FileDescriptorProto;
import com.google.protobuf.Descriptors.FileDescriptor;
import com.google.protobuf.DynamicMessage;
import com.google.protobuf.Message;
import com.google.protobuf.Timestamp;
import fridge.Fridge;
import fridge.Fridge.TemperatureDataBlockEvent;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import logbook.Entry;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

/** What is published arrives whole, and bad input is refused. */
class EventsTest extends OnASite {
    private static final String TEXT = "größe 銀河 🔭";

    @Test
    void anEventArrivesWithAllItsPartsAndMayBeKept() throws Exception {
        Entry sent = Entry.newBuilder().setNumber(Long.MIN_VALUE).setText(TEXT).setBlock(BLOCK)
                .setWritten(Timestamp.newBuilder().setSeconds(5)).build();
        BlockingQueue<Object> got = new LinkedBlockingQueue<>();
        Instant before = Instant.now();
        try (Consumer consumer = consumer().open();
                Supplier named = Supplier.builder("log").client(client).name(TEXT).open()) {
            consumer.subscribe(Entry.class, (entry, event) -> got.addAll(List.of(entry, event)));
            consumer.ready();
            assertEquals(1, named.publish(sent, PublishOptions.builder().domain("LAB").name(TEXT)
                    .priority(-3).timeout(Duration.ofHours(1)).header("é", TEXT)
                    .data("z", true).data("y", Long.MAX_VALUE).data("x", 0.1).data("w", "")
                    .data("v", false).build()));
            named.flush();
            consumer.drain();
        }
        assertEquals(sent, next(got));
        Event event = (Event) next(got);
        assertEquals(List.of("log", "LAB", "logbook.Entry", TEXT, TEXT, 1L, false),
                List.of(event.channel(), event.domain(), event.type().name(), event.name(),
                        event.supplier(), event.count(), event.redelivered()));
        assertEquals(32, event.supplierId().length());
        assertEquals(Map.of("Priority", -3L, "Timeout", 3_600_000_000_000L, "é", TEXT),
                event.header());
        assertEquals(List.of("z", "y", "x", "w", "v"), List.copyOf(event.data().keySet()));
        assertEquals(List.of(true, Long.MAX_VALUE, 0.1, "", false),
                List.copyOf(event.data().values()));
        assertFalse(event.time().isBefore(before) || event.time().isAfter(Instant.now()));
        assertEquals(sent.toByteString(), event.body());
        assertContains(TEXT, event.bodyJson());
    }

    @Test
    void bodiesOfEverySizeAndTypeKeepTheirOrder() {
        List<Message> sent = new ArrayList<>(List.of(Entry.getDefaultInstance(), BLOCK));
        for (int size : new int[] {4092, 4093, 4094, 70_000, 1_000_000})
            sent.add(Entry.Remark.newBuilder().setText("x".repeat(size)).build());
        for (int i = 0; i < 3000; i++) sent.add(i % 1500 == 7 ? BLOCK : entry(i));
        List<Message> got = new ArrayList<>();
        Consumer consumer = consumer().open();
        for (Class<? extends Message> type :
                List.of(Entry.class, Entry.Remark.class, TemperatureDataBlockEvent.class))
            consumer.subscribe(type, (message, event) -> got.add(message));
        consumer.ready();
        sent.forEach(supplier::publish);
        supplier.publishAll(sent);
        supplier.publishAll(List.of());
        supplier.flush();
        consumer.drain();
        assertEquals(Stream.concat(sent.stream(), sent.stream()).toList(), got);
        assertEquals(new Supplier.Stats(got.size(), got.size(), 0, 0, 0), supplier.stats());
    }

    @Test
    void threadsThatShareASupplierGetEachNumberOnce() throws Exception {
        Set<Long> numbers = ConcurrentHashMap.newKeySet();
        List<Thread> threads = Stream.generate(() -> new Thread(() -> {
            for (int i = 0; i < 2000; i++) numbers.add(supplier.publish(BLOCK));
        })).limit(4).toList();
        threads.forEach(Thread::start);
        for (Thread thread : threads) thread.join();
        assertEquals(LongStream.rangeClosed(1, 8000).boxed().toList(),
                numbers.stream().sorted().toList());
    }

    @Test
    void publishAllTellsHowFarItCame() {
        Entry huge = Entry.newBuilder().setText("x".repeat(supplier.maxEventSize())).build();
        NcsException failure = assertFails(NcsException.TooLarge.class, "past the limit",
                () -> supplier.publishAll(List.of(entry(1), BLOCK, entry(2), huge, entry(3))));
        assertEquals(Status.TOO_LARGE, failure.status());
        assertEquals(3, failure.published());
        assertEquals(3, supplier.stats().published());
    }

    @Test
    void toolsNeedNoGeneratedCode() throws Exception {
        BlockingQueue<String> got = new LinkedBlockingQueue<>();
        Consumer consumer = consumer().open();
        consumer.subscribeAll((body, event) -> got.add(event.type() + " " + body.toStringUtf8()));
        consumer.subscribe("fridge.*", (body, event) -> got.add(event.bodyJson()));
        consumer.ready();
        supplier.publish(DynamicMessage.newBuilder(BLOCK).build());
        assertContains("3.5", next(got));
        EventType type = client.types("log").get(0);
        assertContains("float absolute_diff = 1", type.toProto());
        assertEquals(ByteString.EMPTY, type.bodyFromJson("{}"));
        supplier.publish(type, type.bodyFromJson("{\"status\": \"ATREF\"}"));
        assertContains("ATREF", next(got));
        assertFails(NcsException.Invalid.class, "nope", () -> type.bodyFromJson("{\"nope\": 1}"));
        EventType opaque = EventType.opaque("raw.Line");
        assertTrue(type.hasSchema() && !opaque.hasSchema());
        supplier.publish(opaque, ByteString.copyFromUtf8(TEXT));
        assertEquals("raw.Line " + TEXT, next(got));
    }

    @Test
    void aClashingSchemaIsRefusedNamingTheField() throws Exception {
        FileDescriptorProto.Builder file = Fridge.getDescriptor().toProto().toBuilder();
        file.getMessageTypeBuilder(0).getFieldBuilder(0)
                .setType(FieldDescriptorProto.Type.TYPE_STRING);
        FileDescriptor changed = FileDescriptor.buildFrom(file.build(), new FileDescriptor[0]);
        Message clashing = DynamicMessage.getDefaultInstance(changed.getMessageTypes().get(0));
        Consumer consumer = consumer().open();
        consumer.subscribe(TemperatureDataBlockEvent.class, (block, event) -> {});
        assertFails(NcsException.Conflict.class, "absolute_diff", () -> supplier.publish(clashing));
    }

    @Test
    void aBodyThatDoesNotParseIsALoss() {
        List<Loss> losses = new CopyOnWriteArrayList<>();
        Consumer consumer = consumer().onLoss(losses::add).open();
        List<Long> got = collect(consumer);
        supplier.publish(entry(1));
        supplier.publish(EventType.of(Entry.class), ByteString.fromHex("1201ff"));
        send(2);
        consumer.drain();
        assertEquals(List.of(1L, 2L), got);
        assertEquals(1, losses.size());
        assertEquals(new Loss(Loss.Reason.UNREADABLE, 1, "log", losses.get(0).message()),
                losses.get(0));
        assertContains("UTF-8", losses.get(0).message());
    }

    @Test
    void timesSteerDelivery() throws Exception {
        BlockingQueue<Event> got = new LinkedBlockingQueue<>();
        Consumer consumer = Consumer.open(client, "timed");
        consumer.subscribeAll((body, event) -> got.add(event));
        consumer.ready();
        PublishOptions options = PublishOptions.builder().startTime(Instant.ofEpochSecond(1, 2))
                .stopTime(Instant.ofEpochSecond(9_000_000_000L)).build();
        Supplier.open(client, "timed").publishAll(List.of(BLOCK), options);
        assertEquals(Map.of("StartTime", 1_000_000_002L, "StopTime", 9_000_000_000_000_000_000L),
                next(got).header());
        assertEquals(Status.UNSUPPORTED, assertFails(NcsException.Unsupported.class, "StartTime",
                () -> supplier.publish(BLOCK, options)).status());
    }

    @Test
    void nothingIsCutShort() {
        Class<NcsException.Invalid> invalid = NcsException.Invalid.class;
        assertFails(invalid, "channel has a NUL at index 3", () -> Supplier.open(client, "log\0x"));
        assertFails(invalid, "half a surrogate", () -> consumer().name("\ud83d"));
        assertFails(invalid, "value of key has a NUL", () ->
                supplier.publish(BLOCK, PublishOptions.builder().data("key", "a\0b").build()));
        assertFails(invalid, "Priority", () ->
                supplier.publish(BLOCK, PublishOptions.builder().priority(65536).build()));
        assertFails(invalid, "24 days", () -> supplier.flush(Duration.ofMillis(1L << 32)));
        assertFails(invalid, "24 days", () -> supplier.flush(Duration.ofMillis(-1)));
        assertFails(invalid, "may not be zero", () -> Client.builder().idle(Duration.ZERO));
        assertFails(invalid, "2261", () -> consumer().from(Instant.MAX));
        assertFails(invalid, "at least 1", () -> consumer().maxEvents(-1));
        assertFails(invalid, "é", () -> Supplier.open(client, "é"));
        assertFails(invalid, "protoc", () -> EventType.of(Message.class));
        assertThrows(NullPointerException.class, () -> supplier.publish(BLOCK, null));
        assertEquals(1, Units.timeout(Duration.ofNanos(1)));
        assertEquals(0, supplier.stats().published());
    }

    @Test
    void aRealtimeSupplierPublishesWhatWasDeclared() {
        Consumer consumer = consumer().open();
        List<Long> got = collect(consumer);
        try (RealtimeSupplier realtime =
                RealtimeSupplier.builder("log").client(client).maxEventSize(16).open()) {
            assertFails(NcsException.NotFound.class, "not declared", () -> realtime.publish(BLOCK));
            realtime.declare(Entry.class);
            realtime.declare(Entry.class, "LAB");
            assertEquals(1, realtime.publish(entry(5)));
            assertEquals(2,
                    realtime.publish(entry(6), PublishOptions.builder().domain("LAB").build()));
            assertFails(NcsException.class, "max_event_size of 16",
                    () -> realtime.publish(Entry.newBuilder().setText("x".repeat(20)).build()));
            realtime.flush();
            assertEquals(new RealtimeSupplier.Stats(2, 2, 0, 0, 0, 0, 0, 0), realtime.stats());
            realtime.finish();
            assertThrows(NcsException.Closed.class, () -> realtime.publish(entry(7)));
        }
        consumer.drain();
        assertEquals(List.of(5L, 6L), got);
    }

    @Test
    void aFullRingRejectsOrDrops() {
        for (Overflow overflow : Overflow.values()) {
            RealtimeSupplier realtime = RealtimeSupplier.builder("log").client(client).capacity(2)
                    .sendInterval(Duration.ofHours(1)).overflow(overflow).open();
            realtime.declare(Entry.class);
            Executable fill = () -> {
                while (realtime.stats().dropped() == 0) realtime.publish(entry(1));
            };
            if (overflow == Overflow.REJECT_NEW) {
                assertThrows(NcsException.Full.class, fill);
                assertEquals(1, realtime.stats().rejected());
            } else {
                assertDoesNotThrow(fill);
                assertFails(NcsException.Full.class, "refused", realtime::flush);
            }
            realtime.close();
            assertEquals(0, realtime.queueLength());
        }
    }
}
