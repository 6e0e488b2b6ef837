package ncservice;

/** Which pending events go first when a consumer passes its limit. Ties go to the oldest. */
public enum Discard {
    /** Those that came first. */
    OLDEST,
    /** Those that came last. */
    NEWEST,
    /** Those with the lowest Priority. */
    LOWEST_PRIORITY,
    /** Those that would expire first. */
    SOONEST_DEADLINE
}
