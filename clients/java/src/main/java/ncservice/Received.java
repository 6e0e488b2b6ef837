package ncservice;

/**
 * One event of a {@link Batch} or a {@link History}.
 *
 * @param <M> the type of the message
 * @param message its body
 * @param event all else that is known of it, and the calls that settle it alone
 */
public record Received<M>(M message, Event event) {}
