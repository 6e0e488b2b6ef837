import fridge.Fridge.TemperatureDataBlockEvent;
import java.util.Locale;
import ncservice.Consumer;
import ncservice.Event;

/** Prints a fridge's temperature as it arrives, until it is interrupted. */
public final class FridgeConsumer {
    public void receive(TemperatureDataBlockEvent block, Event event) {
        System.out.printf(Locale.ROOT, "event %d: %.1f K from the reference%n", event.count(),
                block.getAbsoluteDiff());
    }

    public static void main(String[] arguments) {
        try (Consumer consumer = Consumer.open(FridgeChannel.NAME)) {
            consumer.attach(new FridgeConsumer());
            consumer.ready();
            System.err.println("ready");
            consumer.awaitClose();
        }
    }
}
