package ncservice;

import static ncservice.Support.PATIENCE;
import static ncservice.Support.assertContains;
import static ncservice.Support.entry;
import static ncservice.Support.next;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import logbook.Entry;
import org.junit.jupiter.api.Test;

/** What a consumer is told of its channel's suppliers. */
class SupplierNoticesTest extends OnASite {
    private final BlockingQueue<SupplierNotice> notices = new LinkedBlockingQueue<>();

    private SupplierNotice assertTold(SupplierChange kind) throws InterruptedException {
        SupplierNotice notice = next(notices);
        assertEquals(kind, notice.kind(), notice::toString);
        return notice;
    }

    @Test
    void aNoticeDescribesItsSupplierOrNone() throws Exception {
        Consumer.builder("dome").client(client).onSupplier(notices::add).open().ready();
        SupplierNotice none = assertTold(SupplierChange.PRESENT);
        assertEquals(new SupplierNotice(SupplierChange.PRESENT, "dome", null, null, 0, null, null,
                none.time(), 0, 0, none.message()), none);
        Supplier sensor = Supplier.builder("dome").client(client).name("capteur é").open();
        SupplierNotice joined = assertTold(SupplierChange.JOINED);
        assertEquals(new SupplierNotice(SupplierChange.JOINED, "dome", "capteur é", joined.host(),
                ProcessHandle.current().pid(), joined.id(), null, joined.time(), 1, 0,
                joined.message()), joined);
        assertNotNull(joined.host());
        assertEquals(32, joined.id().length());
        assertContains("capteur é", joined.message());
        assertTrue(Duration.between(joined.time(), Instant.now()).abs().compareTo(PATIENCE) < 0);
        sensor.close();
        assertEquals(joined.id(), assertTold(SupplierChange.CLOSED).id());
    }

    @Test
    void noticesAreInOrderWithEventsAndNameTheirChannel() throws Exception {
        BlockingQueue<String> got = new LinkedBlockingQueue<>();
        Consumer consumer = Consumer.builder("ANT_*").client(client).onSupplier(notice -> {
            if (notice.supplier() != null) got.add(notice.channel() + " " + notice.present());
        }).open();
        consumer.subscribe(Entry.class, (entry, event) -> got.add("event"));
        consumer.ready();
        try (Supplier antenna = Supplier.open(client, "ANT_1")) {
            antenna.publish(entry(1));
        }
        assertEquals(List.of("ANT_1 1", "event", "ANT_1 0"),
                List.of(next(got), next(got), next(got)));
    }

    @Test
    void aSilenceAndItsEndAreTold() throws Exception {
        supplier = Supplier.open(client, "paced");
        Consumer.builder("paced").client(client).onSupplier(notice -> {
            if (notice.type() != null) notices.add(notice);
        }).open().ready();
        send(1);
        SupplierNotice silent = assertTold(SupplierChange.SILENT);
        assertEquals("logbook.Entry", silent.type());
        send(2);
        assertEquals(silent.id(), assertTold(SupplierChange.RESUMED).id());
    }

    @Test
    void aPolledConsumerIsToldInsideReceive() {
        List<Thread> told = new ArrayList<>();
        Consumer consumer = consumer().polled(true)
                .onSupplier(notice -> told.add(Thread.currentThread())).open();
        consumer.subscribe(Entry.class);
        consumer.ready();
        send(1);
        consumer.receiveBatch(Entry.class, 1, PATIENCE).acknowledge();
        assertEquals(List.of(Thread.currentThread()), told);
    }
}
