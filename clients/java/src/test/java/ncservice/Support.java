package ncservice;

import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import fridge.Fridge.TemperatureDataBlockEvent;
import java.time.Duration;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import logbook.Entry;
import org.junit.jupiter.api.function.Executable;

/** Events, waits and assertions that the tests share. */
final class Support {
    static final Duration PATIENCE = Duration.ofSeconds(60);
    static final TemperatureDataBlockEvent BLOCK =
            TemperatureDataBlockEvent.newBuilder().setAbsoluteDiff(3.5f).build();

    private Support() {}

    static Entry entry(long number) {
        return Entry.newBuilder().setNumber(number).build();
    }

    static void until(BooleanSupplier condition, java.util.function.Supplier<String> otherwise) {
        long deadline = System.nanoTime() + PATIENCE.toNanos();
        while (!condition.getAsBoolean()) {
            assertTrue(System.nanoTime() - deadline < 0, otherwise);
            LockSupport.parkNanos(5_000_000);
        }
    }

    static void collectUntil(BooleanSupplier condition) {
        until(() -> {
            System.gc();
            return condition.getAsBoolean();
        }, () -> "it was not collected");
    }

    static <T> T next(BlockingQueue<T> queue) throws InterruptedException {
        T next = queue.poll(PATIENCE.toSeconds(), TimeUnit.SECONDS);
        assertNotNull(next, "nothing came");
        return next;
    }

    static void assertContains(String part, String text) {
        assertTrue(text.contains(part), () -> "no \"" + part + "\" in: " + text);
    }

    static <T extends NcsException> T assertFails(Class<T> kind, String part, Executable call) {
        T failure = assertThrows(kind, call);
        assertContains(part, failure.getMessage());
        return failure;
    }
}
