import com.google.protobuf.ByteString;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Scanner;
import matrix.Observation;
import ncservice.Client;
import ncservice.Consumer;
import ncservice.Event;
import ncservice.From;
import ncservice.NcsException;
import ncservice.PublishOptions;
import ncservice.Reject;
import ncservice.Retry;
import ncservice.SubscribeOptions;
import ncservice.Supplier;

/** The Java peer of the soak; cast.h says what a peer does. */
public final class SoakPeer {
    private static final Duration TIMEOUT = Duration.ofSeconds(2);
    private static final Duration CHECK = Duration.ofMillis(500);

    private final Map<String, Supplier> suppliers = new HashMap<>();
    private final Map<String, Consumer> consumers = new HashMap<>();
    private Client client;
    private int published;

    private SoakPeer() {}

    private static ByteString raw(int number, int size) {
        byte[] bytes = new byte[size];
        Arrays.fill(bytes, (byte) (number % 128));
        return ByteString.copyFrom(bytes);
    }

    private void supply(String id, String channel) {
        suppliers.put(id, Supplier.builder(channel)
                .client(client)
                .onFate((fate, first, count, reason) -> System.out.println("fate " + id + " "
                        + (fate.ordinal() + 1) + " " + first + " " + count + " " + reason))
                .open());
    }

    private static void handle(String id, Observation got, Event event, boolean sure) {
        boolean retried = !sure && event.position() % 29 == 0 && event.deliveries() <= 2;
        boolean rejected = !sure && !retried && event.position() % 41 == 0;
        boolean intact = got.getRaw().equals(raw(got.getNumber(), (int) got.getExact()));
        System.out.println("got " + id + " " + got.getNumber() + (event.redelivered() ? " 1" : " 0")
                + (intact ? " 1" : " 0") + (retried ? " 1 " : rejected ? " 2 " : " 0 ")
                + event.position());
        if (retried) throw new Retry("not yet", Duration.ofMillis(1));
        if (rejected) throw new Reject("not this one");
    }

    private void consume(
            String id, String channel, String kind, String name, String share, String manner) {
        Consumer.Builder builder = Consumer.builder(channel).client(client).name(name).onLoss(
                loss -> System.out.println("lost " + id + " " + loss.count() + " " + loss.message()));
        if (kind.equals("durable")) builder.durable(name);
        if (kind.equals("worker")) builder.group("crew");
        if (kind.equals("replay")) builder.from(From.START);
        Consumer consumer = builder.open();
        try {
            consumer.subscribe(Observation.class,
                    share.equals("some")
                            ? SubscribeOptions.filter("$.wanted == TRUE")
                            : SubscribeOptions.DEFAULT,
                    (got, event) -> handle(id, got, event, manner.equals("sure")));
            consumer.ready();
        } catch (NcsException error) {
            consumer.close();
            throw error;
        }
        consumers.put(id, consumer);
    }

    private void publish(Supplier supplier, int first, int count, int size) {
        for (; published < count; published++) {
            int n = first + published;
            supplier.publish(
                    Observation.newBuilder()
                            .setNumber(n)
                            .setWanted(n % 3 != 0)
                            .setExact(size)
                            .setRaw(raw(n, size))
                            .build(),
                    PublishOptions.builder().priority(n % 4).build());
        }
    }

    private void obey(String[] words) {
        String id = words[1];
        published = 0;
        switch (words[0]) {
            case "connect" ->
                client = Client.builder().timeout(TIMEOUT).idle(CHECK).checkInterval(CHECK).open();
            case "supply" -> supply(id, words[2]);
            case "consume" -> consume(id, words[2], words[3], words[4], words[5], words[6]);
            case "publish" -> publish(suppliers.get(id), Integer.parseInt(words[2]),
                    Integer.parseInt(words[3]), Integer.parseInt(words[4]));
            case "flush" -> suppliers.get(id).flush(TIMEOUT);
            case "drain" -> consumers.get(id).drain();
            case "suspend" -> consumers.get(id).suspend();
            case "resume" -> consumers.get(id).resume();
            default -> {
                if (suppliers.containsKey(id)) suppliers.remove(id).close();
                else consumers.remove(id).close();
            }
        }
    }

    public static void main(String[] arguments) {
        SoakPeer peer = new SoakPeer();
        try (Scanner input = new Scanner(System.in)) {
            while (input.hasNextLine()) {
                try {
                    peer.obey(input.nextLine().split(" "));
                    System.out.println("done " + peer.published);
                } catch (NcsException error) {
                    System.out.println("failed " + peer.published + " " + error.getMessage());
                }
            }
        }
    }
}
