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
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.protobuf.ByteString;
import com.google.protobuf.DescriptorProtos.FieldDescriptorProto;
import com.google.protobuf.DescriptorProtos.FileDescriptorProto;
import com.google.protobuf.Descriptors.FileDescriptor;
import com.google.protobuf.DynamicMessage;
import fridge.Fridge.TemperatureDataBlockEvent;
import java.io.IOException;
import java.lang.ref.WeakReference;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import java.util.stream.LongStream;
import logbook.Entry;
import org.junit.jupiter.api.Test;

/** Requests, and the responders that answer them. */
class CommandsTest extends OnASite {
    private static final EventType BYTES = EventType.opaque("bytes");
    private static final Duration BRIEF = Duration.ofMillis(300);

    private final BlockingQueue<Event> held = new LinkedBlockingQueue<>();

    private Consumer.Builder responder() {
        return consumer().name("mount").respond(true);
    }

    private Consumer respond(Consumer.Builder options, RequestHandler<Entry> handler) {
        Consumer consumer = options.open();
        consumer.respond(Entry.class, handler);
        consumer.ready();
        return consumer;
    }

    private void holdRequests(int most) {
        respond(responder().explicitAck(true).prefetch(most), (entry, event) -> {
            held.add(event);
            return null;
        });
    }

    private Reply ask(long number) {
        return supplier.request(entry(number), PATIENCE);
    }

    private static void assertEnds(Class<? extends NcsException> kind, String part,
            CompletableFuture<?> future) {
        Throwable cause = assertThrows(ExecutionException.class, future::get).getCause();
        assertContains(part, assertInstanceOf(kind, cause).getMessage());
    }

    @Test
    void whatTheHandlerReturnsIsTheReply() {
        respond(responder(), (entry, event) -> entry.getNumber() == 0 ? null
                : entry.toBuilder().setText(event.name()).build());
        assertEquals(7, supplier.request(entry(7), Entry.class, PATIENCE).getNumber());
        Reply reply =
                supplier.request(entry(1), PublishOptions.builder().name("é").build(), PATIENCE);
        assertEquals("mount", reply.responder());
        assertEquals("é", reply.parse(Entry.class).getText());
        assertContains("\"text\":\"é\"", reply.bodyJson());
        assertFalse(reply.isEmpty());
        assertEquals(8, supplier.request(entry(8), Entry.class).getNumber());
        assertEquals(9, supplier.requestAsync(entry(9), Entry.class).join().getNumber());
        assertTrue(ask(0).isEmpty());
        assertEquals(Entry.getDefaultInstance(), supplier.request(entry(0), Entry.class, PATIENCE));
    }

    @Test
    void bytesGoBothWaysUpToTheLimit() {
        Consumer consumer = responder().open();
        consumer.subscribeAll((bytes, event) -> event.reply(BYTES, bytes.concat(bytes)));
        consumer.ready();
        assertEquals("abab", supplier.request(BYTES, ByteString.copyFromUtf8("ab"), PATIENCE)
                .body().toStringUtf8());
        assertEquals(BYTES.name(),
                supplier.requestAsync(BYTES, ByteString.EMPTY, PATIENCE).join().type().name());
        assertFails(NcsException.RequestFailed.class, "past the limit",
                () -> supplier.request(BYTES, ByteString.copyFrom(new byte[5 << 20]), PATIENCE));
    }

    @Test
    void anExceptionIsAnErrorAndNeverARetry() {
        List<Long> begun = new CopyOnWriteArrayList<>();
        Consumer consumer = respond(responder(), (entry, event) -> {
            begun.add(entry.getNumber());
            return switch ((int) entry.getNumber()) {
                case 1 -> throw new IOException("jammed");
                case 2 -> throw new Retry("busy");
                case 3 -> throw new Reject("too far");
                default -> entry;
            };
        });
        assertFails(NcsException.RequestFailed.class, "IOException: jammed", () -> ask(1));
        assertFails(NcsException.RequestFailed.class, "busy", () -> ask(2));
        assertEnds(NcsException.RequestFailed.class, "too far",
                supplier.requestAsync(entry(3), PATIENCE));
        assertFails(NcsException.RequestFailed.class, "the body is no", () -> supplier.request(
                EventType.of(Entry.class), ByteString.copyFrom(new byte[] {0x12, 0x7f}), PATIENCE));
        ask(4);
        assertEquals(List.of(1L, 2L, 3L, 4L), begun);
        assertEquals(1, consumer.stats().handlerErrors());
    }

    @Test
    void theCallerLearnsWhetherItMayHaveBeenBegun() throws Exception {
        assertFails(NcsException.NotBegun.class, "responder", () -> ask(1));
        assertEnds(NcsException.NotBegun.class, "responder",
                supplier.requestAsync(entry(1), Entry.class, PATIENCE));
        holdRequests(1);
        CompletableFuture<Reply> first = supplier.requestAsync(entry(2), PATIENCE);
        Event begun = next(held);
        assertFails(NcsException.NotBegun.class, "", () -> supplier.request(entry(3), BRIEF));
        site.killService();
        assertEnds(NcsException.MaybeBegun.class, "may have been begun", first);
        begun.reply(BLOCK);
        site.startService();
    }

    @Test
    void aReplyThatWouldBeMisreadIsNoRefusalOfTheRequest() throws Exception {
        FileDescriptorProto.Builder file =
                FileDescriptorProto.newBuilder().setName("other.proto").setPackage("logbook");
        file.addMessageTypeBuilder().setName("Entry").addFieldBuilder().setName("number")
                .setNumber(1).setType(FieldDescriptorProto.Type.TYPE_STRING);
        DynamicMessage changed = DynamicMessage.getDefaultInstance(FileDescriptor
                .buildFrom(file.build(), new FileDescriptor[0]).getMessageTypes().get(0));
        respond(responder(), (entry, event) -> entry.getNumber() == 1 ? BLOCK : changed);
        assertFails(NcsException.MaybeBegun.class, "not a logbook.Entry",
                () -> supplier.request(entry(1), Entry.class, PATIENCE));
        assertEnds(NcsException.MaybeBegun.class, "number",
                supplier.requestAsync(entry(2), Entry.class, PATIENCE));
        assertFails(NcsException.Conflict.class, "number", () -> ask(2).parse(Entry.class));
    }

    @Test
    void anInterruptSaysWhetherTheRequestLeft() throws Exception {
        Thread caller = Thread.currentThread();
        respond(responder().explicitAck(true), (entry, event) -> {
            held.add(event);
            caller.interrupt();
            return null;
        });
        caller.interrupt();
        assertFails(NcsException.Interrupted.class, "interrupted", () -> ask(1));
        assertTrue(Thread.interrupted());
        assertEquals(0, supplier.stats().published());
        assertFails(NcsException.MaybeBegun.class, "interrupted", () -> ask(2));
        assertTrue(Thread.interrupted());
    }

    @Test
    void futuresShareOneThreadAndEndInAnyOrder() throws Exception {
        holdRequests(256);
        Set<Thread> threads = ConcurrentHashMap.newKeySet();
        List<CompletableFuture<Entry>> futures = LongStream.range(0, 256).mapToObj(number ->
                supplier.requestAsync(entry(number), Entry.class, PATIENCE)
                        .whenComplete((reply, failure) -> threads.add(Thread.currentThread())))
                .toList();
        assertEnds(NcsException.Limit.class, "256", supplier.requestAsync(entry(0), PATIENCE));
        Event[] events = new Event[256];
        for (int i = 0; i < 256; i++) events[i] = next(held);
        for (int i = 255; i >= 0; i--) events[i].reply(entry(-i));
        for (int i = 0; i < 256; i++) assertEquals(entry(-i), futures.get(i).get());
        assertEquals(1, threads.size());
    }

    @Test
    void aFutureOutlivesItsSupplierButNotItsClose() throws Exception {
        holdRequests(2);
        WeakReference<Supplier> dropped = new WeakReference<>(supplier);
        CompletableFuture<Reply> kept = supplier.requestAsync(entry(1), PATIENCE);
        supplier = Supplier.open(client, "log");
        Event first = next(held);
        System.gc();
        assertFalse(dropped.refersTo(null));
        first.acknowledge();
        assertTrue(kept.get().isEmpty());
        collectUntil(() -> dropped.refersTo(null));

        CompletableFuture<Reply> cut = supplier.requestAsync(entry(2), PATIENCE);
        Event second = next(held);
        supplier.close();
        assertTrue(cut.isDone());
        assertEnds(NcsException.MaybeBegun.class, "may have been begun", cut);
        second.acknowledge();
    }

    @Test
    void aBatchHasOneRequestAndWaitsForNoMore() {
        Consumer handled = responder().prefetch(4).open();
        handled.subscribeBatch(Entry.class, SubscribeOptions.batch(9, Client.FOREVER),
                batch -> batch.get(0).event().reply(entry(batch.size())));
        handled.ready();
        assertEquals(entry(1), ask(7).parse(Entry.class));
        handled.close();

        Consumer polled = responder().prefetch(4).polled(true).open();
        polled.subscribe(Entry.class);
        polled.ready();
        CompletableFuture<Entry> answered = supplier.requestAsync(entry(1), Entry.class, PATIENCE);
        CompletableFuture<Entry> dropped = supplier.requestAsync(entry(2), Entry.class, PATIENCE);
        polled.receiveBatch(Entry.class, 9, Client.FOREVER).get(0).event().reply(entry(8));
        polled.receiveBatch(Entry.class, 9, Client.FOREVER).close();
        assertEquals(entry(8), answered.join());
        assertEnds(NcsException.RequestFailed.class, "dropped", dropped);
    }

    /** Stands in for a body that is slow to parse, between libncs's check and the program. */
    private void stallReading(Consumer consumer, Subscription<Entry> like, Semaphore go) {
        Subscription<Entry> stalled = new Subscription<>(event -> {
            held.add(event);
            go.acquireUninterruptibly();
            return like.reader().read(event);
        }, like.handlers(), null);
        consumer.add(Entry.class, SubscribeOptions.DEFAULT, stalled);
        consumer.ready();
    }

    /** Gives the number of the request that follows one whose timeout passed as it was read. */
    private long askTooLateAndAgain(Semaphore go) throws InterruptedException {
        while (held.poll() == null) assertFails(NcsException.class, "begun",
                () -> supplier.request(entry(1), BRIEF));
        go.release(1000);
        long number = ask(2).parse(Entry.class).getNumber();
        held.clear();
        go.drainPermits();
        return number;
    }

    @Test
    void noRequestIsBegunAfterItsTimeout() throws Exception {
        Subscription.Reader<Entry> reader = Subscription.readerOf(Entry.class);
        Semaphore go = new Semaphore(0);
        for (boolean explicit : new boolean[] {false, true}) {
            try (Consumer consumer = responder().explicitAck(explicit).open()) {
                long[] begun = {0};
                Handler<Entry> count = (entry, event) -> event.reply(entry(++begun[0]));
                stallReading(consumer, Subscription.single(reader, List.of(count)), go);
                assertEquals(1, askTooLateAndAgain(go));
            }
        }
        Consumer polled = responder().polled(true).open();
        stallReading(polled, Subscription.polled(reader), go);
        new Thread(() -> {
            Received<Entry> first = polled.receiveBatch(Entry.class, 1, PATIENCE).get(0);
            first.event().reply(first.message());
        }).start();
        assertEquals(2, askTooLateAndAgain(go));
    }

    @Test
    void anOrdinaryConsumerSeesRequestsAndCannotAnswer() throws Exception {
        Consumer archiver = consumer().open();
        archiver.subscribe(Entry.class, (entry, event) -> held.add(event));
        archiver.ready();
        assertFails(NcsException.NotBegun.class, "", () -> ask(1));
        send(2);
        Event request = next(held);
        assertTrue(request.isRequest());
        assertFalse(next(held).isRequest());
        assertFails(NcsException.Invalid.class, "respond", () -> request.reply(BLOCK));
        assertFails(NcsException.Invalid.class, "respond",
                () -> archiver.respond(TemperatureDataBlockEvent.class, (block, event) -> block));
    }

    @Test
    void aHandlerMayReplyAndThenClose() {
        Consumer consumer = responder().open();
        consumer.subscribe(Entry.class, (entry, event) -> {
            event.reply(entry);
            consumer.close();
        });
        consumer.ready();
        assertEquals(entry(5), ask(5).parse(Entry.class));
    }

    @Test
    void aTimeoutMustBeFiniteAndAboveZero() {
        for (Duration timeout : List.of(Duration.ZERO, Client.FOREVER))
            assertFails(NcsException.Invalid.class, "timeout",
                    () -> supplier.request(entry(1), timeout));
    }
}
