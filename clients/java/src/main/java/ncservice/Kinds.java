package ncservice;

import java.util.HashMap;
import java.util.Map;

/**
 * What a consumer's events of each kind share. Only the thread that has a bundle out uses this, and
 * libncs lends one at a time.
 */
final class Kinds {
    private static final int MAX_KINDS = 1024;

    record Kind(long id, Subscription<?> subscription, Event.Source source) {}

    private final String channel;
    private final Map<Long, Kind> known = new HashMap<>();
    private Kind latest;

    Kinds(String channel) {
        this.channel = channel;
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
        return new Kind(id, Callbacks.SUBSCRIPTIONS.get(kind.get("user")),
                new Event.Source(channel, type, kind.text("domain"), kind.text("supplier")));
    }
}
