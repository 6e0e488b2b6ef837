package ncservice;

import static ncservice.Support.PATIENCE;
import static ncservice.Support.assertFails;
import static ncservice.Support.collectUntil;
import static ncservice.Support.next;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.protobuf.ByteString;
import com.sun.management.ThreadMXBean;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.nio.IntBuffer;
import java.nio.ReadOnlyBufferException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Large bodies: borrowed buffers, views, and the copies that are not made. */
class BuffersTest extends OnASite {
    private static final int SIZE = 2 << 20;
    private static final EventType FRAME = EventType.opaque("camera.frame");
    private static final boolean SHARES = !"tcp".equals(System.getenv("NCS_TEST_TRANSPORT"));

    private static ByteBuffer draw(ByteBuffer frame, int number) {
        for (int at = 0; at + 4 <= frame.limit(); at += 4) frame.putInt(at, number + at);
        return frame;
    }

    private static ByteBuffer picture(int number) {
        return draw(ByteBuffer.allocate(SIZE), number);
    }

    private ByteBuffer expose(int number) {
        ByteBuffer frame = draw(supplier.borrow(SIZE), number);
        supplier.publishBuffer(FRAME, frame, PublishOptions.builder().name("dark").build());
        return frame;
    }

    private Consumer viewer() {
        Consumer consumer = consumer().polled(true).open();
        consumer.subscribeView("camera.*");
        consumer.ready();
        return consumer;
    }

    private static <M> M receive(Consumer consumer, Class<M> type) {
        try (Batch<M> batch = consumer.receiveBatch(type, 1, PATIENCE)) {
            batch.acknowledge();
            return batch.get(0).message();
        }
    }

    /** The inode of the shared memory in which the buffer lies, or null. */
    private static String sharedFile(ByteBuffer buffer) {
        long address = Buffers.addressOf(buffer);
        try {
            for (String line : Files.readAllLines(Path.of("/proc/self/maps"))) {
                String[] fields = line.replaceFirst("-", " ").split(" +");
                if (line.contains("memfd:ncs-frame") && Long.parseLong(fields[0], 16) <= address
                        && address < Long.parseLong(fields[1], 16)) return fields[5];
            }
            return null;
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    /** How many frames this thread allocates on the heap for it. */
    private static long copiesFor(Runnable work) {
        ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
        long before = threads.getCurrentThreadAllocatedBytes();
        work.run();
        return (threads.getCurrentThreadAllocatedBytes() - before) / SIZE;
    }

    @Test
    void everyKindOfConsumerViewsTheSuppliersOwnMemory() throws InterruptedException {
        BlockingQueue<Received<ByteBuffer>> got = new LinkedBlockingQueue<>();
        List<Consumer> consumers = new ArrayList<>();
        for (boolean explicit : new boolean[] {false, true}) {
            Consumer single = consumer().explicitAck(explicit).open();
            single.subscribeView("*", (view, event) -> got.add(new Received<>(view, event)));
            Consumer batched = consumer().explicitAck(explicit).open();
            batched.subscribeViewBatch("*", SubscribeOptions.DEFAULT, got::addAll);
            consumers.addAll(List.of(single, batched));
        }
        consumers.forEach(Consumer::ready);
        Consumer polled = viewer();
        ByteBuffer frame = expose(1);
        got.addAll(polled.receiveBatch(ByteBuffer.class, 1, PATIENCE));
        for (int i = 0; i <= consumers.size(); i++) {
            Received<ByteBuffer> each = next(got);
            ByteBuffer view = each.message();
            assertEquals(picture(1), view);
            assertThrows(ReadOnlyBufferException.class, () -> view.put((byte) 0));
            if (SHARES) {
                assertNotNull(sharedFile(view));
                assertEquals(sharedFile(frame), sharedFile(view));
            }
            assertEquals(1, view.getInt());
            assertEquals("dark", each.event().name());
            assertEquals(ByteString.copyFrom(picture(1)), each.event().body());
        }
    }

    @Test
    void everyFormAndSizeOfBodyArrivesWhole() {
        Consumer consumer = viewer();
        for (int size : new int[] {0, 8, 4096, 100_000, 9 << 20}) {
            ByteBuffer heap = draw(ByteBuffer.allocate(size + 4), size).position(4);
            ByteBuffer direct = draw(ByteBuffer.allocateDirect(size + 4), size).position(4);
            ByteString string = ByteString.copyFrom(heap.duplicate());
            supplier.publish(FRAME, heap);
            supplier.publish(FRAME, direct.asReadOnlyBuffer());
            supplier.publish(FRAME, string);
            supplier.publish(FRAME, string.toByteArray());
            supplier.publishBuffer(FRAME, supplier.borrow(size).put(direct));
            assertEquals(size, heap.remaining());
            for (int i = 0; i < 5; i++) assertEquals(heap, receive(consumer, ByteBuffer.class));
        }
    }

    @Test
    void noSpareCopyIsMadeOnTheHeap() {
        Consumer views = viewer();
        Consumer bytes = consumer().polled(true).open();
        bytes.subscribe("*");
        bytes.ready();
        ByteBuffer body = picture(1);
        // The first round also loads classes.
        for (boolean counts : new boolean[] {false, true}) {
            List<Long> copies = List.of(copiesFor(() -> supplier.publish(FRAME, body.array())),
                    copiesFor(() -> receive(views, ByteBuffer.class)),
                    copiesFor(() -> receive(bytes, ByteString.class)));
            if (counts) assertEquals(List.of(0L, 0L, 1L), copies);
        }
    }

    @Test
    void slicesAndDuplicatesOutlastLaterFramesAndClosing() {
        Consumer consumer = viewer();
        List<Function<ByteBuffer, IntBuffer>> ways = List.of(
                whole -> whole.slice(0, SIZE).slice().asIntBuffer(),
                whole -> whole.duplicate().asReadOnlyBuffer().asIntBuffer(),
                whole -> whole.asIntBuffer().slice());
        List<IntBuffer> kept = new ArrayList<>();
        for (Function<ByteBuffer, IntBuffer> way : ways) {
            kept.add(way.apply(expose(kept.size())));
            receive(consumer, ByteBuffer.class);
            expose(kept.size());
            kept.add(way.apply(receive(consumer, ByteBuffer.class)));
        }
        for (int number = 100; number < 140; number++) {
            System.gc();
            expose(number);
            assertEquals(picture(number), receive(consumer, ByteBuffer.class));
        }
        client.close();
        System.gc();
        for (int i = 0; i < kept.size(); i++) assertEquals(picture(i).asIntBuffer(), kept.get(i));
    }

    @Test
    void memoryIsReusedOnceItsViewsAreCollected() {
        Consumer consumer = viewer();
        String first = sharedFile(expose(1));
        assertNotNull(first);
        receive(consumer, ByteBuffer.class);
        // The memory that was lent last is lent first, so each look takes two buffers.
        collectUntil(() -> Stream.of(supplier.borrow(SIZE), supplier.borrow(SIZE))
                .anyMatch(frame -> first.equals(sharedFile(frame))));
    }

    @Test
    void droppedViewsAreCollectedThoughTheHeapIsNotFull() {
        Consumer consumer = viewer();
        Set<Long> places = new HashSet<>();
        for (int i = 0; i < 40; i++) {
            ByteBuffer frame = supplier.borrow(32 << 20).putInt(i);
            places.add(Buffers.addressOf(frame));
            supplier.publishBuffer(FRAME, frame);
            assertEquals(i, receive(consumer, ByteBuffer.class).getInt());
        }
        assertTrue(places.size() < 20, () -> "40 frames lay in " + places.size() + " places");
    }

    @Test
    void misuseIsRefusedWithItsCause() {
        Class<NcsException.Invalid> invalid = NcsException.Invalid.class;
        Supplier other = Supplier.open(client, "log");
        ByteBuffer frame = supplier.borrow(SIZE);
        assertFails(invalid, "has been published", () -> supplier.publishBuffer(FRAME, expose(1)));
        assertFails(invalid, "not borrowed from this", () -> other.publishBuffer(FRAME, frame));
        for (ByteBuffer wrong : List.of(picture(1), ByteBuffer.allocateDirect(SIZE),
                frame.slice(0, 8), frame.duplicate().limit(8)))
            assertFails(invalid, "not borrowed", () -> supplier.publishBuffer(FRAME, wrong));
        assertFails(invalid, "negative", () -> supplier.borrow(-1));
        assertEquals(64 << 20, supplier.maxEventSize());
        int past = supplier.maxEventSize() + 1;
        assertFails(NcsException.TooLarge.class, "limit of 64 MiB", () -> supplier.borrow(past));
        assertFails(NcsException.TooLarge.class, "limit of 64 MiB",
                () -> supplier.publish(FRAME, new byte[past]));
        assertEquals(2, supplier.publishBuffer(FRAME, frame));
        supplier.close();
        assertThrows(NcsException.Closed.class, () -> supplier.borrow(SIZE));
    }
}
