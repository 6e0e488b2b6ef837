/* A channel's use of its storage, and its limit there. */
#include "ncservice/engine/backlog/disk_share.h"

uint64_t disk_share_used(const backlog *home) {
    storage *place = backlog_writer(home)->storage;
    return place ? place->used_by(place, home->id) : 0;
}

static uint64_t limit_with(const backlog *home, uint64_t own) {
    const engine_options *options = &home->service->options;
    const backlogs *all = home->shared;
    bool in_etcd = disk_share_is_in_etcd(home);
    uint64_t budget = in_etcd ? options->etcd_budget : options->disk;
    if (budget == UINT64_MAX) return budget;
    uint64_t used = in_etcd ? all->durable.used : backlogs_disk_used(all);
    uint64_t others = used - MIN(used, own);
    if (!in_etcd)
        others += all->spilling - MIN(all->spilling, home->keeps_events ? 0 : home->unwritten);
    return (budget - MIN(budget, others)) / 4 * 3;
}

uint64_t disk_share_limit(const backlog *home) {
    return limit_with(home, disk_share_used(home));
}

bool disk_share_is_spent(const backlog *home) {
    uint64_t own = disk_share_used(home);
    return own + home->unwritten >= limit_with(home, own);
}
