/* A consumer as the service knows it. */
#include "ncservice/engine/consumer.h"

#include <stdlib.h>

#include "ncservice/engine/attach.h"
#include "ncservice/engine/connection.h"
#include "ncservice/engine/delivery.h"
#include "ncservice/engine/match.h"

/* Requests outlive the calls that timed out on them, so the oldest makes way. */
enum { MAX_DRAINS = 256 };

static consumer *consumer_of(member *base) {
    return OWNER_OF(base, consumer, member);
}

static ncs_status take_interest(consumer *self, const Ncs__Interest *sent) {
    interest wants;
    ncs_status status = sent ? interest_read(&self->member, sent, &wants)
                             : fail(NCS_INVALID, "the consumer did not say what it wants");
    if (status) return status;
    queue_set_interest(&self->queue, &wants, sent->ready);
    self->suspended = sent->suspended;
    consumer_wake(self);
    return NCS_OK;
}

static ncs_status take_ack(consumer *self, const Ncs__Ack *ack) {
    uint64_t unreadable = ack->unreadable - self->unreadable;
    if (ack->settled < self->settled || ack->settled > self->sent ||
        unreadable > ack->settled - self->settled)
        return fail(NCS_PROTOCOL, "an acknowledgement does not fit what was sent");
    delivery_settle(self, ack->settled);
    self->queue.delivered -= unreadable;
    self->queue.discarded += unreadable;
    self->unreadable = ack->unreadable;
    self->slow_handlers = ack->slow_handlers;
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
    list_init(&self->flight);
    list_init(&self->drains);
    return NCS_OK;
}

/* What the client still has stays in flight. What went down with the connection is sent again. */
static ncs_status resume(consumer *self, const Ncs__Attach *attach) {
    const Ncs__ConsumerState *state = attach->consumer;
    /* A client that names another session never saw the answer that began this one. */
    bool known = attach->session == self->member.session;
    uint64_t received = known ? state->received : self->settled;
    ncs_status status = known && state->ack ? take_ack(self, state->ack) : NCS_OK;
    if (status) return status;
    if (received < self->settled || received > self->sent)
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
    delivery_forget_all(self);
}

static void destroy(member *base) {
    consumer *self = consumer_of(base);
    list_remove(&self->in_due);
    queue_destroy(&self->queue);
}

const role consumer_role = {
    ROLE_CONSUMER, "consumer", sizeof(consumer), create, attach, serve, disconnect, destroy,
};
