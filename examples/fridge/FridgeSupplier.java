import fridge.Fridge.TemperatureDataBlockEvent;
import fridge.Fridge.TemperatureStatus;
import ncservice.NcsException;
import ncservice.Supplier;

/** Publishes a fridge's temperature four times a second, until it is interrupted. */
public final class FridgeSupplier {
    public static void main(String[] arguments) throws InterruptedException {
        try (Supplier supplier = Supplier.open(FridgeChannel.NAME)) {
            for (int step = 0; ; step = (step + 1) % 8) {
                float difference = 3.5f - 0.5f * step;
                supplier.publish(TemperatureDataBlockEvent.newBuilder()
                        .setAbsoluteDiff(difference)
                        .setStatus(difference == 0
                                ? TemperatureStatus.ATREF : TemperatureStatus.OVERREF)
                        .build());
                Thread.sleep(250);
            }
        } catch (NcsException.Closed closed) {
            // The channel was destroyed, or the JVM is exiting and has flushed the supplier.
            System.err.println(closed.getMessage());
        }
    }
}
