/* Deciding that a channel is full, and saying what filled it. */
#include "ncservice/engine/channel/back_pressure.h"

#include <inttypes.h>

#include "base/units.h"
#include "ncservice/engine/backlog/length_limit.h"
#include "ncservice/engine/channel/dead_letters.h"

/* A channel that holds no more than this has only events that are passing through. */
enum { PASSING_BYTES = 1024 * 1024 };

static bool storage_is_spent(const channel *home) {
    const backlogs *all = home->backlog.shared;
    return channel_is_in_etcd(home) ? all->durable.used >= home->service->options.etcd_budget
                                    : backlogs_disk_is_spent(all);
}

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

bool back_pressure_lets_in(const channel *home) {
    const backlog *events = &home->backlog;
    if (events->keeps_events &&
        (events->shared->durable.trouble.status || (storage_is_spent(home) && is_backlogged(home))))
        return false;
    return memory_takes_batch(&events->memory);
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

static void name_culprit(const channel *home) {
    const channel *fullest = home;
    if (!most_pending(home) && !most_dead(home) && !home->held &&
        !retention_holds_events(&home->backlog.retention)) {
        TABLE_EACH (each, &home->directory->channels, const channel, in_directory)
            if (most_pending(each) > most_pending(fullest)) fullest = each;
    }
    const subscriber *slowest = slowest_of(fullest);
    const dead_letters *dead = most_dead(fullest);
    if (dead && dead_letters_count(dead) > most_pending(fullest) &&
        length_limit_room(&fullest->backlog))
        error_set("%s has %" PRIu64 " dead letters", member_describe(&dead->owner->member).text,
                  dead_letters_count(dead));
    else if (slowest)
        error_set("%s has %" PRIu64 " events pending", member_describe(&slowest->member).text,
                  slowest->queue.pending);
    else if (fullest->held)
        error_set("events are kept for consumers to return after the restart");
    else if (retention_holds_events(&fullest->backlog.retention))
        error_set("its Retention holds the events");
    else
        error_set("no consumer is behind");
    if (fullest != home) error_set("%s on channel \"%s\"", ncs_last_error(), fullest->name);
}

void back_pressure_explain(const channel *home) {
    const engine_options *options = &home->service->options;
    const store_writer *disk = backlog_writer(&home->backlog);
    name_culprit(home);
    error_set("channel \"%s\" is full: %s", home->name, ncs_last_error());
    if (disk->trouble.status)
        error_set("%s, and the service cannot write to %s: %s", ncs_last_error(),
                  channel_is_in_etcd(home) ? "etcd" : "its disk", disk->trouble.text);
    else if (length_limit_room(&home->backlog) == 0)
        error_set("%s, and MaxQueueLength is %" PRId64, ncs_last_error(),
                  channel_settings(home)->max_queue_length);
    else if (channel_is_in_etcd(home) && storage_is_spent(home))
        error_set("%s, and the service's --etcd-budget of %s is spent", ncs_last_error(),
                  format_size(options->etcd_budget).text);
    else if (disk->storage && storage_is_spent(home))
        error_set("%s, and the service's --disk of %s is spent", ncs_last_error(),
                  format_size(options->disk).text);
    else
        error_set("%s, and %s of %s is spent", ncs_last_error(),
                  options->local ? "local_memory" : "the service's --memory",
                  format_size(options->memory).text);
}
