/* A worker's part in its group: joining, subscribing, being sent jobs, and leaving. */
#include "ncservice/engine/roles/group/worker.h"

#include <string.h>

#include "ncservice/engine/channel/subscribe.h"

void worker_join(worker *self, group *joined, const Ncs__Ack *ack) {
    self->group = joined;
    self->consumer.base.supply = group_subscriber(joined);
    self->meter.since = group_channel(joined)->service->now.steady;
    list_append(&joined->workers, &self->in_group);
    notices_join_group(&self->consumer.notices, &joined->consumer.notices, ack);
    retries_follow(&self->consumer.retries, &joined->consumer.retries);
    group_review_lapse(joined);
}

void worker_leave(worker *self, bool in_order) {
    group *left = self->group;
    subscriber *base = &self->consumer.base;
    if (!left) return;
    if (!in_order) retries_abandon_jobs(&self->consumer.retries);
    flight_return(&self->consumer.flight, 0);
    flight_resume(&self->consumer.flight);
    retries_follow(&self->consumer.retries, NULL);
    list_remove(&self->in_group);
    list_remove(&self->in_ready);
    notices_leave_group(&self->consumer.notices);
    notices_follow_filters(&self->consumer.notices, NULL);
    if (self->variant) variant_leave(self->variant);
    blob_release(self->stated);
    self->variant = NULL;
    self->stated = NULL;
    self->group = NULL;
    base->supply = base;

    /* If it returns, it is as a new worker. */
    base->member.session = runtime_new_session(base->member.channel->service);
    flight_begin_session(&self->consumer.flight);
    queue_mark_changed(group_queue(left));
    group_review_lapse(left);
    queue_wake(group_queue(left));
}

/* Requests */

/* A worker also sends its Interest when it only suspends or resumes, which changes no variant. */
static ncs_status join_variant_if_new(worker *self, const Ncs__Interest *shared) {
    blob *packed = subscribe_pack(shared), *last = self->stated;
    if (!packed) return fail_memory();
    bool same =
        last && last->size == packed->size && memcmp(last->data, packed->data, last->size) == 0;
    ncs_status status =
        same ? NCS_OK : variant_join(self->group, &self->consumer.base, shared, &self->variant);
    if (!status) self->stated = packed;
    if (!status) notices_follow_filters(&self->consumer.notices, &self->variant->selector);
    blob_release(status ? packed : last);
    return status;
}

ncs_status worker_take_interest(worker *self, const Ncs__Interest *sent) {
    if (!sent) return consumer_take_interest(&self->consumer, sent, false);
    Ncs__Interest own = *sent, shared = *sent;
    own.ready = shared.suspended = false;
    own.max_events = shared.order = shared.prefetch = shared.from = 0;
    shared.ready_for = 0;
    own.prefetch = MAX(sent->prefetch, 1);
    ncs_status status = consumer_take_interest(&self->consumer, &own, false);
    if (!status && sent->ready) status = join_variant_if_new(self, &shared);
    preferences_set_listening(&self->consumer.preferences, sent->ready && self->variant);

    /* The answer waits for the group's record. */
    member *base = &self->consumer.base.member;
    subscriber_await_record(group_subscriber(self->group));
    base->awaited = MAX(base->awaited, group_subscriber(self->group)->member.awaited);
    return status;
}

static uint64_t count_finished(const worker *self) {
    const uint64_t *outcomes = self->consumer.base.queue.outcomes;
    return outcomes[OUTCOME_HANDLED] + outcomes_lost(outcomes);
}

ncs_status worker_serve_ack(worker *self, const Ncs__Request *request) {
    uint64_t before = count_finished(self);
    ncs_status status = consumer_serve_ack(&self->consumer, request);
    uint64_t count = count_finished(self) - before;
    int64_t now = group_channel(self->group)->service->now.steady;
    meter_note_settled(&self->meter, count, now);
    meter_note_settled(&self->group->meter, count, now);
    return status;
}

/* Jobs */

void worker_review_room(worker *self) {
    if (worker_room(self))
        list_append(&self->group->ready, &self->in_ready);
    else
        list_remove(&self->in_ready);
}

void worker_send_job(worker *self) {
    list_remove(&self->in_ready);
    if (!self->consumer.flight.count)
        self->meter.moved = group_channel(self->group)->service->now.steady;
    size_t size = delivery_send_one(&self->consumer.delivery);
    if (!size) return;
    size -= BATCH_HEADER_SIZE + RECORD_HEADER_SIZE;
    meter_note_sent(&self->meter, size);
    meter_note_sent(&self->group->meter, size);
    worker_review_room(self);
}
