package ncservice;

/** What publishing does when a real-time supplier's ring is full. */
public enum Overflow {
    /** The call throws {@link NcsException.Full}. */
    REJECT_NEW,
    /** The ring's oldest event makes way, with the fate {@link Fate#REFUSED}. */
    DROP_OLDEST
}
