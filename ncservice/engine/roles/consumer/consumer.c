/* What consumers, workers and groups all do: taking subscriptions and acknowledgements, and
 * answering their queues. */
#include "ncservice/engine/roles/consumer/consumer.h"

#include <float.h>

#include "ncservice/engine/backlog/discard.h"
#include "ncservice/engine/backlog/length_limit.h"
#include "ncservice/engine/channel/reading.h"
#include "ncservice/engine/channel/subscribe.h"
#include "ncservice/engine/roles/consumer/starting.h"

/* What the queue asks of it */

static consumer *consumer_of_queue(const queue *own) {
    return OWNER_OF(own, consumer, base.queue);
}

static void on_discarding(queue *own, outcome reason, bool reported) {
    subscriber *base = &consumer_of_queue(own)->base;
    const channel *home = base->member.channel;
    if (!reported) subscriber_await_loss(base);
    /* A limit or a deadline may discard for as long as the consumer lives, so only the first time
     * is logged. The other reasons have log lines that say more. */
    bool recurs =
        (reason <= DISCARD_UNREADABLE && reason != DISCARD_PURGED) || reason == DISCARD_FAILED;
    if (own->outcomes[reason] || !recurs) return;
    log_write(home->service->host.log, NCS_LOG_INFO,
              "channel \"%s\" has begun to discard events for %s, with the reason \"%s\"",
              home->name, member_describe(&base->member).text, outcome_name(reason));
}

/* On a persistent channel a consumer is sent nothing until its last discards are stored, so if more
 * could follow meanwhile, its turn might never come. */
static bool defers_discards(const queue *own) {
    const consumer *self = consumer_of_queue(own);
    return own->backlog->keeps_events && member_is_awaiting(&self->base.member) &&
           flight_window_room(&self->flight);
}

static void on_time_due(timer *fired) {
    queue *own = OWNER_OF(fired, queue, timer);
    discard_enforce(own);
    queue_start_due(own);
}

static void discard_held(queue *own) {
    flight_discard_taken(&consumer_of_queue(own)->flight);
}

/* Life */

void consumer_init(consumer *self, consumer_kind kind) {
    static const queue_listener listener = {on_discarding, defers_discards, on_time_due,
                                            discard_held};
    subscriber *base = &self->base;
    self->kind = kind;
    subscriber_init(base, &listener, kind == CONSUMER_WORKER);
    if (kind != CONSUMER_GROUP) list_append(&base->selectors, &base->own.in_subscriber);
    flight_init(&self->flight, base, &self->preferences);
    notices_init(&self->notices, base, &self->flight);
    delivery_init(&self->delivery, &self->flight, &self->notices);
    drains_init(&self->drains, &self->notices);
    dead_letters_init(&self->dead_letters, base);
    retries_init(&self->retries, &self->flight, &self->dead_letters);
    self->parking.owner = base;
}

void consumer_free(consumer *self) {
    backlog *home = self->base.queue.backlog;
    reading_cancel(&self->base);
    supplier_notices_stop(&self->delivery.suppliers);
    dead_letters_free(&self->dead_letters);
    retries_free(&self->retries);
    subscriber_free(&self->base);
    flight_free(&self->flight);
    notices_free(&self->notices);
    blob_release(self->stated);
    /* What was in flight to it can now be discarded for the others. */
    length_limit_enforce(home);
}

void consumer_disconnect(consumer *self) {
    drains_cancel(&self->drains);
    delivery_stop(&self->delivery);
    flight_stop_waiting(&self->flight);
    notices_reset(&self->notices);
    self->probe.sent = false;
}

void consumer_source_ended(member *any, uint32_t source_id, bool finished) {
    consumer *self = consumer_of(any);
    subscriber_forget_source(&self->base, source_id);
    delivery_forget_source(&self->delivery, source_id, finished);
}

void consumer_configure(consumer *self) {
    queue *own = &self->base.queue;
    const settings *values = own->backlog->settings;
    queue_set_limit(own, preferences_limit(&self->preferences, values),
                    preferences_discard(&self->preferences, values));
    flight_set_window(&self->flight, preferences_window(&self->preferences, values,
                                                        self->kind == CONSUMER_WORKER));
    discard_enforce(own);
    parking_configure(&self->parking);
    subscriber_wake(&self->base);
}

void consumer_set_read_only(consumer *self, bool read_only) {
    queue *own = &self->base.queue;
    if (own->read_only == read_only) return;
    length_limit_remove_queue(own);
    own->read_only = self->preferences.own_length = read_only;
    length_limit_add_queue(own);
    consumer_configure(self);
    length_limit_enforce(own->backlog);
    own->backlog->service->memory.room_was_made = true;
    subscriber_mark_changed(&self->base);
}

void consumer_order(consumer *self, bool suspended) {
    preferences_set_order(&self->preferences,
                          runtime_new_session(self->base.member.channel->service), suspended);
    notices_send_order(&self->notices);
    subscriber_wake(&self->base);
}

int64_t consumer_backlog_age(const consumer *self) {
    return queue_age(&self->base.queue, LIST_FRONT(&self->flight.claims, claim, in_flight));
}

/* Subscribing */

static ncs_status keep_for_record(consumer *self, const Ncs__Interest *sent) {
    if (!self->base.member.channel->service->host.durable) return NCS_OK;
    blob *packed = subscribe_pack(sent);
    if (!packed) return fail_memory();
    blob_release(self->stated);
    self->stated = packed;
    return NCS_OK;
}

static bool asks_for_latest(const Ncs__Interest *sent) {
    return sent->latest || sent->max_rate > 0;
}

/* A place keeps its choice, so that no slip can cost a durable consumer its backlog. */
static ncs_status check_latest(const consumer *self, const Ncs__Interest *sent) {
    const queue *own = &self->base.queue;
    bool latest = asks_for_latest(sent);
    if (!(sent->max_rate >= 0 && sent->max_rate <= DBL_MAX))
        return fail(NCS_INVALID, "%g is no rate of events a second", sent->max_rate);
    if (latest && self->kind != CONSUMER_PLAIN)
        return fail(NCS_INVALID, "a worker cannot ask for newest values: its group gets every job");
    bool has_place =
        self->base.ready || !list_is_empty(&own->claims) || !list_is_empty(&own->staged);
    if (latest == own->latest.enabled || !has_place) return NCS_OK;
    const member *base = &self->base.member;
    return fail(NCS_CONFLICT,
                "consumer \"%s\" of channel \"%s\" takes %s, and that cannot change; open it %s "
                "\"latest\" and \"max_rate\", use another durable name, or kick this one",
                base->durable ? base->durable : base->name, base->channel->name,
                latest ? "every event" : "only the newest values",
                latest ? "without" : "with one of");
}

ncs_status consumer_take_interest(consumer *self, const Ncs__Interest *sent, bool may_start) {
    if (!sent || sent->discard_policy > POLICY_DEADLINE)
        return fail(NCS_INVALID,
                    "the consumer did not say what it wants, or named no known policy");
    subscriber *base = &self->base;
    bool is_durable = base->member.durable;
    bool had_place = base->ready;
    /* A durable consumer is ready all along, and its program starts when that begins to listen. */
    may_start &= is_durable ? !self->preferences.listening : !had_place;
    subscriptions wanted;
    ncs_status status = check_latest(self, sent);
    if (!status) status = subscribe_read(&base->member, sent, &base->own.subscriptions, &wanted);
    if (status) return status;

    /* A durable consumer's last subscriptions hold until its next program is ready with its own. */
    bool applies = sent->ready || !base->ready || !is_durable;
    status = may_start ? starting_check(base, sent, &wanted) : NCS_OK;
    if (!status && applies) status = keep_for_record(self, sent);
    if (status || !applies) subscriptions_free(&wanted);
    if (status) return status;
    preferences_set_switches(&self->preferences, sent, sent->ready || !is_durable);
    if (!applies) return NCS_OK;

    member_weigh(&base->member, wanted.weight);
    selector_set(&base->own, &wanted);
    subscriber_set_ready(base, sent->ready);
    preferences_set_limits(&self->preferences, sent->max_events, (policy)sent->discard_policy,
                           sent->prefetch);
    latest_configure(&base->queue.latest, asks_for_latest(sent), sent->max_rate);
    preferences_set_latest(&self->preferences,
                           asks_for_latest(sent) ? latest_capacity(&base->queue.latest) : 0);
    consumer_configure(self);
    return may_start && sent->ready ? starting_begin(&self->notices, sent, had_place) : NCS_OK;
}

/* Other requests */

ncs_status consumer_take_ack(consumer *self, const Ncs__Ack *ack) {
    ncs_status status = retries_take_ack(&self->retries, ack, self->resumption.restored);
    if (status) return status;
    self->slow_handlers = ack->slow_handlers;
    flight_note_window(&self->flight, ack->window);
    notices_take_ack(&self->notices, ack);
    self->abandons = ack->abandons;
    if (ack->abandons && self->kind != CONSUMER_WORKER) flight_mark_redelivered(&self->flight);
    /* Events that were in flight to it could not be discarded for anyone until now. */
    length_limit_enforce(self->base.queue.backlog);
    subscriber_wake(&self->base);
    return NCS_OK;
}

void consumer_answer(const consumer *self, const Ncs__Request *request, ncs_status status) {
    Ncs__Response response = response_with(request->id, 0, status);
    if (request->id) member_respond(&self->base.member, &response);
}

ncs_status consumer_serve_ack(consumer *self, const Ncs__Request *request) {
    ncs_status status = consumer_take_ack(self, request->ack);
    if (status) return status;
    Ncs__Confirmed confirmed = NCS__CONFIRMED__INIT;
    confirmed.outcomes_serial = request->ack->outcomes_serial;
    Ncs__Response notice = NCS__RESPONSE__INIT;
    SET_RESPONSE(notice, confirmed, CONFIRMED, &confirmed);
    if (request->ack->n_outcomes) member_respond(&self->base.member, &notice);
    consumer_answer(self, request, NCS_OK);
    return NCS_OK;
}

void consumer_serve_other(consumer *self, const Ncs__Request *request) {
    ncs_status status = NCS_OK;
    if (request->body_case != NCS__REQUEST__BODY_DRAIN)
        status = fail(NCS_UNSUPPORTED, "the service knows no such request of a consumer");
    else if (request->id)
        status = drains_add(&self->drains, request->id);
    if (status) consumer_answer(self, request, status);
}
