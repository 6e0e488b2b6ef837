package ncservice;

/** Tells a consumer which suppliers are present, and which have fallen silent. */
@FunctionalInterface
public interface SupplierListener {
    /** Runs where the consumer's events are handled, in order with those of that supplier. */
    void onSupplier(SupplierNotice notice);
}
