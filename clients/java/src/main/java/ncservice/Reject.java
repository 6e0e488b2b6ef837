package ncservice;

/**
 * A handler throws this when no further try would help. For a durable consumer or a worker its
 * event, or its batch, becomes a dead letter.
 */
public class Reject extends RuntimeException {
    private static final long serialVersionUID = 1;

    /** Operators see the reason. */
    public Reject(String reason) {
        super(reason);
    }
}
