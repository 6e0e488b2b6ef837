/* Serving a consumer's requests, from attaching to detaching. */
#include "ncservice/engine/roles/consumer/consumer_role.h"

#include "ncservice/engine/backlog/discard.h"
#include "ncservice/engine/backlog/length_limit.h"
#include "ncservice/engine/channel/mark.h"
#include "ncservice/engine/roles/consumer/departure.h"
#include "ncservice/engine/roles/consumer/returning.h"

static ncs_status create(member *any) {
    consumer_init(consumer_of(any), CONSUMER_PLAIN);
    return NCS_OK;
}

static uint64_t destroy(member *any, outcome reason) {
    uint64_t discarded = departure_record(consumer_of(any), reason);
    consumer_free(consumer_of(any));
    return discarded;
}

static ncs_status attach(member *any, const Ncs__Request *request) {
    consumer *self = consumer_of(any);
    const Ncs__Attach *asked = request->attach;
    Ncs__Superseded superseded = NCS__SUPERSEDED__INIT;
    /* The client counts from this total. A pattern's place was its own before it attached. */
    if (!asked->matched || asked->session || any->durable)
        superseded.total = self->base.queue.outcomes[OUTCOME_SUPERSEDED];
    ncs_status status = returning_resume(self, asked);
    if (!status) status = consumer_take_interest(self, asked->consumer->interest, !asked->session);
    if (!status) status = returning_catch_up(self, asked);
    if (!status) status = supplier_notices_attach(&self->delivery.suppliers, &self->base, asked);
    if (status) return status;
    self->resumption.has_attached = true;
    discard_enforce(&self->base.queue);
    length_limit_enforce(&any->channel->backlog);

    self->resumption.restored &= !self->notices.lost_place;
    Ncs__Attached attached = NCS__ATTACHED__INIT;
    attached.kept = self->resumption.restored;
    attached.went_back = mark_predates_going_back(any->channel, asked->mark);
    attached.takes_outcomes = true;
    attached.takes_roster = true;
    if (self->base.queue.latest.enabled) attached.superseded = &superseded;
    attached.gap = self->notices.lost_place && asked->session != any->session;
    Ncs__Losses told = notices_told(&self->notices);
    attached.told = &told;
    Ncs__Dropped dropped = NCS__DROPPED__INIT;
    dropped.unreadable = self->flight.reported_before[DISCARD_UNREADABLE];
    dropped.expired = self->flight.reported_before[DISCARD_EXPIRED];
    dropped.purged = self->flight.reported_before[DISCARD_PURGED];
    attached.dropped = &dropped;
    subscriber_await_record(&self->base);
    subscriber_wake(&self->base);
    return member_confirm_attach(any, request, &attached);
}

/* If a crash brought its record back, it would lapse, and its backlog would count as lost. So the
 * answer waits for the record to be erased, unless the store cannot be written. */
static void detach(consumer *self, const Ncs__Request *request) {
    member *base = &self->base.member;
    base->awaited = 0;
    if (self->base.queue.is_stored && !base->channel->backlog.shared->durable.trouble.status)
        member_await_write(base);
    consumer_answer(self, request, NCS_OK);
    member_remove(base, DISCARD_CLOSED, NULL);
}

static void detach_durable(consumer *self, const Ncs__Request *request) {
    /* It has acknowledged exactly what it handled, so the rest is no repeat. */
    flight_rewind(&self->flight, self->flight.settled);
    subscriber_await_record(&self->base);
    Ncs__Detached detached = NCS__DETACHED__INIT;
    const queue *own = &self->base.queue;
    detached.doubtful = queue_settled_position(own) < MAX(self->base.doubts.until, own->sent_until);
    Ncs__Response response = response_with(request->id, 0, NCS_OK);
    SET_RESPONSE(response, detached, DETACHED, &detached);
    if (request->id) member_respond(&self->base.member, &response);
    supplier_notices_stop(&self->delivery.suppliers);
    member_go_away(&self->base.member);
}

static ncs_status serve(member *any, const Ncs__Request *request) {
    consumer *self = consumer_of(any);
    ncs_status status = NCS_OK;
    switch (request->body_case) {
    case NCS__REQUEST__BODY_ACK:
        return consumer_serve_ack(self, request);
    case NCS__REQUEST__BODY_INTEREST:
        status = consumer_take_interest(self, request->interest, true);
        if (!status) subscriber_await_record(&self->base);
        if (!status && request->interest->ready) supplier_notices_start(&self->delivery.suppliers);
        consumer_answer(self, request, status);
        break;
    case NCS__REQUEST__BODY_SUPPLIERS_TOLD:
        supplier_notices_confirm(&self->delivery.suppliers, request->suppliers_told);
        consumer_answer(self, request, NCS_OK);
        break;
    case NCS__REQUEST__BODY_DETACH:
        if (any->durable)
            detach_durable(self, request);
        else
            detach(self, request);
        break;
    default:
        consumer_serve_other(self, request);
    }
    return NCS_OK;
}

static void disconnect(member *any) {
    consumer_disconnect(consumer_of(any));
}

static void run(member *any) {
    consumer *self = consumer_of(any);
    dead_letters_run(&self->dead_letters);
    /* The event that the others waited for may have been purged or discarded since. */
    if (flight_is_paused(&self->flight) && !self->base.queue.retrying) flight_resume(&self->flight);
    if (delivery_run(&self->delivery))
        drains_answer(&self->drains, queue_settled_position(&self->base.queue));
}

static void lapse(member *any, outcome reason, const char *cause) {
    parking_lapse(&consumer_of(any)->parking, reason, cause);
}

const role consumer_role = {
    .kind = KIND_CONSUMER,
    .noun = "consumer",
    .size = sizeof(consumer),
    .create = create,
    .destroy = destroy,
    .attach = attach,
    .serve = serve,
    .disconnect = disconnect,
    .run = run,
    .lapse = lapse,
    .source_ended = consumer_source_ended,
};
