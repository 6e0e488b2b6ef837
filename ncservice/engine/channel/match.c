/* Deciding which events a queue is owed. */
#include "ncservice/engine/channel/match.h"

#include <stdlib.h>

#include "ncservice/engine/backlog/disk_range.h"
#include "ncservice/engine/backlog/source.h"
#include "ncservice/engine/roles/consumer/consumer.h"
#include "ncservice/engine/roles/group/variant.h"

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
    /* An event is owed if any of these wants it. Only a group has more than one. */
    const routing *routings[MAX_VARIANTS];
    size_t routing_count;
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

static void note_failure(void *user, condition *failed, const bound_filter *bound,
                         const filter_fault *fault) {
    pass *self = user;
    failed->errors++;
    if (self->failed != failed) explain_failure(self);
    self->failed = failed;
    self->failed_as = bound;
    self->fault = *fault;
    self->view->queue->consumer->filter_errors++;
}

static bool passes(pass *self, const route *way, uint32_t index) {
    const candidates *events = self->events;
    if (!way->filters) return way->subscription != NULL;
    event_record raw = batch_record(events->entry->frame, events->map, index);
    return route_passes(way, &raw, events->entry->accepted.utc, note_failure, self);
}

static bool is_wanted(pass *self, uint32_t index) {
    const candidates *events = self->events;
    if (events->wanted && (events->decided || !events->wanted[index])) return events->wanted[index];
    for (size_t i = 0; i < self->routing_count; i++)
        if (passes(self, &self->routings[i]->routes[events->map->offers[index]], index))
            return true;
    return false;
}

static const terms *terms_of(const candidates *events, uint32_t index) {
    return &events->terms[events->alike ? 0 : index];
}

static bool claim_run(const pass *self, uint32_t first, uint32_t end) {
    queue *owner = self->view->queue;
    const group *team = owner->consumer->group;
    if (team && team->stopped && !self->events->wanted) {
        outcome_record_unqueued(owner, DISCARD_DISMISSED, end - first);
        return true;
    }
    return first == end || claim_new(self->view, self->events->entry, (span){first, end - first},
                                     terms_of(self->events, first));
}

static bool claim_runs(pass *self) {
    const candidates *events = self->events;
    uint32_t count = events->entry->count, first = 0;
    bool singly = self->view->queue->channel->ledger.limit;
    if (events->map->one_offer && !events->wanted && self->routing_count == 1) {
        const route *only = &self->routings[0]->routes[events->map->offers[0]];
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
    for (uint32_t i = 0; i < batch->count; i++) {
        bool gone = terms_of(events, i)->deadline <= target->channel->engine->now.steady ||
                    source_is_purged(batch->source, events->map->offers[i], batch->position);
        wanted[i] = i >= first && (owed || !gone) &&
                    batch_record(batch->frame, events->map, i).time >= target->replay_since;
    }
    events->wanted = wanted;
}

/* False when out of memory. */
static bool find_routings(pass *self, const consumer *reader) {
    self->routing_count = 0;
    if (!reader->group) {
        self->routings[self->routing_count++] = &self->view->routing;
        return true;
    }
    LIST_EACH (each, &reader->group->variants, variant, in_group) {
        if (each->retired) continue;
        const routing *ways = routings_open(&each->routings, &each->interest, self->view->source);
        if (!ways) return false;
        self->routings[self->routing_count++] = ways;
    }
    return true;
}

ncs_status match_entry(queue *target, const candidates *events) {
    static const terms unconditional = {.deadline = NEVER};
    if ((!target->ready || (target->parked && !events->wanted)) && !events->decided) return NCS_OK;
    entry *batch = events->entry;
    pass self; /* its routings are many, and left unset */
    self.events = events;
    self.view = view_open(target, batch->source);
    self.failed = NULL;
    bool claimed =
        self.view && (target->consumer ? find_routings(&self, target->consumer) && claim_runs(&self)
                                       : claim_new(self.view, batch, (span){0, batch->count},
                                                   &unconditional) != NULL);
    explain_failure(&self);
    if (claimed) return NCS_OK;
    queue_withdraw(batch, target);
    return fail_memory();
}

static ncs_status match_queue_again(queue *target) {
    batch_map *map = &target->channel->engine->map;
    LIST_EACH (each, &target->channel->shelf.outgoing, entry, in_line) {
        if (each->position >= target->rematch_until) break;
        if (each->repeat || each->position < target->rematch_from) continue;
        queue_withdraw(each, target);
        ncs_status status = batch_scan(each->frame, map);
        if (status) return status;
        candidates events = match_prepare(each, map);
        status = match_entry(target, &events);
        if (status) return status;
    }
    target->rematch_until = 0;
    queue_changed(target);
    return NCS_OK;
}

ncs_status match_again(channel *home) {
    ncs_status status = NCS_OK;
    LIST_EACH (each, &home->queues, queue, in_channel) {
        /* A group that has been stopped since would dismiss what it is owed. */
        const group *team = each->consumer->group;
        if (!status && each->rematch_until > home->committed && !(team && team->stopped))
            status = match_queue_again(each);
    }
    return status;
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
            bool wanted[BATCH_MAX_EVENTS] = {false};
            memset(wanted + each->events.first, true, each->events.count);
            /* A purge of one type leaves a part of a batch. */
            if (each->events.count < batch->count) events.wanted = wanted;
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
