package ncservice;

import static ncservice.Support.BLOCK;
import static ncservice.Support.collectUntil;
import static ncservice.Support.entry;
import static ncservice.Support.until;
import static org.junit.jupiter.api.Assertions.assertThrows;

import fridge.Fridge.TemperatureDataBlockEvent;
import java.io.IOException;
import java.lang.ref.Reference;
import java.lang.ref.WeakReference;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import logbook.Entry;

/** The programs that LifeTest runs in JVMs of their own. Their waits have no timeout. */
final class Child {
    private static Client client;

    private Child() {}

    private static void pause() throws IOException {
        System.out.println("paused");
        System.in.read();
    }

    /** Leaves three events in a supplier's buffer, once the test has killed the service. */
    private static void publishInOutage(Supplier.Builder options) throws Exception {
        BlockingQueue<State> states = new LinkedBlockingQueue<>();
        Supplier supplier = options.onState((state, channel, reason) -> states.add(state)).open();
        System.out.println("open");
        states.take();
        supplier.publishAll(List.of(entry(1), entry(2), entry(3)));
        Reference.reachabilityFence(supplier);
        System.out.println("buffered");
    }

    private static void exitFromHandler() {
        Supplier supplier = Supplier.open(client, "log");
        Consumer consumer = Consumer.builder("jobs").client(client).group("crew").open();
        consumer.subscribe(Entry.class, (entry, event) -> {
            for (long i = 1; i <= 1000; i++) supplier.publish(entry(i));
            System.exit(7);
        });
        consumer.ready();
        System.out.println("ready");
        consumer.awaitClose();
    }

    private static void exitFromBatchHandler() {
        Consumer consumer = Consumer.builder("kept").client(client).durable("archive").open();
        consumer.subscribeBatch(Entry.class, SubscribeOptions.batch(3, Client.FOREVER), batch -> {
            batch.get(0).event().acknowledge();
            System.exit(7);
        });
        consumer.ready();
        consumer.awaitClose();
    }

    private static void exitFromListener() throws InterruptedException {
        Consumer.builder("log").client(client).onState((state, channel, why) -> {}).open();
        Supplier supplier = Supplier.builder("log").client(client)
                .onFate((fate, first, count, reason) -> System.exit(7)).open();
        supplier.publish(BLOCK);
        Thread.currentThread().join();
        Reference.reachabilityFence(supplier);
    }

    private static void closeFromHandlers() {
        Supplier supplier = Supplier.open(client, "log");
        Consumer consumer = Consumer.open(client, "log");
        consumer.subscribeAll((body, event) -> {
            assertThrows(NcsException.Invalid.class, consumer::drain);
            assertThrows(NcsException.Invalid.class, consumer::awaitClose);
            client.close();
            supplier.close();
            consumer.close();
            System.gc();
            System.out.println("closed at " + event.count());
        });
        consumer.ready();
        consumer.suspend();
        supplier.publishAll(List.of(BLOCK, BLOCK, BLOCK));
        supplier.flush();
        whileOpen(consumer::resume);
        consumer.awaitClose();
        assertThrows(NcsException.Closed.class, () -> supplier.publish(BLOCK));
        assertThrows(NcsException.Closed.class, () -> Consumer.open(client, "log"));
    }

    private static void whileOpen(Runnable calls) {
        try {
            calls.run();
        } catch (NcsException.Closed closed) {
            // Either outcome is right for a call that races with closing.
        }
    }

    private static Thread flood(AbstractSupplier supplier) {
        Thread thread = new Thread(() -> whileOpen(() -> {
            while (true) {
                try {
                    supplier.publish(BLOCK);
                } catch (NcsException.Full full) {
                    Thread.yield();
                }
            }
        }));
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    /** Closes in the midst of traffic in each order, and at last exits in the midst of it. */
    private static void race() throws InterruptedException {
        for (int round = 0; round < 7; round++) {
            Client own = Client.builder().timeout(Client.FOREVER).open();
            Consumer consumer = Consumer.open(own, "log");
            consumer.subscribeAll((body, event) -> event.name());
            consumer.ready();
            RealtimeSupplier realtime = RealtimeSupplier.open(own, "log");
            realtime.declare(TemperatureDataBlockEvent.class);
            Supplier supplier = Supplier.open(own, "log");
            List<Thread> floods = List.of(flood(supplier), flood(realtime));
            until(() -> consumer.stats().handled() > 0, () -> "no event came");
            if (round == 6) return;
            List<Runnable> closes = new ArrayList<>(
                    List.of(own::close, consumer::close, supplier::close, realtime::close));
            Collections.shuffle(closes, new Random(round));
            closes.parallelStream().forEach(Runnable::run);
            for (Thread flood : floods) flood.join();
            System.gc();
        }
    }

    private static void abandon() throws IOException {
        Client own = Client.open();
        WeakReference<Client> reference = new WeakReference<>(own);
        Supplier.open(own, "log").publish(entry(1));
        RealtimeSupplier.open(own, "log");
        Consumer.builder("log").client(own).name("idle").open();
        own = null;
        Consumer.Builder listening = Consumer.builder("log").name("listening");
        listen(listening.open());
        collectUntil(() -> reference.get() == null);
        pause();
    }

    private static void listen(Consumer consumer) {
        consumer.subscribe(Entry.class,
                (entry, event) -> System.out.println("got " + entry.getNumber()));
        consumer.ready();
    }

    private static void useFromOwnHook() {
        Client own = Client.builder().closeAtExit(false).open();
        Supplier supplier = Supplier.open(own, "log");
        Consumer witness = Consumer.open(client, "other");
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            witness.awaitClose();
            supplier.publish(entry(1));
            own.close();
        }));
    }

    /** A hook of the program's closes the client, whose handler is the one that exits. */
    private static void closeFromOwnHook() throws InterruptedException {
        Client own = Client.builder().timeout(Client.FOREVER).closeAtExit(false).open();
        Runtime.getRuntime().addShutdownHook(new Thread(own::close));
        Consumer consumer = Consumer.open(own, "log");
        consumer.subscribeAll((body, event) -> System.exit(7));
        consumer.ready();
        Supplier.open(own, "log").publish(BLOCK);
        Thread.currentThread().join();
    }

    private static void openTwice() throws IOException {
        for (int i = 0; i < 2; i++) {
            try (Supplier supplier = Supplier.open("log")) {
                supplier.publish(entry(1));
            } catch (NcsException failure) {
                System.out.println(i + " " + failure.status() + " " + failure.getMessage());
            }
            if (i == 0) pause();
        }
    }

    public static void main(String[] arguments) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((thread, thrown) -> {
            thrown.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        if (!arguments[0].equals("openTwice"))
            client = Client.builder().timeout(Client.FOREVER).open();
        switch (arguments[0]) {
            case "openTwice" -> openTwice();
            case "endInOutage" -> publishInOutage(Supplier.builder("log").client(client));
            case "pauseInOutage" -> {
                publishInOutage(Supplier.builder("log").client(client));
                pause();
            }
            case "giveUpAtExit" ->
                publishInOutage(Supplier.builder("log").client(client).timeout(Duration.ZERO));
            case "giveUpWhenCollected" -> {
                publishInOutage(Supplier.builder("log").client(client).timeout(Duration.ZERO));
                collectUntil(() -> Handle.allOpen().size() == 1);
            }
            case "exitFromHandler" -> exitFromHandler();
            case "exitFromBatchHandler" -> exitFromBatchHandler();
            case "exitFromListener" -> exitFromListener();
            case "closeFromHandlers" -> closeFromHandlers();
            case "race" -> race();
            case "abandon" -> abandon();
            case "useFromOwnHook" -> useFromOwnHook();
            case "closeFromOwnHook" -> closeFromOwnHook();
            default -> throw new IllegalArgumentException(arguments[0]);
        }
    }
}
