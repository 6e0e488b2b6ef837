/* The two steps of accepting a batch: taking it, and committing it. */
#include "ncservice/engine/channel/acceptance.h"

#include <stdlib.h>
#include <string.h>

#include "ncservice/engine/backlog/amendment.h"
#include "ncservice/engine/backlog/batch_writes.h"
#include "ncservice/engine/backlog/claim.h"
#include "ncservice/engine/backlog/discard.h"
#include "ncservice/engine/backlog/length_limit.h"
#include "ncservice/engine/channel/match.h"

static void show_to_watchers(channel *home, entry *batch, const batch_map *map) {
    if (!home->counts[KIND_WATCHER] || (!map && batch_scan(batch->frame, &home->service->map)))
        return;
    LIST_EACH (each, &home->by_kind[KIND_WATCHER], member, in_channel)
        each->role->accepted(each, batch, map ? map : &home->service->map);
}

/* `map` may be NULL. */
static void commit(channel *home, entry *batch, const batch_map *map) {
    source *from = batch->source;
    claims_commit(batch, NULL, NULL);
    discard_note_new_claims(batch, NULL);
    home->backlog.committed = entry_end(batch);
    if (batch->repeat) return;
    keep_last_note_accepted(&home->last);
    home->accepted += batch->count;
    home->awaiting -= batch->count;
    from->accepted = batch->last_sequence;
    if (from->has_supplier) {
        member *sender = table_find(&home->members, &from->identity, sizeof from->identity);
        sender->role->accepted(sender, batch, map);
    }
    first_events_note(&home->first, batch);
    show_to_watchers(home, batch, map);
}

/* Nobody's deadlines apply to the events that are held after a restart. */
static ncs_status hold(queue *held, entry *batch) {
    static const event_qos unconditional = {.deadline = NEVER};
    queue_source *from = queue_open_source(held, batch->source->id);
    return from && claim_new(from, batch, (span){0, batch->count}, &unconditional) ? NCS_OK
                                                                                   : fail_memory();
}

static ncs_status stage_claims(channel *home, entry *added, const batch_map *map,
                               subscriber *only) {
    candidates events = match_prepare(added, map);
    if (only) {
        bool wanted[BATCH_MAX_EVENTS];
        memset(wanted, true, added->count);
        events.wanted = wanted;
        events.decided = !added->original;
        if (added->original) match_narrow_to_replay(&events, only, 0, false, wanted);
        return match_entry(only, &events);
    }
    ncs_status status = home->held ? hold(home->held, added) : NCS_OK;
    LIST_EACH (each, &home->by_kind[KIND_CONSUMER], subscriber, member.in_channel)
        if (!status) status = match_entry(each, &events);
    return status;
}

/* With `only`, for that subscriber alone. */
static ncs_status take(channel *home, entry *added, const batch_map *map, subscriber *only) {
    backlog *events = &home->backlog;
    source *from = added->source;
    /* Every claim is made before any is queued, so that a failure leaves nothing behind. */
    ncs_status status = stage_claims(home, added, map, only);
    if (!status && events->keeps_events && !batch_writes_add(added)) status = fail_memory();
    if (status) {
        claims_withdraw(added, NULL);
        entry_release(added);
        return status;
    }

    events->position += added->count;
    source_note_batch(from, map, events->position);
    if (added->resent) events->resent_until = events->position;
    if (!added->repeat) {
        home->awaiting += added->count;
        from->taken = added->last_sequence;
        source_mark_changed(from);
        if (events->settings->keep_last) keep_last_note(&home->last, added, map);
    }
    if (!events->keeps_events) {
        entry_line_up_to_spill(added);
        commit(home, added, map);
    }
    entry_release(added);
    if (!events->keeps_events) length_limit_enforce_all(events);
    return NCS_OK;
}

ncs_status acceptance_take(channel *home, entry *added, const batch_map *map) {
    return take(home, added, map, NULL);
}

/* Late joiners */

static ncs_status repeat_for(subscriber *joiner, const entry *earlier) {
    channel *home = joiner->member.channel;
    batch_map *map = &home->service->map;
    entry *copy = keep_last_repeat(earlier, home->backlog.position, map);
    return copy ? take(home, copy, map, joiner) : fail_memory();
}

ncs_status acceptance_repeat_last(subscriber *joiner) {
    return acceptance_repeat_last_from(joiner, 0);
}

ncs_status acceptance_repeat_last_from(subscriber *joiner, uint64_t position) {
    channel *home = joiner->member.channel;
    size_t count = 0;
    entry **kept = keep_last_list(&home->last, &count);
    if (!kept) return fail_memory();
    joiner->rematch_from = home->backlog.position;
    ncs_status status = NCS_OK;
    for (size_t i = 0; i < count && !status; i++)
        if (kept[i]->position >= position) status = repeat_for(joiner, kept[i]);
    free(kept);

    const list *unstored[] = {&home->backlog.log.writing, &home->backlog.log.outgoing};
    for (size_t i = 0; i < COUNT_OF(unstored) && home->backlog.keeps_events; i++)
        LIST_EACH (each, unstored[i], entry, in_line)
            if (!status && !each->repeat) status = repeat_for(joiner, each);
    return status;
}

ncs_status acceptance_give(subscriber *target, source *from, blob *frame) {
    channel *home = target->member.channel;
    batch_map *map = &home->service->map;
    ncs_status status = batch_scan(frame, map);
    if (status) return status;
    entry *added = entry_new(from, frame, map, home->backlog.position);
    if (!added) return fail_memory();
    added->repeat = true;
    from->taken = from->accepted = from->settled = added->last_sequence;

    return take(home, added, map, target);
}

/* Storing */

void acceptance_collect(channel *home, buffer *changes, bool partial) {
    backlog *events = &home->backlog;
    if (events->keeps_events && events->shared->durable.trouble.status)
        changes->failed |= match_again(home) != NCS_OK;
    amendments_collect(events, changes);
    batch_writes_collect(events, changes, partial);
}

void acceptance_written(channel *home, bool succeeded) {
    backlog *events = &home->backlog;
    if (!succeeded) {
        batch_writes_failed(events);
        return;
    }
    amendments_written(events);
    for (entry *each; (each = batch_writes_next_written(events));) {
        if (events->keeps_events) commit(home, each, NULL);
        entry_release(each);
    }
    length_limit_enforce_all(events);
}
