/* Moving a supplier's events to the service: offers, credit, and resending after an outage. */
#include "clients/c/supplier/supplier.h"

#include <stdio.h>
#include <stdlib.h>

/* Events that follow each other sooner are a burst, which the answers turn into batches. */
#define SPARSE_GAP (200 * MICROSECOND)

/* So do events whose answer is this late: a service that is behind needs them in batches too. */
#define OVERDUE (20 * MILLISECOND)

static void demand(ncs_supplier *self, uint64_t credit) {
    Ncs__Demand body = NCS__DEMAND__INIT;
    body.credit = self->demanded = credit;
    Ncs__Request request = NCS__REQUEST__INIT;
    request.handle = self->base.handle;
    SET_REQUEST(request, demand, DEMAND, &body);
    connection_tell(self->base.connection, &request);
}

void sending_run(ncs_supplier *self) {
    attachment *base = &self->base;
    while (base->phase == PHASE_ATTACHED && !self->offers.open && !self->leaving) {
        if (sending_is_idle(self)) outbox_seal(&self->outbox);
        blob *frame = NULL;
        ncs_status status = outbox_next(&self->outbox, base->handle, &frame);
        if (status) connection_break(base->connection, status);
        if (!frame) return;
        if (self->sent_bytes + frame->size > self->credit) {
            if (self->sent_bytes + frame->size > self->demanded)
                demand(self, self->sent_bytes + frame->size);
            return;
        }
        /* The wait for an answer starts now, however long the supplier was idle. */
        if (list_is_empty(&self->outbox.sent)) base->last_heard = clock_steady();
        self->sent_bytes += frame->size;
        outbox_mark_sent(&self->outbox);
        connection_send(base->connection, frame);
    }
}

bool sending_choose_delayed_ack(ncs_supplier *self, int64_t time) {
    const parcel *oldest = LIST_FRONT(&self->outbox.sent, parcel, in_outbox);
    /* The first event may be the only one, of a program that is about to flush. */
    bool sparse = self->last_alone && time - self->last_alone >= SPARSE_GAP &&
                  (!oldest || time - parcel_time(oldest) < OVERDUE);
    self->last_alone = time;
    return sparse && !self->on_fate && !*self->group &&
           self->outbox.bytes <= self->buffer_size / 4 &&
           self->sent_bytes + self->outbox.open->frame->size + SUPPLIER_ALLOWANCE / 2 <=
               self->credit;
}

void sending_hurry(ncs_supplier *self) {
    if (self->base.phase == PHASE_ATTACHED && outbox_ends_with_delayed_ack(&self->outbox))
        demand(self, self->demanded);
}

/* Offers */

/* The cause is in the last error. */
static ncs_status refuse(ncs_supplier *self, type_offer *one, ncs_status status) {
    failure cause = failure_keep(status);
    status = outbox_refuse(&self->outbox, one->id, cause.text);
    if (status) return status;
    if (!one->refusal) one->refusal = malloc(sizeof *one->refusal);
    if (one->refusal) *one->refusal = cause;
    offers_judge(&self->offers, one, VERDICT_REFUSED);
    return NCS_OK;
}

static void on_verdict(call *done, ncs_status status, Ncs__Response **response) {
    (void)response;
    type_offer *one = OWNER_OF(done, type_offer, call);
    ncs_supplier *self = one->supplier;
    if (status)
        status = refuse(self, one, status);
    else
        offers_judge(&self->offers, one, VERDICT_ACCEPTED);
    if (status) connection_break(self->base.connection, status);
    sending_run(self);
    client_broadcast(self->base.client);
}

void sending_offer(ncs_supplier *self, type_offer *one) {
    if (self->base.phase != PHASE_ATTACHED || list_is_linked(&one->call.in_connection)) return;
    offers_judge(&self->offers, one, VERDICT_OPEN);
    Ncs__Offer offer;
    Ncs__Type type;
    offer_to_wire(one->id, one->domain, one->type, &offer, &type);
    Ncs__Request request = NCS__REQUEST__INIT;
    request.handle = self->base.handle;
    SET_REQUEST(request, offer, OFFER, &offer);
    one->supplier = self;
    one->call.done = on_verdict;
    ncs_status status = connection_call(self->base.connection, &one->call, &request);
    if (status) connection_break(self->base.connection, status);
}

/* Progress */

static void take_progress(ncs_supplier *self, const Ncs__Progress *progress) {
    self->credit = progress->credit;
    self->worker_slots = progress->worker_slots;
    attachment_wake_poller(&self->base);
    *self->waiting = '\0';
    if (*progress->waiting) snprintf(self->waiting, sizeof self->waiting, "%s", progress->waiting);
    outbox_accept(&self->outbox, progress->accepted);
    queued_tell_outbox(self);
    sending_run(self);
    client_broadcast(self->base.client);
}

ncs_status sending_notice(attachment *base, Ncs__Response **notice) {
    if ((*notice)->body_case == NCS__RESPONSE__BODY_PROGRESS)
        take_progress(supplier_of(base), (*notice)->progress);
    return NCS_OK;
}

bool sending_expects_traffic(const attachment *base) {
    const ncs_supplier *self = supplier_of(base);
    return outbox_oldest(&self->outbox) <= self->outbox.published || self->offers.open;
}

/* Coming and going */

ncs_status sending_attach(attachment *base, Ncs__Attach *attach) {
    ncs_supplier *self = supplier_of(base);
    uint32_t count = self->offers.count;
    struct {
        Ncs__Offer offer;
        Ncs__Type type;
    } *parts = calloc(count + 1, sizeof *parts);
    Ncs__SupplierState state = NCS__SUPPLIER_STATE__INIT;
    state.offers = calloc(count + 1, sizeof(void *));
    state.settled = outbox_oldest(&self->outbox) - 1;
    state.sent = MAX(self->outbox.doubtful, self->outbox.last_sent);
    ncs_status status = parts && state.offers ? NCS_OK : fail_memory();
    for (uint32_t i = 0; i < count && !status; i++) {
        type_offer *each = self->offers.by_id[i];
        each->in_attach = each->verdict != VERDICT_REFUSED;
        if (!each->in_attach) continue;
        offer_to_wire(i, each->domain, each->type, &parts[i].offer, &parts[i].type);
        state.offers[state.n_offers++] = &parts[i].offer;
    }
    attach->role_case = NCS__ATTACH__ROLE_SUPPLIER;
    attach->supplier = &state;
    state.group = self->group;
    if (!status) status = attachment_send_attach(base, attach);
    free(state.offers);
    free(parts);
    return status;
}

ncs_status sending_attached(attachment *base, const Ncs__Attached *answer, bool new_session) {
    ncs_supplier *self = supplier_of(base);
    outbox *events = &self->outbox;
    if (!answer->progress) return fail(NCS_PROTOCOL, "it sent a malformed answer");
    /* Only the service that kept the session can say that it did not accept an event. */
    if (new_session) events->doubtful = MAX(events->doubtful, events->last_sent);
    events->last_sent = 0;
    outbox_accept(events, answer->progress->accepted);
    for (size_t i = 0; i < answer->n_refused; i++) {
        const Ncs__RefusedOffer *refused = answer->refused[i];
        if (refused->id >= self->offers.count) continue;
        ncs_status status = refuse(self, self->offers.by_id[refused->id],
                                   fail((ncs_status)refused->status, "%s", refused->error));
        if (status) return status;
    }
    for (uint32_t i = 0; i < self->offers.count; i++) {
        type_offer *each = self->offers.by_id[i];
        if (each->verdict == VERDICT_REFUSED) continue;
        if (each->in_attach)
            offers_judge(&self->offers, each, VERDICT_ACCEPTED);
        else
            sending_offer(self, each);
    }
    self->sent_bytes = self->demanded = 0;
    take_progress(self, answer->progress);
    return NCS_OK;
}

void sending_interrupted(attachment *base) {
    ncs_supplier *self = supplier_of(base);
    for (uint32_t i = 0; i < self->offers.count; i++)
        list_remove(&self->offers.by_id[i]->call.in_connection);
    outbox_rewind(&self->outbox);
    *self->waiting = '\0';
    queued_tell_outbox(self);
    if (base->phase == PHASE_ENDED && !self->leaving)
        outbox_abandon(&self->outbox, false, base->trouble.text);
}
