import com.google.protobuf.ByteString;
import java.time.Duration;
import java.util.List;
import java.util.Scanner;
import matrix.Band;
import matrix.Observation;
import matrix.Position;
import ncservice.Consumer;
import ncservice.SubscribeOptions;
import ncservice.Supplier;

/** Java's part in the matrix test. It publishes the ranges that it reads, and judges each event. */
public final class Peer {
    private static Observation observation(int n) {
        Observation.Builder built = Observation.newBuilder()
                .setNumber(n)
                .setWanted(n % 3 != 0)
                .setPosition(Position.newBuilder().setAzimuth(n + 0.1).setElevation(-1.5f))
                .addAllOffsets(List.of(-n, 0, n))
                .addTrack(Position.newBuilder().setAzimuth(1))
                .addTrack(Position.getDefaultInstance())
                .putCounters("größe", Long.MIN_VALUE)
                .putCounters("n", n)
                .setBand(Band.BAND_HIGH)
                .setLargest(-1)
                .setExact((1L << 53) + 1)
                .setRaw(ByteString.copyFrom(new byte[] {0, -1}));
        return (n % 2 == 1 ? built.setSource("Sgr A* – 銀河 🔭") : built.setCatalog(0)).build();
    }

    public static void main(String[] arguments) {
        try (Supplier supplier = Supplier.builder("matrix").name("java").open();
                Consumer consumer = Consumer.builder("matrix").name("java").open();
                Scanner input = new Scanner(System.in)) {
            consumer.subscribe(Observation.class, SubscribeOptions.filter("$.wanted == TRUE"),
                    (got, event) -> System.out.println(
                            (got.equals(observation(got.getNumber())) ? "got " : "bad ")
                                    + event.supplier() + " " + got.getNumber()));
            consumer.ready();
            System.err.println("ready");
            while (input.hasNextInt()) {
                int first = input.nextInt();
                int last = input.nextInt();
                for (int n = first; n <= last; n++) supplier.publish(observation(n));
                supplier.flush(Duration.ofSeconds(20));
                System.out.println("sent " + last);
            }
        }
    }
}
