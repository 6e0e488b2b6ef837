/* Changing what a consumer wants.
 *
 * The service is always sent the whole of it, so a lost or repeated request does no harm.
 * Subscribing and becoming ready take effect only when the service has agreed. The rest cannot be
 * refused, so it takes effect at once, and the service learns of it as soon as it can. */
#include "clients/c/consumer/consumer.h"

#include <stdlib.h>

Ncs__Interest *subscribing_interest(const ncs_consumer *self, const handlers *chosen) {
    Ncs__Interest *wants = handlers_to_wire(chosen);
    if (!wants) return NULL;
    wants->ready = self->ready;
    wants->suspended = self->suspended;
    wants->order = self->order;
    wants->max_events = self->options.max_events;
    wants->discard_policy = self->options.discard;
    wants->prefetch = self->options.prefetch;
    wants->from = self->options.from;
    wants->from_time = self->options.from_time;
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
        connection_tell(self->base.connection, &request);
    else
        connection_break(self->base.connection, fail_memory());
    free(request.interest);
}

/* A change that is put to the service. With nothing in it, it only brings the service up to date.
 */
typedef struct proposal {
    call call;
    ncs_consumer *consumer;
    handlers_change edit;
    void (*release)(void *user); /* of the added subscription, once it is in */
    bool ready;
    bool answered, lost;
    failure outcome;
    handlers *replaced; /* for the caller to release, without the lock */
} proposal;

static ncs_status edited(const proposal *change, handlers **chosen) {
    handlers *now = change->consumer->handlers;
    if (change->edit.added) return handlers_edit(now, &change->edit, chosen);
    *chosen = handlers_retain(now);
    return NCS_OK;
}

/* This runs on the I/O thread, so the handler is in place before the first event for it is read. */
static void on_answer(call *done, ncs_status status, Ncs__Response **response) {
    proposal *change = OWNER_OF(done, proposal, call);
    ncs_consumer *self = change->consumer;
    handlers *chosen = NULL;
    if (self->base.closed) status = fail(NCS_CLOSED, "the consumer was closed");
    if (!status) status = edited(change, &chosen);
    if (!status) {
        if (change->edit.added) change->edit.added->release = change->release;
        change->replaced = self->handlers;
        self->handlers = chosen;
        self->ready |= change->ready;
        receiving_recheck(self);
    }
    change->answered = true;
    change->lost = !*response;
    change->outcome = failure_keep(status);
    client_broadcast(self->base.client);
}

static ncs_status send_proposal(proposal *change) {
    ncs_consumer *self = change->consumer;
    handlers *chosen = NULL;
    ncs_status status = edited(change, &chosen);
    if (status) return status;
    Ncs__Request request = request_for(self, subscribing_interest(self, chosen));
    if (request.interest) request.interest->ready |= change->ready;
    status = request.interest ? connection_call(self->base.connection, &change->call, &request)
                              : fail_memory();
    free(request.interest);
    /* Others hold each of its subscriptions, so no user's code runs here. */
    handlers_release(chosen);
    return status;
}

static ncs_status propose_once(proposal *change, const call_deadline *deadline) {
    ncs_consumer *self = change->consumer;
    change->answered = change->lost = false;
    self->changing = true;
    self->unsynced = false;
    ncs_status status = send_proposal(change);
    while (!status && !change->answered) status = client_wait(self->base.client, deadline);
    list_remove(&change->call.in_connection);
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
    call_deadline deadline = client_deadline(base->client, base->client->timeout_ms);
    bool needs_consent = change->edit.added || change->ready;
    change->consumer = self;
    change->call.done = on_answer;
    ncs_status status = NCS_OK;
    while (!status) {
        if (base->phase != PHASE_ATTACHED) {
            if (!needs_consent && base->phase != PHASE_ENDED) break;
            status = attachment_await(base, &deadline);
        } else if (self->changing) {
            status = client_wait(base->client, &deadline);
            if (status == NCS_TIMEOUT)
                error_set("service \"%s\" did not answer %s", base->service, ncs_last_error());
        } else {
            status = propose_once(change, &deadline);
            if (!change->lost) break;
            status = NCS_OK;
        }
    }
    attachment_leave(base);
    handlers_release(change->replaced);
    return status == NCS_TIMEOUT && !needs_consent ? NCS_OK : status;
}

/* Gives up the lock that attachment_enter took. */
static ncs_status announce(ncs_consumer *self) {
    self->unsynced = true;
    receiving_recheck(self);
    return propose(self, &(proposal){0});
}

/* Gives up the lock that attachment_enter took. */
static ncs_status apply(ncs_consumer *self, ncs_status status, const handlers_change *change) {
    handlers *replaced = self->handlers;
    if (!status) status = handlers_edit(replaced, change, &self->handlers);
    if (status) {
        attachment_leave(&self->base);
        return status;
    }
    status = announce(self);
    handlers_release(replaced);
    return status;
}

/* One of the descriptor and the type is NULL, and so is one of the handlers. */
static ncs_status subscribe(ncs_consumer *self, const ProtobufCMessageDescriptor *descriptor,
                            const char *type, ncs_handler_fn *handler, ncs_batch_fn *batch_handler,
                            void *user, const ncs_subscribe_options *given) {
    ncs_subscribe_options options = {0};
    proposal change = {0};
    handlers_change *edit = &change.edit;
    ncs_status status = options_read(&options, sizeof options, given);
    if (!status) status = handling_new(descriptor, type, &options, &edit->added);
    if (!status && options.filter)
        status = clause_new(options.filter, edit->added, &edit->added_clause);
    if (!status) {
        edit->added->handler = handler;
        edit->added->batch_handler = batch_handler;
        edit->added->user = user;
        change.release = options.release;
        attachment_enter(&self->base);
        if (edit->added_clause) edit->added_clause->id = ++self->last_filter;
        status = propose(self, &change);
    }
    if (!status && options.filter_id)
        *options.filter_id = edit->added_clause ? edit->added_clause->id : 0;
    clause_release(edit->added_clause);
    handling_release(edit->added);
    return status;
}

ncs_status ncs_subscribe(ncs_consumer *consumer, const ProtobufCMessageDescriptor *descriptor,
                         ncs_handler_fn *handler, void *user,
                         const ncs_subscribe_options *options) {
    REQUIRE(consumer);
    REQUIRE(descriptor);
    if (!consumer->options.polled) REQUIRE(handler);
    return subscribe(consumer, descriptor, NULL, handler, NULL, user, options);
}

ncs_status ncs_subscribe_bytes(ncs_consumer *consumer, const char *type, ncs_handler_fn *handler,
                               void *user, const ncs_subscribe_options *options) {
    REQUIRE(consumer);
    REQUIRE(type);
    if (!consumer->options.polled) REQUIRE(handler);
    return subscribe(consumer, NULL, type, handler, NULL, user, options);
}

ncs_status ncs_subscribe_batch(ncs_consumer *consumer, const ProtobufCMessageDescriptor *descriptor,
                               ncs_batch_fn *handler, void *user,
                               const ncs_subscribe_options *options) {
    REQUIRE(consumer);
    REQUIRE(descriptor);
    if (!consumer->options.polled) REQUIRE(handler);
    return subscribe(consumer, descriptor, NULL, NULL, handler, user, options);
}

ncs_status ncs_subscribe_bytes_batch(ncs_consumer *consumer, const char *type,
                                     ncs_batch_fn *handler, void *user,
                                     const ncs_subscribe_options *options) {
    REQUIRE(consumer);
    REQUIRE(type);
    if (!consumer->options.polled) REQUIRE(handler);
    return subscribe(consumer, NULL, type, NULL, handler, user, options);
}

ncs_status ncs_subscribe_all(ncs_consumer *consumer, ncs_handler_fn *handler, void *user,
                             const ncs_subscribe_options *options) {
    return ncs_subscribe_bytes(consumer, "*", handler, user, options);
}

ncs_status ncs_unsubscribe(ncs_consumer *consumer, const char *type, const char *domain) {
    REQUIRE(consumer);
    REQUIRE(type);
    attachment_enter(&consumer->base);
    handlers_change change = {0};
    return apply(consumer, handlers_find(consumer->handlers, type, domain, &change.removed),
                 &change);
}

ncs_status ncs_filter_add(ncs_consumer *consumer, const char *type, const char *domain,
                          const char *expression, uint64_t *id) {
    REQUIRE(consumer);
    REQUIRE(type);
    clause *added = NULL;
    ncs_status status = clause_new(expression, NULL, &added);
    if (status) return status;
    attachment_enter(&consumer->base);
    added->id = ++consumer->last_filter;
    status = handlers_find(consumer->handlers, type, domain, &added->owner);
    status = apply(consumer, status, &(handlers_change){.added_clause = added});
    if (!status && id) *id = added->id;
    clause_release(added);
    return status;
}

ncs_status ncs_filter_remove(ncs_consumer *consumer, uint64_t id) {
    REQUIRE(consumer);
    if (!id) return fail(NCS_NOT_FOUND, "no filter has the id 0");
    attachment_enter(&consumer->base);
    return apply(consumer, NCS_OK, &(handlers_change){.removed_clause = id});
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
