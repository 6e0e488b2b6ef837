/* Acting on the outcomes in an acknowledgement, and choosing the pause before each retry. */
#include "ncservice/engine/roles/consumer/retries.h"

#include <string.h>

#include "base/text.h"
#include "ncservice/engine/backlog/claim.h"
#include "ncservice/engine/backlog/discard.h"

#define FIRST_DELAY (100 * MILLISECOND)
#define LONGEST_DELAY (10 * SECOND)

static subscriber *owner_of(const retries *self) {
    return self->flight->owner;
}

void retries_init(retries *self, flight *sending, dead_letters *dead) {
    *self = (retries){.flight = sending, .dead = dead, .shared = self};
}

void retries_free(retries *self) {
    blob_release(self->reason);
}

void retries_follow(retries *self, retries *shared) {
    self->shared = shared ? shared : self;
}

void retries_set_limit(retries *self, uint32_t max_deliveries) {
    self->max_deliveries = max_deliveries;
}

/* A client's text, made safe to log and to show. Without the memory the last reason stays. */
static void set_reason(retries *self, const char *given) {
    char text[MAX_REASON + 1];
    text_escape(text, sizeof text, given);
    blob *copy = blob_copy(text, strlen(text) + 1);
    if (!copy) return;
    blob_release(self->reason);
    self->reason = copy;
}

/* One failed try */

static int64_t growing_delay(uint32_t earlier) {
    return MIN(FIRST_DELAY << MIN(earlier, 10U), LONGEST_DELAY);
}

/* An outage of something that every job needs would otherwise use up the tries of them all. */
static void pause_if_failing(retries *self, uint64_t position) {
    uint64_t handled = owner_of(self)->queue.outcomes[OUTCOME_HANDLED];
    if (handled != self->handled) self->failed_count = self->pauses = 0;
    self->handled = handled;
    bool is_new = self->failed_count < FAILING_STREAK;
    for (size_t i = 0; i < self->failed_count; i++) is_new &= self->failed[i] != position;
    if (is_new) self->failed[self->failed_count++] = position;
    if (self->failed_count == FAILING_STREAK && !flight_is_paused(self->flight))
        flight_pause(self->flight, growing_delay(self->pauses++));
}

static void count_failure(retries *self, claim *failed) {
    retries *shared = self->shared;
    doubts *own = &owner_of(shared)->doubts;
    claim_set_failures(failed, failed->failures + (failed->failures < UINT32_MAX - 1));
    own->marked_until = MAX(own->marked_until, entry_end(failed->entry));
    shared->time = failed->queue->backlog->service->now.utc;
    shared->deliveries = failed->failures;
    queue_mark_changed(failed->queue);
}

static void end_tries(retries *shared, claim *failed) {

    if (owner_of(shared)->member.durable)
        dead_letters_add(shared->dead, failed, shared->reason);
    else
        claim_settle(failed, failed->events.count, DISCARD_FAILED, failed->queue);
}

/* Returns whether there is one. */
static bool prepare_next_try(retries *shared, claim *failed) {
    if (failed->last_try ||
        (shared->max_deliveries && failed->failures >= shared->max_deliveries)) {
        end_tries(shared, failed);
        return false;
    }
    claim_store_failures(failed);
    return true;
}

static void retry(retries *self, claim *failed, int64_t delay) {
    subscriber *own = owner_of(self);
    if (own->is_worker) pause_if_failing(self, claim_position(failed));
    if (!prepare_next_try(self->shared, failed)) return;
    if (delay <= 0) delay = growing_delay(failed->failures - 1);
    if (own->is_worker)
        failed->qos.start = clock_after(own->queue.backlog->service->now.steady, delay);
    else
        flight_pause(self->flight, delay);
    claim_put_back(failed);
    /* The next try waits until the count is stored, so that no restart lowers it. */
    if (own->queue.backlog->keeps_events) member_await_write(&own->member);
}

/* Acknowledgements */

static void apply(retries *self, claim *settled, const Ncs__Outcome *result) {
    if (result->kind == NCS__OUTCOME__KIND__HANDLED) {
        claim_settle(settled, settled->events.count, OUTCOME_HANDLED, &owner_of(self)->queue);
        return;
    }
    count_failure(self, settled);
    if (result->kind == NCS__OUTCOME__KIND__RETRY)
        retry(self, settled, result->delay);
    else
        end_tries(self->shared, settled);
}

static ncs_status check_outcomes(const retries *self, const Ncs__Ack *ack) {
    uint64_t sent = self->flight->sent - self->flight->session_start, least = 0;
    for (size_t i = 0; i < ack->n_outcomes; i++) {
        const Ncs__Outcome *each = ack->outcomes[i];
        if ((unsigned)each->kind > NCS__OUTCOME__KIND__RETURN || each->first < least ||
            each->first > sent || each->count > sent - each->first)
            return fail(NCS_PROTOCOL, "an acknowledgement does not fit what was sent");
        least = each->first + each->count;
    }
    return NCS_OK;
}

/* Events are settled in the order of their numbers, so that as few as can be leave out of turn. */
ncs_status retries_take_ack(retries *self, const Ncs__Ack *ack, bool after_restart) {
    flight *sending = self->flight;
    ack_totals totals;
    ncs_status status = flight_check_ack(sending, ack, after_restart, &totals);
    if (!status) status = check_outcomes(self, ack);
    claim *next = NULL;
    for (size_t i = 0; i < ack->n_outcomes && !status; i++) {
        const Ncs__Outcome *each = ack->outcomes[i];
        uint64_t first = sending->session_start + each->first;
        if (!i || sending->settled < totals.settled) {
            flight_settle(sending, &totals, first);
            next = LIST_FRONT(&sending->claims, claim, in_flight);
        }
        if (each->kind == NCS__OUTCOME__KIND__RETURN) {
            flight_return(sending, first);
            break;
        }
        bool has_reason = each->kind == NCS__OUTCOME__KIND__HANDLED;
        for (claim *found;
             (found = flight_take_out(sending, &next, first, first + each->count, &status));
             has_reason = true) {
            if (!has_reason) set_reason(self->shared, each->reason);
            apply(self, found, each);
        }
    }
    if (status) return status;
    flight_settle(sending, &totals, UINT64_MAX);
    flight_note_taken(sending, ack->taken);
    if (!ack->n_outcomes) return NCS_OK;
    queue *supply = &owner_of(self->shared)->queue;
    discard_before(supply, supply->purged_until, DISCARD_PURGED);
    discard_enforce(supply);
    return NCS_OK;
}

void retries_abandon_jobs(retries *self) {
    flight *sending = self->flight;
    claim *next = LIST_FRONT(&sending->claims, claim, in_flight);
    ncs_status status = NCS_OK;
    if (next) {
        error_set("%s left it unfinished", member_describe(&owner_of(self)->member).text);
        set_reason(self->shared, ncs_last_error());
    }
    for (claim *each; (each = flight_take_out(sending, &next, 0, UINT64_MAX, &status));) {
        count_failure(self, each);
        if (prepare_next_try(self->shared, each)) claim_put_back(each);
    }
}

/* Operators */

void retries_give_up(retries *self, claim *failed, const char *reason) {
    if (reason) set_reason(self, reason);
    claim_take(failed);
    end_tries(self, failed);
}

void retries_end_set_aside(retries *self) {
    /* Otherwise a death in the loop could free the dying claim that the loop comes to next. */
    dead_letters_run(self->dead);
    LIST_EACH (each, &owner_of(self)->queue.claims, claim, in_queue)
        if (each->last_try && each->state != CLAIM_TAKEN && !each->maybe_handled)
            retries_give_up(self, each, NULL);
}

uint64_t retries_set_aside(retries *self) {
    uint64_t count = 0;
    LIST_EACH (each, &owner_of(self)->queue.claims, claim, in_queue) {
        if (!each->failures || each->dying) continue;
        count += each->events.count;
        each->last_try = true;
    }
    retries_end_set_aside(self);
    if (count) flight_resume(self->flight);
    return count;
}

/* Storing */

void retries_store(const retries *self, Ncs__StoredConsumerProgress *record) {
    if (!self->reason) return;
    record->failure_reason = (char *)self->reason->data;
    record->failure_time = self->time;
    record->failure_deliveries = self->deliveries;
}

void retries_restore(retries *self, const Ncs__StoredConsumerProgress *record) {
    if (!record->failure_time) return;
    set_reason(self, record->failure_reason);
    self->time = record->failure_time;
    self->deliveries = record->failure_deliveries;
}
