/* How channels share a storage's budget, which is --disk or --etcd-budget.
 *
 * A channel may fill three quarters of what the other channels leave. So however many channels are
 * full, some room remains for the next. */
#ifndef ENGINE_DISK_SHARE_H
#define ENGINE_DISK_SHARE_H

#include "ncservice/engine/backlog/backlog.h"

/* Whether its batches count against --etcd-budget. */
static inline bool disk_share_is_in_etcd(const backlog *home) {
    return home->keeps_events && home->service->options.etcd_budget;
}

/* The bytes that the channel has in the storage of its batches, and the most that it may have now.
 * The second is UINT64_MAX if there is no budget. */
uint64_t disk_share_used(const backlog *home);
uint64_t disk_share_limit(const backlog *home);

/* Whether it has reached that limit, with the batches that are on their way to the storage. */
bool disk_share_is_spent(const backlog *home);

#endif
