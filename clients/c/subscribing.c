/* Changing what a consumer wants.
 *
 * The service is always sent the whole of it, so a lost or repeated request does no harm. A change
 * that widens it takes effect only when the service has agreed. One that narrows it, or resumes,
 * takes effect at once, and the service learns of it as soon as it can. */
#include "clients/c/consumer.h"

#include <stdlib.h>

Ncs__Interest *subscribing_interest(const ncs_consumer *self, const handlers *chosen) {
    Ncs__Interest *wants = handlers_to_wire(chosen);
    if (!wants) return NULL;
    wants->ready = self->ready;
    wants->suspended = self->suspended;
    return wants;
}

static Ncs__Request request_for(const ncs_consumer *self, Ncs__Interest *wants) {
    Ncs__Request request = NCS__REQUEST__INIT;
    request.handle = self->base.handle;
    SET_REQUEST(request, interest, INTEREST, wants);
    return request;
}

void subscribing_sync(ncs_consumer *self) {
    if (!self->unsynced || self->changing || self->base.phase != PHASE_ATTACHED) return;
    self->unsynced = false;
    Ncs__Request request = request_for(self, subscribing_interest(self, self->handlers));
    if (request.interest)
        uplink_tell(self->base.uplink, &request);
    else
        uplink_break(self->base.uplink, fail_memory());
    free(request.interest);
}

/* A change that is put to the service. With nothing in it, it only brings the service up to date.
 */
typedef struct proposal {
    call call;
    ncs_consumer *consumer;
    handling *added;
    void (*release)(void *user); /* of `added`, once it is in */
    bool ready;
    bool answered, lost;
    failure outcome;
    handlers *replaced; /* for the caller to release, without the lock */
} proposal;

static ncs_status edit(const proposal *change, handlers **chosen) {
    handlers *now = change->consumer->handlers;
    handling *added = change->added;
    if (added) return handlers_edit(now, added->domain, added->type, added, chosen);
    *chosen = handlers_retain(now);
    return NCS_OK;
}

/* This runs on the pump, so the handler is in place before the first event for it is read. */
static void on_answer(call *done, ncs_status status, Ncs__Response **response) {
    proposal *change = OWNER_OF(done, proposal, call);
    ncs_consumer *self = change->consumer;
    handlers *chosen = NULL;
    if (!status && self->base.closed) status = fail(NCS_CLOSED, "the consumer was closed");
    if (!status) status = edit(change, &chosen);
    if (!status) {
        if (change->added) change->added->release = change->release;
        change->replaced = self->handlers;
        self->handlers = chosen;
        self->ready |= change->ready;
        receiving_heed(self);
    }
    change->answered = true;
    change->lost = !*response;
    change->outcome = failure_keep(status);
    client_broadcast(self->base.client);
}

static ncs_status send_proposal(proposal *change) {
    ncs_consumer *self = change->consumer;
    handlers *chosen = NULL;
    ncs_status status = edit(change, &chosen);
    if (status) return status;
    Ncs__Request request = request_for(self, subscribing_interest(self, chosen));
    if (request.interest) request.interest->ready |= change->ready;
    status =
        request.interest ? uplink_call(self->base.uplink, &change->call, &request) : fail_memory();
    free(request.interest);
    /* Others hold each of its subscriptions, so no user's code runs here. */
    handlers_release(chosen);
    return status;
}

static ncs_status propose_once(proposal *change, const waiter *patience) {
    ncs_consumer *self = change->consumer;
    change->answered = change->lost = false;
    self->changing = true;
    self->unsynced = false;
    ncs_status status = send_proposal(change);
    while (!status && !change->answered) status = client_wait(self->base.client, patience);
    list_remove(&change->call.in_uplink);
    if (status == NCS_TIMEOUT)
        error_set("service \"%s\" did not answer %s", self->base.service, ncs_last_error());
    if (status) change->outcome = failure_keep(status);
    /* After a failure the service may hold the change, or lack others that came with it. */
    self->unsynced |= change->outcome.status != NCS_OK;
    self->changing = false;
    subscribing_sync(self);
    client_broadcast(self->base.client);
    return change->outcome.status ? failure_restore(&change->outcome) : NCS_OK;
}

/* Gives up the lock that attachment_enter took. */
static ncs_status propose(ncs_consumer *self, proposal *change) {
    attachment *base = &self->base;
    waiter patience = waiter_start(base->client, base->client->timeout_ms);
    bool widens = change->added || change->ready;
    change->consumer = self;
    change->call.done = on_answer;
    ncs_status status = NCS_OK;
    while (!status) {
        if (base->phase != PHASE_ATTACHED) {
            if (!widens && base->phase != PHASE_ENDED) break;
            status = attachment_await(base, &patience);
        } else if (self->changing) {
            status = client_wait(base->client, &patience);
            if (status == NCS_TIMEOUT)
                error_set("service \"%s\" did not answer %s", base->service, ncs_last_error());
        } else {
            status = propose_once(change, &patience);
            if (!change->lost) break;
            status = NCS_OK;
        }
    }
    attachment_leave(base);
    handlers_release(change->replaced);
    return status == NCS_TIMEOUT && !widens ? NCS_OK : status;
}

/* Gives up the lock that attachment_enter took. */
static ncs_status announce(ncs_consumer *self) {
    self->unsynced = true;
    receiving_heed(self);
    return propose(self, &(proposal){0});
}

static ncs_status subscribe(ncs_consumer *self, const ProtobufCMessageDescriptor *descriptor,
                            const char *type, ncs_handler_fn *handler, void *user,
                            const ncs_subscribe_options *given) {
    ncs_subscribe_options options = {0};
    proposal change = {0};
    ncs_status status = options_read(&options, sizeof options, given);
    if (!status) status = handling_new(descriptor, type, &options, &change.added);
    if (status) return status;
    change.added->handler = handler;
    change.added->user = user;
    change.release = options.release;
    attachment_enter(&self->base);
    status = propose(self, &change);
    handling_release(change.added);
    return status;
}

ncs_status ncs_subscribe(ncs_consumer *consumer, const ProtobufCMessageDescriptor *descriptor,
                         ncs_handler_fn *handler, void *user,
                         const ncs_subscribe_options *options) {
    REQUIRE(consumer);
    REQUIRE(descriptor);
    REQUIRE(handler);
    return subscribe(consumer, descriptor, NULL, handler, user, options);
}

ncs_status ncs_subscribe_bytes(ncs_consumer *consumer, const char *type, ncs_handler_fn *handler,
                               void *user, const ncs_subscribe_options *options) {
    REQUIRE(consumer);
    REQUIRE(type);
    REQUIRE(handler);
    return subscribe(consumer, NULL, type, handler, user, options);
}

ncs_status ncs_subscribe_all(ncs_consumer *consumer, ncs_handler_fn *handler, void *user,
                             const ncs_subscribe_options *options) {
    return ncs_subscribe_bytes(consumer, "*", handler, user, options);
}

ncs_status ncs_unsubscribe(ncs_consumer *consumer, const char *type, const char *domain) {
    REQUIRE(consumer);
    REQUIRE(type);
    attachment_enter(&consumer->base);
    handlers *replaced = consumer->handlers;
    ncs_status status =
        handlers_edit(replaced, domain ? domain : "*", type, NULL, &consumer->handlers);
    if (status) {
        attachment_leave(&consumer->base);
        return status;
    }
    status = announce(consumer);
    handlers_release(replaced);
    return status;
}

ncs_status ncs_consumer_ready(ncs_consumer *consumer) {
    REQUIRE(consumer);
    attachment_enter(&consumer->base);
    return propose(consumer, &(proposal){.ready = true});
}

static ncs_status set_suspended(ncs_consumer *self, bool suspended) {
    attachment_enter(&self->base);
    self->suspended = suspended;
    return announce(self);
}

ncs_status ncs_consumer_suspend(ncs_consumer *consumer) {
    REQUIRE(consumer);
    return set_suspended(consumer, true);
}

ncs_status ncs_consumer_resume(ncs_consumer *consumer) {
    REQUIRE(consumer);
    return set_suspended(consumer, false);
}
