/* Deciding which events a queue is owed. */
#include "ncservice/engine/match.h"

#include <stdlib.h>

#include "ncservice/engine/consumer.h"
#include "ncservice/engine/source.h"
#include "ncservice/engine/stretch.h"

candidates match_prepare(entry *batch, const batch_map *map) {
    const channel *home = batch->source->channel;
    terms *all = home->engine->terms;
    bool alike = true;
    for (uint32_t i = 0; i < (map->has_envelopes ? batch->count : 1); i++) {
        event_record event = batch_record(batch->frame, map, i);
        all[i] = terms_read(&event, batch);
        alike &= terms_equal(&all[i], &all[0]);
    }
    return (candidates){.entry = batch, .map = map, .terms = all, .alike = alike};
}

/* One queue's pass over one entry. */
typedef struct pass {
    const candidates *events;
    view *view;
    /* A failure is put into words only once a pass, unless several filters take turns at it. */
    condition *failed;
    const bound_filter *failed_as;
    filter_fault fault;
} pass;

static void explain_failure(pass *self) {
    if (!self->failed) return;
    char text[ERROR_SIZE];
    filter_explain(self->failed_as, &self->fault, text, sizeof text);
    error_set("%s", text);
    free(self->failed->last_error);
    self->failed->last_error = strdup(ncs_last_error());
    if (!self->failed->warned) consumer_warn(self->view->queue->consumer);
}

static void note_failure(pass *self, condition *failed, const bound_filter *bound,
                         const filter_fault *fault) {
    failed->errors++;
    if (self->failed != failed) explain_failure(self);
    self->failed = failed;
    self->failed_as = bound;
    self->fault = *fault;
    self->view->queue->consumer->filter_errors++;
}

static bool is_wanted(pass *self, uint32_t index) {
    const candidates *events = self->events;
    if (events->wanted && (events->decided || !events->wanted[index])) return events->wanted[index];
    const route *way = &self->view->routing.routes[events->map->offers[index]];
    if (!way->filters) return way->subscription != NULL;
    event_record raw = batch_record(events->entry->frame, events->map, index);
    filter_event event = {raw.envelope, raw.envelope_size, raw.body, raw.body_size,
                          events->entry->accepted.utc};
    for (size_t i = 0; i < way->subscription->condition_count; i++) {
        filter_fault fault;
        filter_result result = filter_run(way->filters[i], &event, &fault);
        if (result == FILTER_MATCH) return true;
        if (result == FILTER_FAILED)
            note_failure(self, way->subscription->conditions[i], way->filters[i], &fault);
    }
    return false;
}

static const terms *terms_of(const candidates *events, uint32_t index) {
    return &events->terms[events->alike ? 0 : index];
}

static bool claim_run(const pass *self, uint32_t first, uint32_t end) {
    queue *owner = self->view->queue;
    const group *team = owner->consumer->group;
    if (team && team->stopped && !self->events->wanted) {
        owner->discarded[DISCARD_DISMISSED] += end - first;
        queue_changed(owner);
        return true;
    }
    return first == end || claim_new(self->view, self->events->entry, (span){first, end - first},
                                     terms_of(self->events, first));
}

static bool claim_runs(pass *self) {
    const candidates *events = self->events;
    uint32_t count = events->entry->count, first = 0;
    bool singly = self->view->queue->channel->ledger.limit;
    if (events->map->one_offer && !events->wanted) {
        const route *only = &self->view->routing.routes[events->map->offers[0]];
        if (!only->subscription) return true;
        if (!only->filters && events->alike && !singly) return claim_run(self, 0, count);
    }
    for (uint32_t i = 0; i < count; i++) {
        bool wanted = is_wanted(self, i);
        if (wanted && !singly && terms_equal(terms_of(events, first), terms_of(events, i)))
            continue;
        if (!claim_run(self, first, i)) return false;
        first = wanted ? i : i + 1;
    }
    return claim_run(self, first, count);
}

void match_narrow_to_replay(candidates *events, const queue *target, uint32_t first, bool owed,
                            bool *wanted) {
    const entry *batch = events->entry;
    for (uint32_t i = 0; i < batch->count; i++)
        wanted[i] = i >= first &&
                    (owed || terms_of(events, i)->deadline > target->channel->engine->now.steady) &&
                    batch_record(batch->frame, events->map, i).time >= target->replay_since;
    events->wanted = wanted;
}

ncs_status match_entry(queue *target, const candidates *events) {
    static const terms unconditional = {.deadline = NEVER};
    if (!target->ready && !events->decided) return NCS_OK;
    entry *batch = events->entry;
    pass self = {.events = events, .view = view_open(target, batch->source)};
    bool claimed =
        self.view && (target->consumer ? claim_runs(&self)
                                       : claim_new(self.view, batch, (span){0, batch->count},
                                                   &unconditional) != NULL);
    explain_failure(&self);
    if (claimed) return NCS_OK;
    queue_withdraw(batch, target);
    return fail_memory();
}

ncs_status match_held(queue *target, const queue *held) {
    batch_map *map = &target->channel->engine->map;
    ncs_status status = NCS_OK;
    LIST_EACH (each, &held->claims, claim, in_queue) {
        entry *batch = each->entry;
        if (status || !target->ready) break;
        if (batch && batch->frame) {
            /* Its row was written with no share for this queue, so the claims must not fold. */
            if (batch->stored) target->replay_until = entry_end(batch);
            status = batch_scan(batch->frame, map);
            if (status) break;
            candidates events = match_prepare(batch, map);
            status = match_entry(target, &events);
            queue_commit(batch, target, NULL);
            continue;
        }
        uint64_t from = batch ? batch->position : stretch_of(each)->row;
        uint64_t until = batch ? entry_end(batch) : stretch_of(each)->until;
        status = stretch_append(
            target, &(stretch){.row = from, .position = from, .until = until, .unmatched = true});
    }
    return status;
}
