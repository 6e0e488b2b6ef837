package ncservice;

import java.time.Instant;

/**
 * A change among a channel's suppliers. If none is present, or none is left to keep an interval,
 * the notice is about no supplier: its supplier, host and id are null, and its pid is 0.
 *
 * @param kind what happened
 * @param channel the supplier's channel
 * @param supplier its name
 * @param host where it runs
 * @param pid its process
 * @param id tells namesakes apart, and stays the same for the supplier's whole life
 * @param type of a silence; otherwise null, as for a silence of the whole channel
 * @param time of the change, or when a silence began
 * @param present how many suppliers are present on the channel
 * @param missed how many suppliers and silences came and went untold, as the consumer was behind
 * @param message a sentence for people
 */
public record SupplierNotice(SupplierChange kind, String channel, String supplier, String host,
        long pid, String id, String type, Instant time, long present, long missed, String message) {
    static SupplierNotice read(long address) {
        Struct notice = Struct.read(Layout.SUPPLIER_NOTICE, address);
        SupplierChange[] kinds = SupplierChange.values();
        int kind = (int) notice.get("kind");
        return new SupplierNotice(kind < kinds.length ? kinds[kind] : SupplierChange.OTHER,
                notice.text("channel"), notice.textOrNull("supplier"), notice.textOrNull("host"),
                notice.get("pid"), notice.textOrNull("id"), notice.textOrNull("type"),
                Instant.ofEpochSecond(0, notice.get("time")), notice.get("present"),
                notice.get("missed"), notice.text("message"));
    }
}
