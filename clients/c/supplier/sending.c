/* Sending a supplier's batches and offers to the service, and acting on its answers. */
#include "clients/c/supplier/sending.h"

#include <stdio.h>
#include <stdlib.h>

/* Events closer together than this are a burst. They need prompt answers, which batch them. */
#define SPARSE_GAP (200 * MICROSECOND)

/* An answer this late means that the service is behind, so it needs batches too. */
#define OVERDUE (20 * MILLISECOND)

static void demand(sending *self, uint64_t credit) {
    Ncs__Demand body = NCS__DEMAND__INIT;
    body.credit = self->demanded = credit;
    Ncs__Request request = NCS__REQUEST__INIT;
    request.handle = self->base->handle;
    SET_REQUEST(request, demand, DEMAND, &body);
    connection_tell(self->base->connection, &request);
}

void sending_run(sending *self) {
    attachment *base = self->base;
    while (base->phase == PHASE_ATTACHED && !self->offers->unanswered && !self->stopped) {
        if (sending_is_idle(self)) outbox_seal(self->outbox);
        blob *frame = NULL;
        ncs_status status = outbox_next(self->outbox, base->handle, &frame);
        if (status) connection_break(base->connection, status);
        if (!frame) return;
        if (self->sent_bytes + frame->size > self->credit) {
            if (self->sent_bytes + frame->size > self->demanded)
                demand(self, self->sent_bytes + frame->size);
            return;
        }
        /* The wait for an answer starts now, however long the supplier was idle. */
        if (list_is_empty(&self->outbox->sent)) base->last_heard = clock_steady();
        self->sent_bytes += frame->size;
        outbox_mark_sent(self->outbox);
        connection_send(base->connection, frame);
    }
}

void sending_choose_delayed_ack(sending *self, int64_t time) {
    outbox *events = self->outbox;
    const outbox_batch *oldest = LIST_FRONT(&events->sent, outbox_batch, in_outbox);
    /* The first event may be the only one, of a program that is about to flush. */
    bool sparse = self->last_alone && time - self->last_alone >= SPARSE_GAP &&
                  (!oldest || time - outbox_batch_time(oldest) < OVERDUE);
    self->last_alone = time;
    if (sparse)
        sending_delay_ack_if_free(self);
    else
        outbox_allow_delayed_ack(events, false);
}

void sending_delay_ack_if_free(sending *self) {
    outbox *events = self->outbox;
    bool has_room =
        events->bytes <= self->buffer_size / 4 &&
        self->sent_bytes + events->open->frame->size + SUPPLIER_ALLOWANCE / 2 <= self->credit;
    outbox_allow_delayed_ack(events, has_room && !self->fates->run_fate && !*self->group);
}

void sending_flush(sending *self) {
    if (self->base->phase != PHASE_ATTACHED) return;
    /* A batch that could not leave anyway goes on filling. */
    if (list_is_empty(&self->outbox->unsent)) outbox_seal(self->outbox);
    sending_run(self);
    if (outbox_ends_with_delayed_ack(self->outbox)) demand(self, self->demanded);
}

/* Events that cannot leave */

/* Why events cannot leave for now. NULL if they can, or never will. */
static const char *obstacle(const sending *self) {
    if (self->base->phase == PHASE_ENDED) return NULL;
    if (self->base->phase != PHASE_ATTACHED) return self->base->trouble.text;
    return *self->held_back ? self->held_back : NULL;
}

void sending_report_queued(sending *self, uint64_t first, uint64_t last) {
    const char *reason = obstacle(self);
    if (reason) fates_report_queued(self->fates, first, last, reason);
}

/* Batch by batch, as the events between two batches already have their fate. */
void sending_report_all_queued(sending *self) {
    outbox *events = self->outbox;
    if (!self->fates->run_queued || !obstacle(self)) return;
    LIST_EACH (each, &events->sent, outbox_batch, in_outbox)
        sending_report_queued(self, each->first, each->last);
    LIST_EACH (each, &events->unsent, outbox_batch, in_outbox)
        sending_report_queued(self, each->first, each->last);
    if (events->open) sending_report_queued(self, events->open->first, events->published);
}

/* Offers */

/* The cause is in the last error. */
static ncs_status refuse(sending *self, type_offer *one, ncs_status status) {
    failure cause = failure_keep(status);
    status = outbox_refuse(self->outbox, one->id, cause.text);
    if (!status) offers_refuse(self->offers, one, &cause);
    return status;
}

static void on_offer_answered(call *done, ncs_status status, Ncs__Response **response) {
    (void)response;
    type_offer *one = OWNER_OF(done, type_offer, call);
    sending *self = one->caller;
    if (status)
        status = refuse(self, one, status);
    else
        offers_set_state(self->offers, one, OFFER_ACCEPTED);
    if (status) connection_break(self->base->connection, status);
    sending_run(self);
    client_broadcast(self->base->client);
}

void sending_offer(sending *self, type_offer *one) {
    if (self->base->phase != PHASE_ATTACHED || list_is_linked(&one->call.in_connection)) return;
    offers_set_state(self->offers, one, OFFER_UNANSWERED);
    Ncs__Offer offer;
    Ncs__Type type;
    offer_to_wire(one->id, one->domain, one->type, &offer, &type);
    Ncs__Request request = NCS__REQUEST__INIT;
    request.handle = self->base->handle;
    SET_REQUEST(request, offer, OFFER, &offer);
    one->caller = self;
    one->call.done = on_offer_answered;
    ncs_status status = connection_call(self->base->connection, &one->call, &request);
    if (status) connection_break(self->base->connection, status);
}

/* Progress */

void sending_take_progress(sending *self, const Ncs__Progress *progress) {
    self->credit = progress->credit;
    self->worker_slots = progress->worker_slots;
    attachment_wake_poller(self->base);
    *self->held_back = '\0';
    if (*progress->waiting)
        snprintf(self->held_back, sizeof self->held_back, "%s", progress->waiting);
    outbox_accept(self->outbox, progress->accepted);
    sending_report_all_queued(self);
    sending_run(self);
    client_broadcast(self->base->client);
}

bool sending_has_worker(const sending *self) {
    uint64_t under_way = self->outbox->published + 1 - outbox_oldest(self->outbox);
    return self->base->phase == PHASE_ATTACHED && self->worker_slots > under_way;
}

/* Attaching and leaving */

ncs_status sending_attach(sending *self, Ncs__Attach *attach) {
    uint32_t count = self->offers->count;
    struct {
        Ncs__Offer offer;
        Ncs__Type type;
    } *parts = calloc(count + 1, sizeof *parts);
    Ncs__SupplierState state = NCS__SUPPLIER_STATE__INIT;
    state.offers = calloc(count + 1, sizeof(void *));
    state.settled = outbox_oldest(self->outbox) - 1;
    state.sent = MAX(self->outbox->doubtful, self->outbox->last_sent);
    ncs_status status = parts && state.offers ? NCS_OK : fail_memory();
    for (uint32_t i = 0; i < count && !status; i++) {
        type_offer *each = self->offers->by_id[i];
        each->in_attach = each->state != OFFER_REFUSED;
        if (!each->in_attach) continue;
        offer_to_wire(i, each->domain, each->type, &parts[i].offer, &parts[i].type);
        parts[i].offer.published = atomic_load(each->count) > 0;
        state.offers[state.n_offers++] = &parts[i].offer;
    }
    attach->role_case = NCS__ATTACH__ROLE_SUPPLIER;
    attach->supplier = &state;
    state.group = self->group;
    if (!status) status = attachment_send_attach(self->base, attach);
    free(state.offers);
    free(parts);
    return status;
}

ncs_status sending_attached(sending *self, const Ncs__Attached *answer, bool new_session) {
    outbox *events = self->outbox;
    if (!answer->progress) return fail(NCS_PROTOCOL, "it sent a malformed answer");
    outbox_note_attached(events, new_session);
    outbox_accept(events, answer->progress->accepted);
    for (size_t i = 0; i < answer->n_refused; i++) {
        const Ncs__RefusedOffer *refused = answer->refused[i];
        if (refused->id >= self->offers->count) continue;
        ncs_status status = refuse(self, self->offers->by_id[refused->id],
                                   fail((ncs_status)refused->status, "%s", refused->error));
        if (status) return status;
    }
    for (uint32_t i = 0; i < self->offers->count; i++) {
        type_offer *each = self->offers->by_id[i];
        if (each->state == OFFER_REFUSED) continue;
        if (each->in_attach)
            offers_set_state(self->offers, each, OFFER_ACCEPTED);
        else
            sending_offer(self, each);
    }
    self->sent_bytes = self->demanded = 0;
    sending_take_progress(self, answer->progress);
    return NCS_OK;
}

void sending_interrupted(sending *self) {
    for (uint32_t i = 0; i < self->offers->count; i++)
        list_remove(&self->offers->by_id[i]->call.in_connection);
    outbox_rewind(self->outbox);
    *self->held_back = '\0';
    sending_report_all_queued(self);
    if (self->base->phase == PHASE_ENDED && !self->stopped)
        outbox_abandon(self->outbox, false, self->base->trouble.text);
}

void sending_stop(sending *self, const call_deadline *deadline, const char *reason) {
    self->stopped = true;
    Ncs__Response *answer = NULL;
    attachment_detach(self->base, deadline, &answer);
    bool answered = answer && answer->body_case == NCS__RESPONSE__BODY_PROGRESS;
    if (answered) {
        outbox_accept(self->outbox, answer->progress->accepted);
        outbox_doubt(self->outbox, answer->progress->undecided);
    }
    response_free(answer);
    outbox_abandon(self->outbox, answered, reason);
    client_broadcast(self->base->client);
}
