/* A worker's part in its group: joining, subscribing, being sent jobs, and leaving. */
#include "ncservice/engine/roles/group/worker.h"

#include <inttypes.h>
#include <string.h>

#include "ncservice/engine/backlog/claim.h"
#include "ncservice/engine/channel/subscribe.h"

void worker_join(worker *self, group *joined, const Ncs__Ack *ack) {
    self->group = joined;
    self->consumer.base.supply = group_subscriber(joined);
    self->meter.since = group_channel(joined)->service->now.steady;
    list_append(&joined->workers, &self->in_group);
    notices_join_group(&self->consumer.notices, &joined->consumer.notices, ack);
    group_review_lapse(joined);
}

static void give_up_on(const worker *self, claim *poison) {
    const channel *home = group_channel(self->group);
    log_write(home->service->host.log, NCS_LOG_ERROR,
              "gave up on event %" PRIu64 " of supplier \"%s\" in group \"%s\" of channel \"%s\": "
              "%u workers left it unfinished, the last being %s",
              poison->entry->sequence + poison->events.first, poison->entry->source->name,
              group_name(self->group), home->name, poison->deliveries,
              member_describe(&self->consumer.base.member).text);
    claim_discard(poison, poison->events.count, false, DISCARD_UNDELIVERABLE);
}

static void return_jobs(worker *self, bool in_order) {
    flight *sending = &self->consumer.flight;
    uint32_t most = self->group->max_deliveries;
    if (!in_order) flight_mark_redelivered(sending);
    for (claim *each; (each = LIST_BACK(&sending->claims, claim, in_flight));) {
        flight_rewind(sending, sending->sent - each->events.count);
        if (!in_order && ++each->deliveries >= most && most) give_up_on(self, each);
    }
}

void worker_leave(worker *self, bool in_order) {
    group *left = self->group;
    subscriber *base = &self->consumer.base;
    if (!left) return;
    return_jobs(self, in_order);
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

ncs_status worker_take_ack(worker *self, const Ncs__Ack *ack) {
    uint64_t before = self->consumer.flight.settled;
    ncs_status status = consumer_take_ack(&self->consumer, ack);
    uint64_t count = self->consumer.flight.settled - before;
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
    size_t size = delivery_send_one(&self->consumer.delivery);
    if (!size) return;
    size -= BATCH_HEADER_SIZE + RECORD_HEADER_SIZE;
    meter_note_sent(&self->meter, size);
    meter_note_sent(&self->group->meter, size);
    worker_review_room(self);
}
