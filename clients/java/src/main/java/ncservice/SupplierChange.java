package ncservice;

/** What a {@link SupplierNotice} tells of a supplier. */
public enum SupplierChange {
    /** A kind that only a later release of libncs knows. */
    OTHER,
    /** It was there when the consumer became ready. */
    PRESENT,
    /** It has opened the channel, or is back after it was lost. */
    JOINED,
    /** It has closed in good order, which ends its silences. */
    CLOSED,
    /** It has gone without closing, and may yet join again. */
    LOST,
    /** It has missed an ExpectedInterval, or no supplier is left to keep that. */
    SILENT,
    /** The silence with the same id and type is over. */
    RESUMED
}
