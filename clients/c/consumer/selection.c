/* Sends the service a consumer's subscriptions, filters, limits and suspension when they change. */
#include "clients/c/consumer/selection.h"

#include <stdlib.h>

#include "clients/c/core/callbacks.h"

/* The value of Interest.from that follows those of ncs_from. */
enum { FROM_AFTER = NCS_FROM_LAST + 1 };

/* The selection with `chosen` for its subscriptions. See subscription_table_to_wire. */
static Ncs__Interest *to_wire(const selection *self, const subscription_table *chosen) {
    Ncs__Interest *wants = subscription_table_to_wire(chosen);
    if (!wants) return NULL;
    wants->ready = self->ready;
    wants->suspended = self->suspended;
    wants->order = self->last_order;
    wants->max_events = self->options->max_events;
    wants->discard_policy = self->options->discard;
    wants->prefetch = self->options->prefetch;
    wants->latest = self->options->latest;
    wants->max_rate = self->options->max_rate;
    wants->from = self->options->after ? FROM_AFTER : self->options->from;
    wants->after = self->options->after;
    wants->resubscribe = self->options->resubscribe;
    wants->from_time = self->options->from_time;
    wants->from_if_kept = self->whole != NULL;
    int64_t ready_since = self->whole ? self->whole->ready_since : self->ready_since;
    if (ready_since) wants->ready_for = MAX(clock_since_boot() - ready_since, 1);
    return wants;
}

static Ncs__Request request_for(const selection *self, Ncs__Interest *wants) {
    Ncs__Request request = NCS__REQUEST__INIT;
    request.handle = self->base->handle;
    SET_REQUEST(request, interest, INTEREST, wants);
    return request;
}

void selection_sync(selection *self) {
    if (!self->unsynced || self->changing || self->base->phase != PHASE_ATTACHED) return;
    self->unsynced = false;
    Ncs__Request request = request_for(self, to_wire(self, self->subscriptions));
    if (request.interest)
        connection_tell(self->base->connection, &request);
    else
        connection_break(self->base->connection, fail_memory());
    free(request.interest);
}

Ncs__Interest *selection_for_attach(selection *self) {
    Ncs__Interest *wants = to_wire(self, self->subscriptions);
    if (wants) self->unsynced = false;
    return wants;
}

void selection_take_order(selection *self, const Ncs__Suspension *order) {
    const attachment *base = self->base;
    if (order->order == self->last_order) return;
    self->last_order = order->order;
    self->suspended = order->suspended;
    self->unsynced = true;
    self->changed(self->base);
    selection_sync(self);
    client_log(base->client, NCS_LOG_INFO, "an operator %s consumer \"%s\" on channel \"%s\"",
               order->suspended ? "suspended" : "resumed", base->name, base->channel);
}

void selection_clear(selection *self) {
    subscription_table *old = self->subscriptions;
    self->subscriptions = NULL;
    client_unlock(self->base->client);
    subscription_table_release(old);
    client_lock(self->base->client);
}

/* Asking the service */

/* A change that is put to the service. An empty one only brings the service up to date. */
typedef struct change_request {
    call call;
    selection *owner;
    subscription_change edit;
    void (*release)(void *user); /* of the added subscription, once it is in */
    bool ready;
    bool answered;
    bool lost; /* with its connection, so it must be sent again */
    failure outcome;
    subscription_table *replaced; /* for the caller to release, without the lock */
} change_request;

static ncs_status edited(const change_request *change, subscription_table **chosen) {
    subscription_table *now = change->owner->subscriptions;
    if (change->edit.added) return subscription_table_edit(now, &change->edit, chosen);
    *chosen = subscription_table_retain(now);
    return NCS_OK;
}

/* This runs on the I/O thread, so the handler is in place before the first event for it is read. */
static void on_answer(call *done, ncs_status status, Ncs__Response **response) {
    change_request *change = OWNER_OF(done, change_request, call);
    selection *self = change->owner;
    subscription_table *chosen = NULL;
    if (self->base->closed) status = fail(NCS_CLOSED, "the consumer was closed");
    if (!status) status = edited(change, &chosen);
    if (!status) {
        if (change->edit.added) change->edit.added->release = change->release;
        change->replaced = self->subscriptions;
        self->subscriptions = chosen;
        if (change->ready && !self->ready) self->ready_since = clock_since_boot();
        self->ready |= change->ready;
        self->changed(self->base);
    }
    change->answered = true;
    change->lost = !*response;
    change->outcome = failure_keep(status);
    client_broadcast(self->base->client);
}

static ncs_status send_change(change_request *change) {
    selection *self = change->owner;
    subscription_table *chosen = NULL;
    ncs_status status = edited(change, &chosen);
    if (status) return status;
    Ncs__Request request = request_for(self, to_wire(self, chosen));
    if (request.interest) request.interest->ready |= change->ready;
    status = request.interest ? connection_call(self->base->connection, &change->call, &request)
                              : fail_memory();
    free(request.interest);
    /* Each of its subscriptions has another reference, so this runs none of the program's code. */
    subscription_table_release(chosen);
    return status;
}

static ncs_status submit_once(change_request *change, const call_deadline *deadline) {
    selection *self = change->owner;
    change->answered = change->lost = false;
    self->changing = true;
    self->unsynced = false;
    ncs_status status = send_change(change);
    while (!status && !change->answered) status = client_wait(self->base->client, deadline);
    list_remove(&change->call.in_connection);
    if (status == NCS_TIMEOUT)
        error_set("service \"%s\" did not answer %s", self->base->service, ncs_last_error());
    if (status) change->outcome = failure_keep(status);
    /* After a failure the service may hold the change, or lack others that came with it. */
    self->unsynced |= change->outcome.status != NCS_OK;
    self->changing = false;
    selection_sync(self);
    client_broadcast(self->base->client);
    return change->outcome.status ? failure_restore(&change->outcome) : NCS_OK;
}

/* No one channel can refuse a subscription of a consumer of several, so it takes effect at once.
 * Gives up the lock that attachment_enter took. */
static ncs_status submit_to_channels(selection *self, change_request *change) {
    attachment *base = self->base;
    subscription_table *chosen = NULL;
    bool has_ended = base->closed || base->phase == PHASE_ENDED;
    change->owner = self;
    ncs_status status = has_ended ? NCS_OK : edited(change, &chosen);
    if (!status && !has_ended) {
        if (change->edit.added) change->edit.added->release = change->release;
        change->replaced = self->subscriptions;
        self->subscriptions = chosen;
    }
    if (!status && !base->closed) status = self->spread(self, change->ready && !has_ended);
    if (has_ended)
        status =
            base->closed ? fail(NCS_CLOSED, "the consumer was closed") : attachment_explain(base);
    attachment_leave(base);
    subscription_table_release(change->replaced);
    return status;
}

/* Gives up the lock that attachment_enter took. */
static ncs_status submit(selection *self, change_request *change) {
    if (self->spread) return submit_to_channels(self, change);
    attachment *base = self->base;
    call_deadline deadline = client_deadline(base->client, base->client->timeout_ms);
    deadline.last_progress = &base->last_progress;
    bool needs_agreement = change->edit.added || change->ready;
    change->owner = self;
    change->call.done = on_answer;
    ncs_status status = NCS_OK;
    while (!status) {
        if (base->phase != PHASE_ATTACHED) {
            if (!needs_agreement && base->phase != PHASE_ENDED) break;
            status = attachment_await(base, &deadline);
        } else if (self->changing) {
            status = client_wait(base->client, &deadline);
            if (status == NCS_TIMEOUT)
                error_set("service \"%s\" did not answer %s", base->service, ncs_last_error());
        } else {
            status = submit_once(change, &deadline);
            if (!change->lost) break;
            status = NCS_OK;
        }
    }
    attachment_leave(base);
    subscription_table_release(change->replaced);
    return status == NCS_TIMEOUT && !needs_agreement ? NCS_OK : status;
}

/* Gives up the lock that attachment_enter took. */
static ncs_status announce(selection *self) {
    self->unsynced = true;
    self->changed(self->base);
    return submit(self, &(change_request){0});
}

/* Gives up the lock that attachment_enter took. */
static ncs_status apply(selection *self, ncs_status status, const subscription_change *change) {
    subscription_table *replaced = self->subscriptions;
    if (!status) status = subscription_table_edit(replaced, change, &self->subscriptions);
    if (status) {
        attachment_leave(self->base);
        return status;
    }
    status = announce(self);
    subscription_table_release(replaced);
    return status;
}

/* The public calls */

ncs_status selection_subscribe(selection *self, const ProtobufCMessageDescriptor *descriptor,
                               const char *type, ncs_handler_fn *handler,
                               ncs_batch_fn *batch_handler, void *user,
                               const ncs_subscribe_options *given) {
    ncs_subscribe_options options = {0};
    change_request change = {0};
    subscription_change *edit = &change.edit;
    ncs_status status = options_read(&options, sizeof options, given);
    if (!status) status = subscription_new(descriptor, type, &options, &edit->added);
    if (!status && options.filter)
        status = subscription_filter_new(options.filter, edit->added, &edit->added_filter);
    if (!status) {
        edit->added->handler = handler;
        edit->added->batch_handler = batch_handler;
        edit->added->user = user;
        change.release = options.release;
        attachment_enter(self->base);
        if (edit->added_filter) edit->added_filter->id = ++self->last_filter;
        status = submit(self, &change);
    }
    if (!status && options.filter_id)
        *options.filter_id = edit->added_filter ? edit->added_filter->id : 0;
    subscription_filter_release(edit->added_filter);
    subscription_release(edit->added);
    return status;
}

ncs_status selection_unsubscribe(selection *self, const char *type, const char *domain) {
    attachment_enter(self->base);
    subscription_change change = {0};
    return apply(self, subscription_table_find(self->subscriptions, type, domain, &change.removed),
                 &change);
}

ncs_status selection_add_filter(selection *self, const char *type, const char *domain,
                                const char *expression, uint64_t *id) {
    subscription_filter *added = NULL;
    ncs_status status = subscription_filter_new(expression, NULL, &added);
    if (status) return status;
    attachment_enter(self->base);
    added->id = ++self->last_filter;
    status = subscription_table_find(self->subscriptions, type, domain, &added->owner);
    status = apply(self, status, &(subscription_change){.added_filter = added});
    if (!status && id) *id = added->id;
    subscription_filter_release(added);
    return status;
}

ncs_status selection_remove_filter(selection *self, uint64_t id) {
    if (!id) return fail(NCS_NOT_FOUND, "no filter has the id 0");
    attachment_enter(self->base);
    return apply(self, NCS_OK, &(subscription_change){.removed_filter = id});
}

ncs_status selection_set_ready(selection *self) {
    attachment_enter(self->base);
    return submit(self, &(change_request){.ready = true});
}

ncs_status selection_set_suspended(selection *self, bool suspended) {
    attachment_enter(self->base);
    self->suspended = suspended;
    self->switched = true;
    return announce(self);
}
