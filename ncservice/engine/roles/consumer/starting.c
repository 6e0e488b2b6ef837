/* Checking where a consumer asks to start, and setting up its replay. */
#include "ncservice/engine/roles/consumer/starting.h"

#include <inttypes.h>

#include "base/units.h"
#include "ncservice/engine/backlog/discard.h"
#include "ncservice/engine/backlog/disk_range.h"
#include "ncservice/engine/backlog/policy.h"
#include "ncservice/engine/channel/acceptance.h"

/* Checking */

static ncs_status check_kept(const channel *home, const Ncs__Interest *sent) {
    const settings *values = channel_settings(home);
    const char *needed = NULL;
    if (sent->from > FROM_AFTER)
        return fail(NCS_INVALID, "%u is no place to start from", sent->from);
    if (sent->from == FROM_LAST && !values->keep_last) needed = "\"KeepLast: true\"";
    if ((sent->from == FROM_START || sent->from == FROM_TIME) && !home->backlog.retention.duration)
        needed = "\"EventReliability: Persistent\" and a Retention";
    if (sent->from == FROM_AFTER && !home->backlog.keeps_events)
        needed = "\"EventReliability: Persistent\"";
    if (!needed) return NCS_OK;
    return fail(NCS_UNSUPPORTED, "channel \"%s\" does not keep such earlier events; set %s for it",
                home->name, needed);
}

/* Gives the position of the event that follows the one which the consumer names. */
static ncs_status find_after(const channel *home, const Ncs__Interest *sent, uint64_t *next) {
    const backlog *events = &home->backlog;
    if (sent->latest || sent->max_rate > 0)
        return fail(NCS_INVALID, "newest values do not come in order of position, so starting "
                                 "after one would miss events");
    if (policy_reorders(events->settings->order_policy) || events->may_delay)
        return fail(NCS_UNSUPPORTED,
                    "channel \"%s\" has %s, so it does not deliver in order of position, and "
                    "starting after one would miss events",
                    home->name, events->may_delay ? "StartTimeSupported" : "an OrderPolicy");
    ncs_status status = channel_find_position(home, sent->after, next);
    if (status) return status;
    ++*next;
    return NCS_OK;
}

static ncs_status check_nothing_dropped(const subscriber *base, const subscriptions *wanted) {
    const subscriptions *had = &base->own.subscriptions;
    for (size_t i = 0; i < had->count; i++) {
        const subscription *each = &had->items[i];
        if (subscriptions_find(wanted, each->domain, each->type)) continue;
        return fail(NCS_CONFLICT,
                    "durable consumer \"%s\" of channel \"%s\" subscribes to type \"%s\" in domain "
                    "\"%s\", and "
                    "this program does not. Its %" PRIu64
                    " pending events are kept. Subscribe to that before "
                    "becoming ready, or set the option \"resubscribe\" to drop it",
                    base->member.durable, base->member.channel->name, each->type, each->domain,
                    base->queue.pending);
    }
    return NCS_OK;
}

ncs_status starting_check(const subscriber *base, const Ncs__Interest *sent,
                          const subscriptions *wanted) {
    const channel *home = base->member.channel;
    uint64_t next = 0;
    ncs_status status = !base->ready || sent->from == FROM_AFTER ? check_kept(home, sent) : NCS_OK;
    if (status == NCS_UNSUPPORTED && sent->from_if_kept && sent->from != FROM_AFTER)
        status = NCS_OK;
    if (!status && sent->from == FROM_AFTER) status = find_after(home, sent, &next);
    if (!status && sent->ready && base->ready && !sent->resubscribe)
        status = check_nothing_dropped(base, wanted);
    return status;
}

/* Starting */

/* The row that holds a position is not known, so the reading starts as far back as that can be. */
static disk_range replay_between(const backlog *home, uint64_t from, uint64_t until) {
    uint64_t row = MAX(from - MIN(from, BATCH_MAX_EVENTS - 1U), backlog_retained_from(home));
    return (disk_range){.rows = {.from = row, .until = until, .is_replay = true}, .position = from};
}

ncs_status starting_replay(subscriber *base, uint64_t from) {
    const backlog *home = base->queue.backlog;
    disk_range replay = replay_between(home, from, home->position);
    base->rematch_from = home->position;
    return from < home->position ? disk_range_append(&base->queue, &replay) : NCS_OK;
}

/* The client skips the pending events up to its position, so a place that has not passed that
 * position needs no change. One that has goes back, as far as Retention lets it with no loss. */
static ncs_status start_after(notices *telling, const Ncs__Interest *sent, bool had_place) {
    subscriber *base = telling->owner;
    queue *own = &base->queue;
    channel *home = base->member.channel;
    uint64_t next = 0;
    ncs_status status = find_after(home, sent, &next);
    if (status || next >= own->passed_until) return status;

    uint64_t from = MAX(next, backlog_retained_from(own->backlog));
    if (from > next) {
        home->lost.gaps++;
        error_set("some of the events after position %" PRIu64 " are no longer retained",
                  sent->after);
        notices_add_gap(telling, ncs_last_error());
    }
    if (had_place && from > MAX(next, queue_settled_position(own))) return NCS_OK;
    /* A place has its claims on the events that are still being stored, and a newcomer has none. */
    disk_range replay = replay_between(
        own->backlog, from, had_place ? own->backlog->committed : own->backlog->position);
    if (!had_place) base->rematch_from = own->backlog->position;
    flight_return(telling->flight, 0);
    status = discard_for_replay(own, &replay);
    if (status) return status;
    base->replay_since = INT64_MIN;
    base->replay_owed = true;
    own->passed_until = from;
    return NCS_OK;
}

/* The replay ends just where the events that are matched as they come begin. */
static ncs_status start_from(notices *telling, const Ncs__Interest *sent) {
    subscriber *base = telling->owner;
    const backlog *home = base->queue.backlog;
    if (sent->from == FROM_LAST) return acceptance_repeat_last(base);
    if (sent->from == FROM_TIME) base->replay_since = sent->from_time;
    if (sent->from == FROM_TIME && sent->from_time < home->retention.history_start) {
        error_set("its history begins at %s, and the events before that are no longer retained",
                  format_time(home->retention.history_start).text);
        notices_add_gap(telling, ncs_last_error());
    }
    base->queue.purged_until = 0; /* it was owed nothing then */
    base->queue.passed_until =
        retention_start(&home->retention, base->replay_since, home->position);
    return subscriber_replay(base, base->queue.passed_until);
}

ncs_status starting_begin(notices *telling, const Ncs__Interest *sent, bool had_place) {
    queue *own = &telling->owner->queue;
    if (!had_place) own->passed_until = own->backlog->position;
    if (sent->from == FROM_AFTER) return start_after(telling, sent, had_place);
    if (sent->from_if_kept && check_kept(telling->owner->member.channel, sent)) return NCS_OK;
    return sent->from && !had_place ? start_from(telling, sent) : NCS_OK;
}
