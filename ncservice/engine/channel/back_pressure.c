/* The memory budget.
 *
 * Backlogs may fill three quarters of it. The rest is for channels that hold little, so that a slow
 * consumer stops only the suppliers of its own channel. */
#include "ncservice/engine/channel/back_pressure.h"

#include <inttypes.h>

#include "base/units.h"
#include "ncservice/engine/backlog/spill.h"
#include "ncservice/engine/roles/consumer/consumer.h"

/* etcd takes 1.5 MiB in a request. */
#define MAX_EVENT_IN_ETCD MIB

static uint64_t committed(const engine *owner) {
    return owner->used + owner->reserved;
}

static uint64_t backlog_share(const engine *owner) {
    return owner->options.memory / 4 * 3;
}

bool budget_has_room(const channel *home, uint64_t bytes) {
    const engine *owner = home->engine;
    uint64_t memory = owner->options.memory, after = committed(owner) + bytes;
    if (after <= backlog_share(owner)) return true;
    if (after <= memory && home->bytes + bytes <= memory / 16) return true;
    /* An empty channel can always move, even one event that is larger than the whole budget. */
    return home->bytes == 0 && (bytes <= SUPPLIER_ALLOWANCE || committed(owner) <= memory);
}

uint64_t budget_disk_used(const engine *owner) {
    return owner->archives[ARCHIVE_SCRATCH].used +
           (owner->options.etcd_budget ? 0 : owner->archives[ARCHIVE_DURABLE].used);
}

static bool is_in_etcd(const channel *home) {
    return home->keeps_events && home->engine->options.etcd_budget;
}

static bool storage_is_spent(const channel *home) {
    const engine *owner = home->engine;
    return is_in_etcd(home) ? owner->archives[ARCHIVE_DURABLE].used >= owner->options.etcd_budget
                            : spill_disk_is_spent(owner);
}

uint64_t budget_max_event_size(const channel *home) {
    return is_in_etcd(home) ? MAX_EVENT_IN_ETCD : NCS_MAX_EVENT_SIZE;
}

bool budget_lets_in(const channel *home) {
    const engine *owner = home->engine;
    if (home->keeps_events && (owner->archives[ARCHIVE_DURABLE].trouble.status ||
                               (storage_is_spent(home) && shelf_is_backlogged(home))))
        return false;
    uint64_t memory = owner->options.memory;
    return !home->bytes || owner->used <= (home->bytes > memory / 16 ? memory / 8 * 7 : memory);
}

uint64_t budget_spare(const engine *owner, uint64_t wanted) {
    /* Credit is never taken back, so what idle suppliers can sit on is kept to a quarter. */
    uint64_t ahead = owner->options.memory / 4;
    if (owner->reserved >= ahead || committed(owner) >= backlog_share(owner)) return 0;
    return MIN(wanted, MIN(ahead - owner->reserved, backlog_share(owner) - committed(owner)));
}

bool budget_is_tight(const engine *owner) {
    return committed(owner) > owner->options.memory / 2;
}

static uint64_t backlog_of(const channel *one) {
    const consumer *slowest = channel_slowest(one);
    return slowest ? slowest->queue.pending : 0;
}

static void name_culprit(const channel *home) {
    const channel *fullest = home;
    if (!backlog_of(home) && !home->held && !home->shelf.periods.size) {
        TABLE_EACH (each, &home->engine->channels, const channel, in_table)
            if (backlog_of(each) > backlog_of(fullest)) fullest = each;
    }
    const consumer *slowest = channel_slowest(fullest);
    if (slowest)
        error_set("%s has %" PRIu64 " events pending", member_describe(&slowest->member).text,
                  slowest->queue.pending);
    else if (fullest->held)
        error_set("events are kept for consumers to return after the restart");
    else if (fullest->shelf.periods.size)
        error_set("its Retention holds the events");
    else
        error_set("no consumer is behind");
    if (fullest != home) error_set("%s on channel \"%s\"", ncs_last_error(), fullest->name);
}

void budget_explain(const channel *home) {
    const engine *owner = home->engine;
    const archive *disk = &owner->archives[shelf_archive(home)];
    name_culprit(home);
    error_set("channel \"%s\" is full: %s", home->name, ncs_last_error());
    if (disk->trouble.status)
        error_set("%s, and the service cannot write to %s: %s", ncs_last_error(),
                  is_in_etcd(home) ? "etcd" : "its disk", disk->trouble.text);
    else if (ledger_room(home) == 0)
        error_set("%s, and MaxQueueLength is %" PRId64, ncs_last_error(),
                  home->settings->max_queue_length);
    else if (is_in_etcd(home) && storage_is_spent(home))
        error_set("%s, and the service's --etcd-budget of %s is spent", ncs_last_error(),
                  format_size(owner->options.etcd_budget).text);
    else if (disk->storage && storage_is_spent(home))
        error_set("%s, and the service's --disk of %s is spent", ncs_last_error(),
                  format_size(owner->options.disk).text);
    else
        error_set("%s, and %s of %s is spent", ncs_last_error(),
                  owner->options.local ? "local_memory" : "the service's --memory",
                  format_size(owner->options.memory).text);
}
