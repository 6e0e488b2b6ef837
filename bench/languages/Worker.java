import bench.MountStatus;
import java.time.Duration;
import java.time.Instant;
import java.util.concurrent.CompletableFuture;
import ncservice.Consumer;
import ncservice.Event;
import ncservice.Supplier;

/** Java's supplier and consumer in the benchmark: Worker supply|consume WARM COUNT. */
public final class Worker {
    private static final String NOTE =
            "tracking the calibrator; wind and pointing errors are within limit";
    private static final Duration TIMEOUT = Duration.ofSeconds(60);

    private final long warm;
    private final long count;
    private final CompletableFuture<Boolean> intact = new CompletableFuture<>();
    private long next;
    private Instant start;

    private Worker(long warm, long count) {
        this.warm = warm;
        this.count = count;
    }

    private static void publish(Supplier supplier, long first, long end) {
        for (long sequence = first; sequence < end; sequence++)
            supplier.publish(MountStatus.newBuilder()
                    .setSequence(sequence).setSent(1).setAntenna("DV01")
                    .setAzimuth(181.25).setElevation(45.5)
                    .setAzimuthError(0.001).setElevationError(-0.002)
                    .setMode(3).setOnSource(true).setNote(NOTE)
                    .build());
        supplier.flush(TIMEOUT);
    }

    private void supply() throws InterruptedException {
        try (Supplier supplier = Supplier.open("bench")) {
            publish(supplier, 0, warm);
            Thread.sleep(300);
            publish(supplier, warm, warm + count);
        }
    }

    private void handle(MountStatus status, Event event) {
        if (intact.isDone()) return;
        if (status.getSequence() != next) {
            System.err.println("event " + status.getSequence() + " came in place of " + next);
            intact.complete(false);
            return;
        }
        if (next == warm) start = event.time();
        if (++next < warm + count) return;
        double seconds = Duration.between(start, Instant.now()).toNanos() / 1e9;
        System.out.println("rate " + Math.round(count / seconds));
        intact.complete(true);
    }

    private boolean consume() {
        try (Consumer consumer = Consumer.open("bench")) {
            consumer.subscribe(MountStatus.class, this::handle);
            consumer.ready();
            System.out.println("ready");
            return intact.join();
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        if (arguments.length != 3 || !arguments[0].matches("supply|consume")) {
            System.err.println("usage: Worker supply|consume WARM COUNT");
            System.exit(2);
        }
        Worker worker = new Worker(Long.parseLong(arguments[1]), Long.parseLong(arguments[2]));
        if (arguments[0].equals("supply")) worker.supply();
        else if (!worker.consume()) System.exit(1);
    }
}
