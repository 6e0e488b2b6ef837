/* Runs a consumer's subscriptions and filters over a batch, and makes a claim for each run of
 * events that match. */
#include "ncservice/engine/channel/match.h"

#include <stdlib.h>
#include <string.h>

#include "ncservice/engine/backlog/claim.h"
#include "ncservice/engine/backlog/discard.h"
#include "ncservice/engine/backlog/disk_range.h"

candidates match_prepare(entry *batch, const batch_map *map) {
    const backlog *home = batch->source->backlog;
    event_qos *all = home->shared->qos;
    bool alike = true;
    for (uint32_t i = 0; i < (map->has_envelopes ? batch->count : 1); i++) {
        event_record event = batch_record(batch->frame, map, i);
        all[i] = event_qos_read(&event, batch->defaults, batch->accepted, home->may_delay);
        alike &= event_qos_equal(&all[i], &all[0]);
    }
    return (candidates){.entry = batch, .map = map, .qos = all, .alike = alike};
}

/* One subscriber's pass over one entry. */
typedef struct matching {
    const candidates *events;
    subscriber *target;
    queue_source *from;
    const type_match *matches[MAX_SELECTORS]; /* of each selector, by offer */
    size_t match_count;

    /* A failure is put into words only once a pass, unless several filters take turns at it. */
    subscription_filter *failed;
    const bound_filter *failed_as;
    filter_fault fault;
} matching;

static void explain_failure(matching *self) {
    if (!self->failed) return;
    char text[ERROR_SIZE];
    filter_explain(self->failed_as, &self->fault, text, sizeof text);
    error_set("%s", text);
    free(self->failed->last_error);
    self->failed->last_error = strdup(ncs_last_error());
    if (!self->failed->warned) subscriber_warn(self->target);
}

static void note_failure(void *user, subscription_filter *failed, const bound_filter *bound,
                         const filter_fault *fault) {
    matching *self = user;
    failed->errors++;
    if (self->failed != failed) explain_failure(self);
    self->failed = failed;
    self->failed_as = bound;
    self->fault = *fault;
    self->target->filter_errors++;
}

static bool passes(matching *self, const type_match *type, uint32_t index) {
    const candidates *events = self->events;
    if (!type->filters) return type->subscription != NULL;
    event_record raw = batch_record(events->entry->frame, events->map, index);
    return type_match_wants(type, &raw, events->entry->accepted.utc, note_failure, self);
}

static bool is_wanted(matching *self, uint32_t index) {
    const candidates *events = self->events;
    if (events->wanted && (events->decided || !events->wanted[index])) return events->wanted[index];
    for (size_t i = 0; i < self->match_count; i++)
        if (passes(self, &self->matches[i][events->map->offers[index]], index)) return true;
    return false;
}

static const event_qos *qos_of(const candidates *events, uint32_t index) {
    return &events->qos[events->alike ? 0 : index];
}

static bool claim_run(const matching *self, uint32_t first, uint32_t end) {
    if (self->target->dismisses && !self->events->wanted) {
        queue_record_unqueued(&self->target->queue, DISCARD_DISMISSED, end - first);
        return true;
    }
    return first == end || claim_new(self->from, self->events->entry, (span){first, end - first},
                                     qos_of(self->events, first));
}

static bool claim_runs(matching *self) {
    const candidates *events = self->events;
    uint32_t count = events->entry->count, first = 0;
    bool singly = self->target->queue.backlog->tallies.limit;
    if (events->map->one_offer && !events->wanted && self->match_count == 1) {
        const type_match *only = &self->matches[0][events->map->offers[0]];
        if (!only->subscription) return true;
        if (!only->filters && events->alike && !singly) return claim_run(self, 0, count);
    }
    for (uint32_t i = 0; i < count; i++) {
        bool wanted = is_wanted(self, i);
        if (wanted && !singly && event_qos_equal(qos_of(events, first), qos_of(events, i)))
            continue;
        if (!claim_run(self, first, i)) return false;
        first = wanted ? i : i + 1;
    }
    return claim_run(self, first, count);
}

void match_narrow_to_replay(candidates *events, const subscriber *target, uint32_t first, bool owed,
                            bool *wanted) {
    const entry *batch = events->entry;
    int64_t now = target->member.channel->service->now.steady;
    for (uint32_t i = 0; i < batch->count; i++) {
        bool gone = qos_of(events, i)->deadline <= now ||
                    source_is_purged(batch->source, events->map->offers[i], batch->position);
        wanted[i] = i >= first && (owed || !gone) && batch->accepted.utc >= target->replay_since;
    }
    events->wanted = wanted;
}

/* False when out of memory. */
static bool find_matches(matching *self) {
    self->match_count = 0;
    LIST_EACH (each, &self->target->selectors, selector, in_subscriber) {
        if (each->retired) continue;
        const type_match *types = selector_matches(each, self->events->entry->source);
        if (!types) return false;
        self->matches[self->match_count++] = types;
    }
    return true;
}

ncs_status match_entry(subscriber *target, const candidates *events) {
    if ((!target->ready || (target->queue.parked && !events->wanted)) && !events->decided)
        return NCS_OK;
    matching self; /* it is large, so what is not needed is left unset */
    self.events = events;
    self.target = target;
    self.from = queue_open_source(&target->queue, events->entry->source->id);
    self.failed = NULL;
    bool claimed = self.from && find_matches(&self) && claim_runs(&self);
    explain_failure(&self);
    if (claimed) return NCS_OK;
    claims_withdraw(events->entry, &target->queue);
    return fail_memory();
}

/* Matching later */

static ncs_status match_unstored(subscriber *target) {
    backlog *home = target->queue.backlog;
    batch_map *map = &home->service->map;
    LIST_EACH (each, &home->log.outgoing, entry, in_line) {
        if (each->position >= target->rematch_until) break;
        if (each->repeat || each->position < target->rematch_from) continue;
        claims_withdraw(each, &target->queue);
        ncs_status status = batch_scan(each->frame, map);
        if (status) return status;
        candidates events = match_prepare(each, map);
        status = match_entry(target, &events);
        if (status) return status;
    }
    target->rematch_until = 0;
    queue_mark_changed(&target->queue);
    return NCS_OK;
}

ncs_status match_again(channel *home) {
    ncs_status status = NCS_OK;
    /* A group that has been stopped since would dismiss what it is owed. */
    LIST_EACH (each, &home->by_kind[KIND_CONSUMER], subscriber, member.in_channel)
        if (!status && each->rematch_until > home->backlog.committed && !each->dismisses)
            status = match_unstored(each);
    return status;
}

static ncs_status match_held_claim(subscriber *target, const claim *held) {
    entry *batch = held->entry;
    batch_map *map = &target->member.channel->service->map;
    /* Its row was written with no share for this queue, so the claims must not fold. */
    if (batch->stored) target->queue.replay_until = entry_end(batch);
    ncs_status status = batch_scan(batch->frame, map);
    if (status) return status;
    candidates events = match_prepare(batch, map);
    bool wanted[BATCH_MAX_EVENTS] = {false};
    memset(wanted + held->events.first, true, held->events.count);
    /* A purge of one type leaves a part of a batch. */
    if (held->events.count < batch->count) events.wanted = wanted;
    status = match_entry(target, &events);
    claims_commit(batch, &target->queue, NULL);
    discard_note_new_claims(batch, &target->queue);
    return status;
}

ncs_status match_held(subscriber *target, const queue *held) {
    ncs_status status = NCS_OK;
    LIST_EACH (each, &held->claims, claim, in_queue) {
        const entry *batch = each->entry;
        if (status || !target->ready) break;
        if (!batch)
            status = disk_range_append_replay(&target->queue, claim_range(each)->rows.from,
                                              claim_range(each)->rows.until);
        else if (!batch->frame)
            status = disk_range_append_replay(&target->queue, batch->position, entry_end(batch));
        else
            status = match_held_claim(target, each);
    }
    return status;
}
