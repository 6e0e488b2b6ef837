/* Polls the monitor for ncs top, and tells when there is a new snapshot. */
#include "clients/cli/top/feed.h"

bool feed_advance(feed *self) {
    int64_t now = clock_steady();
    if (now < self->due) return false;
    json_t *latest = monitor_snapshot(self->source);
    bool fresh = latest && !json_equal(json_object_get(latest, "time"),
                                       json_object_get(self->snapshot, "time"));
    json_decref(fresh ? self->snapshot : latest);
    if (fresh) self->snapshot = latest;
    /* The next reading is most of a step away. */
    self->due = now + (fresh ? 3 : 1) * MONITOR_STEP / 4;
    return fresh;
}
