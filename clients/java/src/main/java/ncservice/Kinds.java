package ncservice;

import java.util.HashMap;
import java.util.Map;

/**
 * What a consumer's events of each kind share. Only the thread that has a bundle out uses this, and
 * libncs lends one at a time.
 */
final class Kinds {
    /** Enough for a pattern that matches thousands of channels. */
    private static final int MAX_KINDS = 16384;

    record Kind(long id, Subscription<?> subscription, Event.Source source) {}

    private final boolean responds;
    private final Map<Long, Kind> known = new HashMap<>();
    private Kind latest;

    Kinds(boolean responds) {
        this.responds = responds;
    }

    Kind find(long id, long bundle, int index) {
        if (latest == null || latest.id() != id) {
            if (known.size() == MAX_KINDS) known.clear();
            latest = known.computeIfAbsent(id, unknown -> describe(id, bundle, index));
        }
        return latest;
    }

    void clear() {
        known.clear();
        latest = null;
    }

    /** libncs releases no subscription that a bundle names, so it is still in the registry. */
    private Kind describe(long id, long bundle, int index) {
        Struct kind = Struct.empty(Layout.BUNDLE_KIND);
        Libncs.ncs_bundle_describe(bundle, index, kind.bytes);
        EventType type = new EventType(Libncs.ncs_type_retain(kind.get("type")));
        Event.Source source = new Event.Source(Text.read(Libncs.ncs_bundle_channel(bundle)), type,
                kind.text("domain"), kind.text("supplier"),
                Struct.read(Layout.BUNDLE, bundle).text("supplier_id"), responds);
        return new Kind(id, Callbacks.SUBSCRIPTIONS.get(kind.get("user")), source);
    }
}
