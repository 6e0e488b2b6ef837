/* A consumer as the service knows it. */
#include "ncservice/engine/consumer.h"

#include <stdlib.h>

#include "ncservice/engine/attach.h"
#include "ncservice/engine/connection.h"
#include "ncservice/engine/delivery.h"
#include "ncservice/engine/discard.h"
#include "ncservice/engine/match.h"
#include "ncservice/engine/news.h"

/* Requests outlive the calls that timed out on them, so the oldest makes way. */
enum { MAX_DRAINS = 256 };

/* On an ordered channel, an urgent event waits behind no more than this. */
enum { ORDERED_PREFETCH = 16 };

static consumer *consumer_of(member *base) {
    return OWNER_OF(base, consumer, member);
}

/* Limits */

static uint64_t lower_limit(uint64_t one, uint64_t other) {
    return one && other ? MIN(one, other) : one + other;
}

/* A discard can choose only among the events not yet sent, so half of a limit stays behind. */
static uint64_t window_for(const consumer *self, const settings *values) {
    uint64_t limit = self->queue.limit, window = self->prefetch;
    if (!values->reject_new_events) limit = lower_limit(limit, (uint64_t)values->max_queue_length);
    if (!window &&
        (values->order_policy == POLICY_PRIORITY || values->order_policy == POLICY_DEADLINE))
        window = ORDERED_PREFETCH;
    window = lower_limit(window, limit == 1 ? 1 : limit / 2);
    return window ? window : UINT64_MAX;
}

void consumer_retune(consumer *self) {
    const settings *values = self->member.channel->settings;
    queue_set_limit(&self->queue,
                    lower_limit(self->own_limit, (uint64_t)values->max_events_per_consumer),
                    self->own_discard == POLICY_ANY ? values->discard_policy : self->own_discard);
    self->window = window_for(self, values);
    discard_enforce(&self->queue);
    consumer_wake(self);
}

/* Operators */

void consumer_order(consumer *self, bool suspended) {
    self->order = self->member.channel->engine->next_session++;
    self->ordered_suspended = suspended;
    self->order_is_news = true;
    news_send(self, false);
    consumer_wake(self);
}

uint64_t consumer_purge(consumer *self) {
    uint64_t purged_before = self->purge_through - MIN(self->purge_through, self->queue.settled);
    uint64_t count = self->queue.pending - purged_before;
    discard_waiting(&self->queue, DISCARD_PURGED);
    if (self->sent > self->queue.settled) self->purge_through = self->sent;
    news_send(self, true);
    return count;
}

/* What the consumer says */

static ncs_status take_interest(consumer *self, const Ncs__Interest *sent) {
    if (!sent || sent->discard_policy > POLICY_DEADLINE)
        return fail(NCS_INVALID,
                    "the consumer did not say what it wants, or named no known policy");
    interest wants;
    ncs_status status = interest_read(&self->member, sent, &self->queue.interest, &wants);
    if (status) return status;
    queue_set_interest(&self->queue, &wants, sent->ready);
    self->suspended = sent->suspended;
    if (sent->order == self->order) self->order = 0;
    self->own_limit = sent->max_events;
    self->own_discard = (policy)sent->discard_policy;
    self->prefetch = sent->prefetch;
    consumer_retune(self);
    return NCS_OK;
}

uint64_t consumer_delivered(const consumer *self) {
    uint64_t delivered = self->queue.settled;
    for (int i = 0; i < DISCARD_REASONS; i++) delivered -= self->dropped[i];
    return delivered;
}

static ncs_status take_ack(consumer *self, const Ncs__Ack *ack) {
    const uint64_t dropped[DISCARD_REASONS] = {
        [DISCARD_EXPIRED] = ack->expired,
        [DISCARD_PURGED] = ack->purged,
        [DISCARD_UNREADABLE] = ack->unreadable,
    };
    bool fits = ack->settled >= self->queue.settled && ack->settled <= self->sent;
    uint64_t handled = ack->settled;
    for (int i = 0; i < DISCARD_REASONS; i++) {
        fits &= dropped[i] <= handled;
        handled -= dropped[i];
    }
    if (!fits) return fail(NCS_PROTOCOL, "an acknowledgement does not fit what was sent");
    delivery_settle(self, ack->settled);
    memcpy(self->dropped, dropped, sizeof dropped);
    self->slow_handlers = ack->slow_handlers;
    /* Events that were in flight to it could not be discarded for anyone until now. */
    ledger_enforce(self->member.channel);
    consumer_wake(self);
    return NCS_OK;
}

/* Draining */

static void end_drain(consumer *self, drain *done, ncs_status status) {
    Ncs__Response response = response_with(done->request, 0, status);
    member_respond(&self->member, &response);
    list_remove(&done->in_consumer);
    self->drain_count--;
    free(done);
}

void consumer_answer_drains(consumer *self) {
    LIST_EACH (each, &self->drains, drain, in_consumer) {
        if (each->position > queue_settled_position(&self->queue)) break;
        news_send(self, true);
        end_drain(self, each, NCS_OK);
    }
}

static ncs_status begin_drain(consumer *self, uint32_t request) {
    if (self->drain_count == MAX_DRAINS)
        end_drain(self, LIST_FRONT(&self->drains, drain, in_consumer),
                  fail(NCS_LIMIT, "more than %d calls are draining one consumer", MAX_DRAINS));
    drain *added = malloc(sizeof *added);
    if (!added) return fail_memory();
    *added = (drain){.request = request, .position = self->member.channel->accepted};
    list_append(&self->drains, &added->in_consumer);
    self->drain_count++;
    consumer_wake(self);
    return NCS_OK;
}

/* The role */

static ncs_status create(member *base) {
    consumer *self = consumer_of(base);
    queue_init(&self->queue, base->channel, self);
    delivery_init(self);
    news_init(self);
    list_init(&self->drains);
    return NCS_OK;
}

/* What the client still has stays in flight. What went down with the connection is sent again. */
static ncs_status resume(consumer *self, const Ncs__Attach *attach) {
    const Ncs__ConsumerState *state = attach->consumer;
    /* A client that names another session never saw the answer that began this one. */
    bool known = attach->session == self->member.session;
    uint64_t received = known ? state->received : self->queue.settled;
    ncs_status status = known && state->ack ? take_ack(self, state->ack) : NCS_OK;
    if (status) return status;
    if (received < self->queue.settled || received > self->sent)
        return fail(NCS_PROTOCOL, "the consumer's count of events does not fit what was sent");
    delivery_rewind(self, received);
    return NCS_OK;
}

static ncs_status attach(member *base, const Ncs__Request *request) {
    consumer *self = consumer_of(base);
    const queue *held = base->channel->held;
    ncs_status status = resume(self, request->attach);
    if (!status) status = take_interest(self, request->attach->consumer->interest);
    if (!status && held && !self->has_attached &&
        attach_follows_restart(base->channel->engine, request->attach))
        status = match_held(&self->queue, held);
    if (status) return status;
    self->has_attached = true;
    discard_enforce(&self->queue);
    ledger_enforce(base->channel);
    Ncs__Attached attached = NCS__ATTACHED__INIT;
    return attach_confirm(base, request, &attached);
}

static ncs_status serve(member *base, const Ncs__Request *request) {
    consumer *self = consumer_of(base);
    const connection *client = base->connection;
    ncs_status status = NCS_OK;
    switch (request->body_case) {
    case NCS__REQUEST__BODY_ACK:
        status = take_ack(self, request->ack);
        if (status) return status;
        break;
    case NCS__REQUEST__BODY_INTEREST:
        status = take_interest(self, request->interest);
        break;
    case NCS__REQUEST__BODY_DRAIN:
        status = request->id ? begin_drain(self, request->id) : NCS_OK;
        if (!status) return NCS_OK;
        break;
    case NCS__REQUEST__BODY_DETACH:
        member_remove(base, NULL);
        break;
    default:
        status = fail(NCS_UNSUPPORTED, "the service knows no such request of a consumer");
    }
    connection_answer(client, request, status);
    return NCS_OK;
}

static void disconnect(member *base) {
    consumer *self = consumer_of(base);
    LIST_EACH (each, &self->drains, drain, in_consumer)
        end_drain(self, each, fail(NCS_CLOSED, "the consumer has left its channel"));
    delivery_stop(self);
    news_reset(self);
}

static void destroy(member *base) {
    consumer *self = consumer_of(base);
    queue_destroy(&self->queue);
    list_remove(&self->in_due);
    /* What was in flight to it can now be discarded for the others. */
    ledger_enforce(base->channel);
}

const role consumer_role = {
    ROLE_CONSUMER, "consumer", sizeof(consumer), create, attach, serve, disconnect, destroy,
};
