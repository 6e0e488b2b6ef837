/* A simulated program. */
#include "tests/unit/engine/sim_program.h"

static uint64_t total_in(const Ncs__Losses *losses, told_kind kind) {
    const uint64_t totals[TOLD_KINDS] = {losses->limit, losses->expired, losses->purged,
                                         losses->lapsed, losses->gaps};
    return totals[kind];
}

static void write_told(sim_program *self) {
    Ncs__Ack *ack = &self->consumer->ack;
    ack->told_limit = self->heard[TOLD_LIMIT];
    ack->told_expired = self->heard[TOLD_EXPIRED];
    ack->told_purged = self->heard[TOLD_PURGED];
    ack->told_lapsed = self->heard[TOLD_LAPSED];
    ack->told_gaps = self->heard[TOLD_GAPS];
    ack->told_gap = true;
}

ncs_status program_attach(sim_program *self, experience *into) {
    sim_consumer *own = self->consumer;
    size_t sessions = own->sessions;
    ncs_status status = attach_consumer(own);
    if (status || own->sessions == sessions) return status;
    into->told[TOLD_GAPS] += own->gap || (sessions && !own->kept);
    for (told_kind kind = 0; kind < TOLD_KINDS; kind++)
        self->heard[kind] = MAX(own->kept ? self->heard[kind] : 0, total_in(&own->told, kind));
    if (!own->kept || !sessions || own->wants.group) {
        self->expired = own->dropped.expired;
        self->purged = own->dropped.purged;
    }
    own->ack.expired = self->expired - own->dropped.expired;
    own->ack.purged = self->purged - own->dropped.purged;
    write_told(self);
    return NCS_OK;
}

/* `number` counts the session's events from 0. */
static bool is_purged(const sim_consumer *own, uint64_t number) {
    return number < own->losses.purge_through ||
           arrival_at(own, number)->header.flags & DELIVERY_PURGED;
}

uint64_t program_unpurged(const sim_program *self) {
    uint64_t count = 0;
    for (uint64_t i = 0; i < program_unsettled(self); i++)
        count += !is_purged(self->consumer, self->consumer->ack.settled + i);
    return count;
}

/* A group's job also loses a try with each worker that goes away with it. */
static void check_try(const sim_program *self, const sim_arrival *next, experience *into) {
    uint32_t number = next->number;
    if (into->handled[number]) fail_msg("event %u is handled twice", number);
    if (into->rejected[number]) fail_msg("event %u comes after it was rejected", number);
    assert_in_range(next->header.failures, into->least_tries[number],
                    self->consumer->wants.group ? GROUP_TRIES - 1 : into->most_tries[number]);
    if (into->positions[number]) assert_int_equal(next->position, into->positions[number]);
    into->positions[number] = next->position;
}

void program_fail(sim_program *self, Ncs__Outcome__Kind kind, int64_t delay, bool counts,
                  experience *into) {
    sim_consumer *own = self->consumer;
    if (!program_unsettled(self)) return;
    const sim_arrival *next = arrival_at(own, own->ack.settled);
    if (self->seen[next->number] || is_purged(own, own->ack.settled) ||
        next->header.deadline <= rig_steady())
        return;
    check_try(self, next, into);
    into->least_tries[next->number] = next->header.failures + counts;
    into->most_tries[next->number] = next->header.failures + 1;
    into->rejected[next->number] = counts && kind == NCS__OUTCOME__KIND__REJECT;
    fail_next(own, kind, delay);
}

void program_settle(sim_program *self, uint64_t count, experience *into) {
    sim_consumer *own = self->consumer;
    for (; count; count--) {
        const sim_arrival *next = arrival_at(own, own->ack.settled++);
        assert_in_range(next->number, 1, PROGRAM_EVENTS - 1);
        if (self->seen[next->number]) continue;
        self->seen[next->number] = true;
        if (is_purged(own, own->ack.settled - 1)) {
            own->ack.purged++;
            self->purged++;
            into->told[TOLD_PURGED]++;
        } else if (next->header.deadline <= rig_steady()) {
            own->ack.expired++;
            self->expired++;
            into->told[TOLD_EXPIRED]++;
        } else {
            check_try(self, next, into);
            into->handled[next->number] = true;
            into->handled_count++;
        }
    }
}

void program_acknowledge(sim_program *self, experience *into) {
    sim_consumer *own = self->consumer;
    for (told_kind kind = 0; kind < TOLD_KINDS; kind++) {
        uint64_t total = MAX(total_in(&own->losses, kind), self->heard[kind]);
        into->told[kind] += total - self->heard[kind];
        self->heard[kind] = total;
    }
    write_told(self);
    acknowledge(own, 0);
}
