package ncservice;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static ncservice.Support.assertContains;
import static ncservice.Support.entry;
import static ncservice.Support.next;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.stream.LongStream;
import logbook.Entry;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** Loading, closing, collection and exit, each in a JVM of its own. */
class LifeTest extends OnASite {
    private Program child;

    private void run(String scenario, String naming, String... flags) throws IOException {
        List<String> command = new ArrayList<>(List.of(
                Path.of(System.getProperty("java.home"), "bin/java").toString(),
                "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
                "-cp", System.getProperty("java.class.path")));
        command.addAll(List.of(flags));
        command.addAll(List.of(Child.class.getName(), scenario));
        child = new Program(folder, naming, command);
    }

    private void run(String scenario) throws IOException {
        run(scenario, site.naming);
    }

    private void assertExits(int status) {
        assertEquals(status, child.awaitExit(), child::output);
    }

    @AfterEach
    void endChild() {
        child.close();
    }

    @Test
    void exitWaitsForBufferedEvents() throws IOException {
        Consumer consumer = consumer().open();
        List<Long> got = collect(consumer);
        run("endInOutage");
        child.await("open");
        site.killService();
        child.await("buffered");
        site.startService();
        assertExits(0);
        consumer.drain();
        assertEquals(List.of(1L, 2L, 3L), got);
    }

    @Test
    void sigtermWaitsForBufferedEvents() throws IOException {
        Consumer consumer = consumer().open();
        List<Long> got = collect(consumer);
        run("pauseInOutage");
        child.await("open");
        site.killService();
        child.await("paused");
        // Process.destroy would also close the child's input, and so end its pause.
        child.process.toHandle().destroy();
        site.startService();
        assertExits(143);
        consumer.drain();
        assertEquals(List.of(1L, 2L, 3L), got);
    }

    private void assertGivesUp(String scenario, String occasion) throws IOException {
        run(scenario);
        child.await("open");
        site.killService();
        assertExits(0);
        assertContains("the supplier on channel \"log\" " + occasion, child.output());
        assertContains("3 of 3 events were not accepted", child.output());
    }

    @Test
    void whatStaysUnsentAtExitIsLogged() throws IOException {
        assertGivesUp("giveUpAtExit", "at exit");
    }

    @Test
    void whatStaysUnsentAtCollectionIsLogged() throws IOException {
        assertGivesUp("giveUpWhenCollected", "when it was collected");
    }

    @Test
    void aHandlerMayExitAndItsJobComesAgain() throws Exception {
        Consumer consumer = consumer().open();
        List<Long> got = collect(consumer);
        run("exitFromHandler");
        child.await("ready");
        Supplier.open(client, "jobs").publish(entry(9));
        assertExits(7);
        consumer.drain();
        assertEquals(LongStream.rangeClosed(1, 1000).boxed().toList(), got);
        BlockingQueue<Event> jobs = new LinkedBlockingQueue<>();
        Consumer worker = Consumer.builder("jobs").client(client).group("crew").open();
        worker.subscribe(Entry.class, (entry, event) -> jobs.add(event));
        worker.ready();
        assertTrue(next(jobs).redelivered());
    }

    @Test
    void aListenerMayExit() throws IOException {
        run("exitFromListener");
        assertExits(7);
    }

    @Test
    void aHandlerMayCloseEverything() throws IOException {
        run("closeFromHandlers");
        assertExits(0);
        assertContains("closed at 1", child.output());
        assertFalse(child.output().contains("closed at 2"));
    }

    @Test
    void aBatchHandlerThatExitsLeavesItsUnsettledEventsOwed() throws IOException {
        replay(durable());
        send(1, 2, 3);
        run("exitFromBatchHandler");
        assertExits(7);
        assertEquals(List.of(2L, 3L), replay(durable()));
    }

    @Test
    void closingAndExitMayRaceWithTraffic() throws IOException {
        run("race");
        assertExits(0);
    }

    @Test
    void whatIsAbandonedIsClosedButAReadyConsumerGoesOn() throws IOException {
        Consumer consumer = consumer().open();
        List<Long> got = collect(consumer);
        supplier.close();
        run("abandon");
        child.await("paused");
        String info = client.info("log");
        assertFalse(info.contains("\"idle\"") || info.contains("\"Child\""), info);
        supplier = Supplier.open(client, "log");
        send(2);
        child.await("got 2");
        consumer.drain();
        assertEquals(List.of(1L, 2L), got);
        child.proceed();
        assertExits(0);
    }

    @Test
    void aProgramsOwnHookMayPublish() throws Exception {
        BlockingQueue<Event> got = new LinkedBlockingQueue<>();
        Consumer consumer = consumer().open();
        consumer.subscribeAll((body, event) -> got.add(event));
        consumer.ready();
        run("useFromOwnHook");
        assertExits(0);
        assertEquals("Child", next(got).supplier());
    }

    @Test
    void aProgramsOwnHookDoesNotWaitForAHandlerThatExits() throws IOException {
        run("closeFromOwnHook");
        assertExits(7);
    }

    @Test
    void theSharedClientIsTriedAgainAfterAFailure() throws IOException {
        Path tree = folder.resolve("later");
        run("openTwice", "local:" + tree);
        child.await("paused");
        assertContains(tree.toString(), child.output());
        Files.createDirectory(tree);
        child.proceed();
        assertExits(0);
        assertTrue(child.output().endsWith("paused\n"), child::output);
    }

    @Test
    void aMissingSystemLibraryIsNamedEachTime() throws IOException {
        String library = Files.readString(Site.BUILD.resolve("lib/libncs.so"), ISO_8859_1);
        Path lacking = Files.writeString(folder.resolve("lacking.so"),
                library.replace("libzmq.so", "libabs.so"), ISO_8859_1);
        run("openTwice", site.naming, "-Dncservice.library=" + lacking);
        child.proceed();
        assertExits(0);
        assertContains("0 SYSTEM cannot load libncs: libabs.so", child.output());
        assertContains("1 SYSTEM cannot load libncs: libabs.so", child.output());
        assertContains("apt-get install libzmq5", child.output());
    }
}
