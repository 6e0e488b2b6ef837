package ncservice;

/** What became of published events. */
public enum Fate {
    /** The service has them. */
    ACCEPTED,
    /** They reached no consumer, and never will. */
    REFUSED,
    /** They were sent, and the supplier gave up before any answer. */
    UNKNOWN
}
