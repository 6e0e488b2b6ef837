/* The public calls that make a request. */
#include <stdlib.h>

#include "base/units.h"
#include "clients/c/reply.h"
#include "clients/c/supplier/outgoing.h"
#include "clients/c/supplier/supplier.h"

/* The most bytes that the mark adds to an envelope. */
enum { MARK_SIZE = 32 };

/* One request, on its caller's stack or, with a callback, on the heap. */
typedef struct request_call {
    open_request open;
    ncs_reply_fn *on_reply; /* NULL if the caller waits */
    void *user;
    list in_due;
    bool finished;
    failure outcome;
    const ncs_event *reply;
} request_call;

/* Outcomes */

/* With the lock, which it releases for the callback. */
static void run_next_due(open_requests *all) {
    request_call *next = LIST_POP(&all->due, request_call, in_due);
    if (!next) return;
    all->count--;
    client_unlock(all->base->client);
    next->on_reply(failure_restore(&next->outcome), next->reply, next->user);
    free(next);
    client_lock(all->base->client);
}

/* It runs all that are due, so that a callback which was lost for want of memory is made good. */
static void run_due(const callback *posted) {
    open_requests *all = &supplier_of(posted->about)->requests;
    client_lock(all->base->client);
    while (!list_is_empty(&all->due)) run_next_due(all);
    client_unlock(all->base->client);
}

/* For a close. If the callback thread does not get to them, the closing thread runs them. */
static void end_due(open_requests *all) {
    failure before = failure_keep(NCS_OK);
    ncs_client *client = all->base->client;
    call_deadline deadline = client_closing_deadline(client, client->timeout_ms);
    while (!list_is_empty(&all->due) && !client_thread_is_current(&client->callbacks.thread) &&
           !client_wait(client, &deadline)) {
    }
    while (!list_is_empty(&all->due)) run_next_due(all);
    failure_restore(&before);
}

static void on_done(open_request *done, ncs_status status, Ncs__Response **notice) {
    request_call *self = OWNER_OF(done, request_call, open);
    open_requests *all = done->owner;
    attachment *base = all->base;
    if (!status && reply_new((*notice)->reply, base->channel, &all->reply_type, &self->reply))
        status = fail(NCS_MAYBE_BEGUN, "the reply on channel \"%s\" cannot be read: %s",
                      base->channel, ncs_last_error());
    if (status) self->outcome = failure_keep(status);
    self->finished = true;
    if (self->on_reply) {
        list_append(&all->due, &self->in_due);
        all->end_due = end_due;
        attachment_post_callback(base, &(callback){.run = run_due, .text = WIRE_TEXT("")});
        return;
    }
    all->count--;
    attachment_stop_reading(base);
    client_broadcast(base->client);
}

/* The caller reads the connections itself if it can, which saves the reply a hand-over. */
static void await_outcome(attachment *base, request_call *self, call_deadline deadline) {
    deadline.at = NEVER;
    while (!self->finished) {
        if (!base->client->io.direct.reader && !sync_has_interrupt_check() &&
            atomic_load(&base->client->sync.interrupts) == deadline.interrupts) {
            attachment_note_delivery(base);
            attachment_read_directly(base);
        } else if (client_wait(base->client, &deadline)) {
            open_request_give_up(&self->open);
        }
    }
}

/* Sending */

static ncs_status not_begun(const attachment *base) {
    return fail(NCS_NOT_BEGUN, "the request on channel \"%s\" was not begun: %s", base->channel,
                ncs_last_error());
}

static ncs_status check_attached(const ncs_supplier *self) {
    ncs_status status = supplier_check_open(self);
    if (status) return status;
    if (self->base.phase == PHASE_ATTACHED && !self->base.connection->broken.status)
        return attachment_check_requests(&self->base);
    if (self->base.phase == PHASE_ATTACHED)
        failure_restore(&self->base.connection->broken);
    else
        attachment_explain(&self->base);
    return not_begun(&self->base);
}

static ncs_status find_offer(ncs_supplier *self, outgoing_event *next) {
    const ProtobufCMessageDescriptor *descriptor = outgoing_descriptor(next);
    next->offer = offer_index_find(&self->index, descriptor, next->type, next->domain);
    if (next->offer) return NCS_OK;
    ncs_status status =
        offers_find(&self->offers, descriptor, next->type, next->domain, &next->offer);
    return status ? status : offer_index_add(&self->index, descriptor, next->type, next->offer);
}

/* It releases the lock meanwhile. The event's mark is left for later. */
static ncs_status pack(const ncs_supplier *self, outgoing_event *next, blob **packed) {
    size_t limit = supplier_max_event_size(self);
    client_unlock(self->base.client);
    ncs_status status = outgoing_measure(next);
    if (!status && !outgoing_fits(next, limit - MARK_SIZE))
        status = fail(NCS_TOO_LARGE, "a request of %zu bytes is past the limit of %s",
                      outgoing_size(next), format_size(limit).text);
    if (!status && !(*packed = blob_new(outgoing_size(next)))) status = fail_memory();
    if (!status) outgoing_pack(next, (*packed)->data);
    client_lock(self->base.client);
    return status;
}

/* Waits until the service has accepted the type, and the buffer has room. */
static ncs_status await_room(ncs_supplier *self, const outgoing_event *next,
                             const call_deadline *deadline) {
    size_t size = batch_record_size(next->envelope_size + MARK_SIZE, next->body_size);
    for (;;) {
        ncs_status status = check_attached(self);
        if (!status) status = offer_check(next->offer);
        if (status) return status;
        bool fits = !self->outbox.bytes || self->outbox.bytes + size <= self->sending.buffer_size;
        if (fits && next->offer->state == OFFER_ACCEPTED) return NCS_OK;
        status = supplier_await_progress(self, deadline);
        if (status) return status == NCS_INTERRUPTED ? status : not_begun(&self->base);
    }
}

/* Adds the request to the outbox as a batch of its own, which waits for no earlier answer. */
static ncs_status append(ncs_supplier *self, const outgoing_event *next, const blob *packed,
                         int64_t deadline) {
    Ncs__Command command = NCS__COMMAND__INIT;
    command.attempt = self->base.attempt;
    command.deadline = clock_bounds_to_theirs(&self->base.connection->clocks, deadline);
    Ncs__Envelope mark = NCS__ENVELOPE__INIT;
    mark.command = &command;
    event_record event = {
        .offer = next->offer->id,
        .time = next->time,
        .count = atomic_load_explicit(next->offer->count, memory_order_relaxed) + 1,
        .envelope_size = ncs__envelope__get_packed_size(&mark) + next->envelope_size,
        .body_size = next->body_size};
    outbox_seal(&self->outbox);
    uint8_t *at = outbox_append(&self->outbox, &event, true);
    if (!at) return fail_memory();
    /* Two encoded messages in a row read as one. */
    at += ncs__envelope__pack(&mark, at);
    memcpy(at, packed->data, packed->size);
    atomic_store_explicit(next->offer->count, event.count, memory_order_relaxed);
    if (next->number) *next->number = self->outbox.published;
    sending_delay_ack_if_free(&self->sending);
    outbox_seal(&self->outbox);
    return NCS_OK;
}

static ncs_status send_request(ncs_supplier *self, outgoing_event *next, request_call *pending,
                               const call_deadline *deadline) {
    attachment *base = &self->base;
    blob *packed = NULL;
    ncs_status status = check_attached(self);
    if (!status && next->envelope_size)
        status = envelope_check_allowed(next->envelope, base->settings, base->channel);
    if (!status && pending->on_reply) status = attachment_prepare_callbacks(base);
    if (!status) status = find_offer(self, next);
    if (!status && next->offer->state != OFFER_ACCEPTED) sending_offer(&self->sending, next->offer);
    if (!status) status = pack(self, next, &packed);
    if (!status) status = await_room(self, next, deadline);
    if (!status && self->requests.count >= MAX_OPEN_REQUESTS)
        status = fail(NCS_LIMIT, "a supplier may have at most %d requests open; wait for a reply",
                      MAX_OPEN_REQUESTS);
    if (!status) status = append(self, next, packed, deadline->at);
    blob_release(packed);
    if (status) return status;

    self->requests.count++;
    pending->open.done = on_done;
    open_requests_add(&self->requests, &pending->open, deadline->at);
    sending_run(&self->sending);
    connection_refresh_clocks(base->connection);
    return NCS_OK;
}

/* After a success with a callback, `pending` belongs to the supplier. */
static ncs_status make_request(ncs_supplier *self, outgoing_event *next,
                               const ncs_publish_options *options, int timeout_ms,
                               request_call *pending) {
    if (timeout_ms <= 0) return fail(NCS_INVALID, "a request needs a timeout above 0");
    call_deadline deadline = client_deadline(self->base.client, timeout_ms);
    envelope_draft room;
    ncs_status status = next->message ? outgoing_check_message(next->message) : NCS_OK;
    if (!status && options) status = outgoing_read_options(next, options, &room, false);
    if (status) return status;
    attachment_enter(&self->base);
    status = send_request(self, next, pending, &deadline);
    if (!status && !pending->on_reply) await_outcome(&self->base, pending, deadline);
    attachment_leave(&self->base);
    return status;
}

static ncs_status request_and_wait(ncs_supplier *self, outgoing_event next,
                                   const ncs_publish_options *options, int timeout_ms,
                                   const ncs_event **reply) {
    request_call pending = {0};
    ncs_status status = make_request(self, &next, options, timeout_ms, &pending);
    if (status) return status;
    if (pending.outcome.status) return failure_restore(&pending.outcome);
    if (reply)
        *reply = pending.reply;
    else
        reply_free(pending.reply);
    return NCS_OK;
}

static ncs_status request_with_callback(ncs_supplier *self, outgoing_event next,
                                        const ncs_publish_options *options, int timeout_ms,
                                        ncs_reply_fn *on_reply, void *user) {
    request_call *pending = calloc(1, sizeof *pending);
    if (!pending) return fail_memory();
    pending->on_reply = on_reply;
    pending->user = user;
    ncs_status status = make_request(self, &next, options, timeout_ms, pending);
    if (status) free(pending);
    return status;
}

ncs_status ncs_request(ncs_supplier *supplier, const ProtobufCMessage *message,
                       const ncs_publish_options *options, int timeout_ms,
                       const ncs_event **reply) {
    if (reply) *reply = NULL;
    REQUIRE(supplier);
    REQUIRE(message);
    return request_and_wait(supplier, outgoing_start(message, NULL, NULL, 0), options, timeout_ms,
                            reply);
}

ncs_status ncs_request_bytes(ncs_supplier *supplier, const ncs_type *type, const void *body,
                             size_t size, const ncs_publish_options *options, int timeout_ms,
                             const ncs_event **reply) {
    if (reply) *reply = NULL;
    REQUIRE(supplier);
    REQUIRE(type);
    if (size) REQUIRE(body);
    return request_and_wait(supplier, outgoing_start(NULL, type, body, size), options, timeout_ms,
                            reply);
}

ncs_status ncs_request_async(ncs_supplier *supplier, const ProtobufCMessage *message,
                             const ncs_publish_options *options, int timeout_ms,
                             ncs_reply_fn *on_reply, void *user) {
    REQUIRE(supplier);
    REQUIRE(message);
    REQUIRE(on_reply);
    return request_with_callback(supplier, outgoing_start(message, NULL, NULL, 0), options,
                                 timeout_ms, on_reply, user);
}

ncs_status ncs_request_bytes_async(ncs_supplier *supplier, const ncs_type *type, const void *body,
                                   size_t size, const ncs_publish_options *options, int timeout_ms,
                                   ncs_reply_fn *on_reply, void *user) {
    REQUIRE(supplier);
    REQUIRE(type);
    REQUIRE(on_reply);
    if (size) REQUIRE(body);
    return request_with_callback(supplier, outgoing_start(NULL, type, body, size), options,
                                 timeout_ms, on_reply, user);
}
