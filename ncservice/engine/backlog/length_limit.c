/* Enforcing MaxQueueLength across a channel's queues. */
#include "ncservice/engine/backlog/length_limit.h"

#include "ncservice/engine/backlog/claim.h"
#include "ncservice/engine/backlog/discard.h"
#include "ncservice/engine/backlog/range_tally.h"

/* Nothing is sent or accepted while a queue is awaited. */
static void await_queue(backlog *home, queue *reader) {
    if (home->tallies.awaited == reader) return;
    home->tallies.awaited = reader;
    if (reader) {
        queue_wake(reader);
        return;
    }
    LIST_EACH (each, &home->queues, queue, in_backlog) queue_wake(each);
    home->service->memory.room_was_made = true;
}

void length_limit_add_queue(queue *owner) {
    if (!owner->backlog->tallies.limit) return;
    LIST_EACH (each, &owner->claims, claim, in_queue)
        if (each->entry) claim_add_to_tally(each);
    queue_line_up_ranges(owner);
}

void length_limit_remove_queue(queue *owner) {
    LIST_EACH (each, &owner->claims, claim, in_queue) {
        claim_remove_from_tally(each);
        if (!each->entry && claim_range(each)->counted) range_tally_restart(owner->backlog);
    }
    queue_line_up_ranges(owner);
}

void length_limit_configure(backlog *home) {
    tallies *all = &home->tallies;
    const settings *values = home->settings;
    uint64_t limit = (uint64_t)values->max_queue_length;
    bool rebuilt = !limit != !all->limit || all->discard != values->discard_policy ||
                   all->rejects != values->reject_new_events;
    all->limit = limit;
    if (!rebuilt) return;
    LIST_EACH (each, &home->queues, queue, in_backlog) length_limit_remove_queue(each);
    all->discard = values->discard_policy;
    all->rejects = values->reject_new_events;
    LIST_EACH (each, &home->queues, queue, in_backlog) length_limit_add_queue(each);
}

/* The most that the length can be, or UINT64_MAX while a queue makes its summaries. It is exact
 * unless ranges are being counted again. */
static uint64_t greatest_length(const backlog *home) {
    uint64_t length = home->tallies.length;
    if (!home->log.ranges) return length;
    LIST_EACH (each, &home->queues, queue, in_backlog) {
        if (each->ranges.plain && each->ranges.uncounted) return UINT64_MAX;
        length += each->ranges.uncounted_events;
    }
    return length;
}

uint64_t length_limit_room(const backlog *home) {
    const tallies *all = &home->tallies;
    if (!all->limit || !all->rejects) return UINT64_MAX;
    uint64_t room = all->limit - MIN(greatest_length(home), all->limit);
    return room - MIN(room, home->position - home->committed);
}

/* Discarding */

/* What the queue must read before the channel's length is known, or NULL. */
static disk_range *range_to_count(const queue *owner) {
    if (owner->ranges.uncounted)
        LIST_EACH (each, &owner->on_disk.ranges, disk_range, rows.in_reader)
            if (each->uncounted) return each;
    disk_range *over_limit = queue_range_to_discard(owner);
    return over_limit ? over_limit : queue_range_to_expire(owner);
}

static disk_range *first_on_disk(const queue *owner) {
    heap_node *top = owner->ranges.shortening.top;
    return top ? OWNER_OF(top, disk_range, in_shortening) : NULL;
}

disk_range *length_limit_range_to_read(const queue *owner) {
    if (owner->backlog->tallies.awaited != owner) return NULL;
    disk_range *uncounted = range_to_count(owner);
    return uncounted ? uncounted : first_on_disk(owner);
}

/* The queue whose ranges may have the next event to discard, with that event; or NULL. */
static queue *find_first_on_disk(const backlog *home, policy_key *first) {
    policy rule = home->tallies.discard;
    queue *found = NULL;
    LIST_EACH (each, &home->queues, queue, in_backlog) {
        const disk_range *range = first_on_disk(each);
        if (!range) continue;
        policy_key key = range_first_discarded(range, rule);
        if (found && !key_discarded_before(rule, key, *first)) continue;
        found = each;
        *first = key;
    }
    return found;
}

/* Returns the queue that must read before it can go on, or NULL. */
static queue *discard_over_length(backlog *home) {
    tallies *all = &home->tallies;
    if (!all->limit || all->rejects) return NULL;
    uint64_t greatest = greatest_length(home);
    if (greatest <= all->limit || greatest == UINT64_MAX) return NULL;
    LIST_EACH (each, &home->queues, queue, in_backlog)
        if (discard_is_deferred(each)) return NULL;
    LIST_EACH (each, &home->queues, queue, in_backlog)
        if (!each->parked && range_to_count(each)) return each;

    policy_key on_disk = {0};
    queue *reader = find_first_on_disk(home, &on_disk);
    /* The tally stays on top until its last claim takes it away. As at a consumer's own limit, the
     * events in flight never cost the last one that waits. */
    while (all->length > all->limit) {
        if (!all->victims.top || (all->discard != POLICY_LIFO && heap_has_one(&all->victims)))
            return reader;
        const tally *victim = OWNER_OF(all->victims.top, tally, in_victims);
        policy_key key = {victim->qos, victim->position};
        if (reader && !key_discarded_before(all->discard, key, on_disk)) return reader;
        claim_discard(LIST_FRONT(&victim->claims, claim, in_tally), 1, false, DISCARD_LIMIT);
    }
    return NULL;
}

void length_limit_enforce(backlog *home) {
    await_queue(home, discard_over_length(home));
}

/* New events would otherwise keep pushing out those that are being read for its consumer. */
static bool reads_at_limit(const queue *one) {
    const tallies *all = &one->backlog->tallies;
    return one->reads_to_send && ((one->limit && one->pending - one->maybe_handled >= one->limit) ||
                                  (all->limit && !all->rejects && all->length >= all->limit));
}

bool length_limit_is_behind(const backlog *home) {
    if (home->tallies.awaited) return true;
    if (!home->log.ranges) return false;
    LIST_EACH (each, &home->queues, queue, in_backlog)
        if (!each->parked && (queue_range_to_discard(each) || reads_at_limit(each))) return true;
    return false;
}

void length_limit_enforce_all(backlog *home) {
    LIST_EACH (each, &home->queues, queue, in_backlog) discard_enforce(each);
    length_limit_enforce(home);
}
