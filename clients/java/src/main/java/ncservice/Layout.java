package ncservice;

import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;

/** Where the members of each C struct lie. LayoutTest holds these against the headers. */
enum Layout {
    CLIENT_OPTIONS("size name timeout_ms:4 wait_ms:4 no_reconnect:1 idle_ms:4 check_interval_ms:4"
            + " log_level:4 log log_user local_memory key server_key"),
    SUPPLIER_OPTIONS("size name buffer_size timeout_ms:4 group on_state on_fate on_queued user"),
    REALTIME_OPTIONS("size name capacity max_event_size overflow:4 send_interval_ms:4 buffer_size"
            + " timeout_ms:4 on_state on_fate on_queued user"),
    CONSUMER_OPTIONS("size name max_events discard:4 prefetch:4 durable from:4 from_time pool"
            + " pool_cap:4 polled:1 watch:1 group on_state on_loss on_run user after"
            + " max_deliveries explicit_ack:1 resubscribe:1 respond:1 on_supplier"
            + " latest:1 max_rate"),
    HISTORY_OPTIONS("size from_time until_time type domain filter descriptor last after before"
            + " kept:1 on_loss user"),
    PUBLISH_OPTIONS("size domain name header header_count data data_count number"),
    SUBSCRIBE_OPTIONS("size domain filter type release filter_id max_batch max_wait_ms"),
    SUPPLIER_STATS("size published accepted refused unknown pending"),
    REALTIME_STATS("size published accepted refused unknown pending queue_length dropped rejected"),
    CONSUMER_STATS("size handled discarded gaps slow_handlers suspended:1 skipped failed"
            + " superseded"),
    PROPERTY("name kind:4 value"),
    ENVELOPE("name header header_count data data_count request"),
    LOSS("reason:4 count channel message"),
    SUPPLIER_NOTICE("kind:4 pid:4 channel supplier host id type time present missed message"),
    BUNDLE("done:4 stop:4 count:4 size:4 items bytes positions deliveries accepted supplier_id"),
    BUNDLE_ITEM("kind time count envelope:4 body:4 end:4 redelivered:4"),
    BUNDLE_KIND("user type domain supplier"),
    HISTORY_BUNDLE("channel kind events");

    record Member(int offset, int width) {}

    final Map<String, Member> members = new LinkedHashMap<>();
    final int size;

    /** A member is 8 bytes wide unless a colon gives its width, and is aligned to that. */
    Layout(String declaration) {
        int end = 0;
        for (String member : declaration.split(" ")) {
            String[] parts = member.split(":");
            int width = parts.length > 1 ? Integer.parseInt(parts[1]) : Long.BYTES;
            int offset = align(end, width);
            members.put(parts[0], new Member(offset, width));
            end = offset + width;
        }
        size = align(end, Long.BYTES);
    }

    private static int align(int offset, int width) {
        return (offset + width - 1) / width * width;
    }

    int offset(String member) {
        return members.get(member).offset();
    }

    String typeName() {
        return "ncs_" + name().toLowerCase(Locale.ROOT);
    }
}
