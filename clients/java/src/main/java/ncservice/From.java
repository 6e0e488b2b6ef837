package ncservice;

/** What a consumer is owed when it first becomes ready, besides what is accepted from then on. */
public enum From {
    /** Nothing. */
    NOW,
    /** All that the channel's Retention still holds. */
    START,
    /** With KeepLast, the newest event of each domain, type and event name. */
    LAST
}
