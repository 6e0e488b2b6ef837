package ncservice;

/** Run control, as the workers of a group hear of it. */
public enum Run {
    /** The group takes events again. */
    START,
    /** Every earlier event has been handled, by this worker or another. */
    STOP,
    /** Likewise, and the worker is expected to close. */
    TERMINATE
}
