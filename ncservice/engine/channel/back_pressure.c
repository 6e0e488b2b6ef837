/* Deciding that a channel is full, and saying what filled it. */
#include "ncservice/engine/channel/back_pressure.h"

#include <inttypes.h>

#include "base/units.h"
#include "ncservice/engine/backlog/discard.h"
#include "ncservice/engine/backlog/disk_share.h"
#include "ncservice/engine/backlog/length_limit.h"
#include "ncservice/engine/channel/dead_letters.h"

/* A channel that holds no more than this has only events that are passing through. */
enum { PASSING_BYTES = 1024 * 1024 };

/* The consumer or group with the most dead letters, or NULL if none has any. */
static const dead_letters *most_dead(const channel *home) {
    const dead_letters *most = NULL;
    LIST_EACH (each, &home->dead_letters, dead_letters, in_channel)
        if (dead_letters_count(each) > (most ? dead_letters_count(most) : 0)) most = each;
    return most;
}

static bool is_backlogged(const channel *home) {
    const backlog *events = &home->backlog;
    return most_dead(home) || events->log.ranges || events->evicted ||
           retention_holds_events(&events->retention) || events->memory.bytes > PASSING_BYTES;
}

static bool history_is_full(const backlog *events) {
    return events->keeps_events && events->shared->durable.history.status == NCS_FULL;
}

bool back_pressure_lets_in(const channel *home) {
    const backlog *events = &home->backlog;
    if (history_is_full(events)) return false;
    if (events->keeps_events && (events->shared->durable.trouble.status ||
                                 (disk_share_is_spent(events) && is_backlogged(home))))
        return false;
    return memory_takes_batch(&events->memory);
}

/* With no room on disk, a best-effort channel goes on while the memory lasts. Events that a program
 * holds take memory even when their batches are on disk. They go an eighth of the budget before
 * suppliers would have to wait. */
void back_pressure_shed_readers(channel *home) {
    backlog *events = &home->backlog;
    const memory_budget *memory = &home->service->memory;
    if (!events->keeps_events && !memory_is_tight(memory)) return;
    LIST_EACH (each, &events->queues, queue, in_backlog) {
        if (!each->read_only || !each->pending || !is_backlogged(home) || discard_is_deferred(each))
            continue;
        bool is_spent = disk_share_is_spent(events);
        if (is_spent || !memory_has_room(&events->memory, memory->size / 8))
            each->listener->discard_held(each);
        if (is_spent) discard_before(each, events->committed, DISCARD_LIMIT);
    }
}

/* The subscriber with the most events pending, or NULL if none has any. */
static const subscriber *slowest_of(const channel *home) {
    const subscriber *slowest = NULL;
    LIST_EACH (each, &home->by_kind[KIND_CONSUMER], subscriber, member.in_channel)
        if (each->queue.pending > (slowest ? slowest->queue.pending : 0)) slowest = each;
    return slowest;
}

static uint64_t most_pending(const channel *home) {
    const subscriber *slowest = slowest_of(home);
    return slowest ? slowest->queue.pending : 0;
}

/* The backlogged channel with the most bytes under the same budget as `home`. */
static const channel *largest_on_disk(const channel *home) {
    const channel *largest = home;
    uint64_t most = disk_share_used(&home->backlog);
    TABLE_EACH (each, &home->directory->channels, const channel, in_directory) {
        if (channel_is_in_etcd(each) != channel_is_in_etcd(home) || !is_backlogged(each)) continue;
        uint64_t bytes = disk_share_used(&each->backlog);
        if (bytes > most) largest = each;
        most = MAX(most, bytes);
    }
    return largest;
}

/* Retention is to blame if it holds most of the bytes, and would hold them with no consumer behind.
 */
static bool retention_fills(const channel *home) {
    const backlog *events = &home->backlog;
    const subscriber *slowest = slowest_of(home);
    if (!retention_holds_events(&events->retention)) return false;
    if (!slowest && !most_dead(home)) return true;
    return events->retention.bytes > disk_share_used(events) / 2;
}

/* Sets the error to what keeps the channel's events. */
static void name_holder(const channel *home, bool on_disk) {
    const subscriber *slowest = slowest_of(home);
    const dead_letters *dead = most_dead(home);
    if (on_disk && retention_fills(home))
        error_set("its Retention holds the events");
    else if (dead && dead_letters_count(dead) > most_pending(home) &&
             length_limit_room(&home->backlog))
        error_set("%s has %" PRIu64 " dead letters", member_describe(&dead->owner->member).text,
                  dead_letters_count(dead));
    else if (slowest)
        error_set("%s has %" PRIu64 " events pending", member_describe(&slowest->member).text,
                  slowest->queue.pending);
    else if (home->held)
        error_set("events are kept for consumers to return after the restart");
    else
        error_set("no consumer is behind");
}

/* Retention takes no memory, so it is never the cause here. */
static void blame_backlog(const channel *home) {
    const channel *fullest = home;
    if (!most_pending(home) && !most_dead(home) && !home->held) {
        TABLE_EACH (each, &home->directory->channels, const channel, in_directory)
            if (most_pending(each) > most_pending(fullest)) fullest = each;
    }
    name_holder(fullest, false);
    if (fullest != home) error_set("%s on channel \"%s\"", ncs_last_error(), fullest->name);
}

static void blame_disk(const channel *home) {
    const channel *largest = largest_on_disk(home);
    uint64_t bytes = disk_share_used(&largest->backlog);
    if (!bytes || !is_backlogged(largest)) {
        blame_backlog(home);
        return;
    }
    name_holder(largest, true);
    if (largest == home)
        error_set("%s, with %s stored", ncs_last_error(), format_size(bytes).text);
    else
        error_set("channel \"%s\" has %s stored, as %s", largest->name, format_size(bytes).text,
                  ncs_last_error());
}

void back_pressure_explain(const channel *home) {
    const engine_options *options = &home->service->options;
    const backlog *events = &home->backlog;
    if (history_is_full(events)) {
        error_set("channel \"%s\" is full: %s", home->name, events->shared->durable.history.text);
        return;
    }
    const store_writer *disk = backlog_writer(events);
    bool in_etcd = channel_is_in_etcd(home), has_room = length_limit_room(events);
    bool spent = disk->storage && disk_share_is_spent(events);
    if (has_room && (spent || disk->trouble.status))
        blame_disk(home);
    else
        blame_backlog(home);
    error_set("channel \"%s\" is full: %s", home->name, ncs_last_error());
    if (disk->trouble.status)
        error_set("%s, and the service cannot write to %s: %s", ncs_last_error(),
                  in_etcd          ? "etcd"
                  : options->local ? "its store"
                                   : "its disk",
                  disk->trouble.text);
    else if (!has_room)
        error_set("%s, and MaxQueueLength is %" PRId64, ncs_last_error(),
                  channel_settings(home)->max_queue_length);
    else if (spent && options->local)
        error_set("%s, and this channel's share of the %s that local_memory allows for stored "
                  "events is spent",
                  ncs_last_error(), format_size(options->disk).text);
    else if (spent)
        error_set("%s, and this channel's share of the service's %s of %s is spent",
                  ncs_last_error(), in_etcd ? "--etcd-budget" : "--disk",
                  format_size(in_etcd ? options->etcd_budget : options->disk).text);
    else
        error_set("%s, and %s of %s is spent", ncs_last_error(),
                  options->local ? "local_memory" : "the service's --memory",
                  format_size(options->memory).text);
}
