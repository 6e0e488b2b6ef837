/* Filling a consumer's inbox, and acknowledging what has left it. */
#include "clients/c/consumer.h"

#include <stdlib.h>

#include "clients/c/pump.h"

/* While a consumer has work, acknowledgements that were put off go out this often, and its handler
 * is looked at. */
#define TICK_INTERVAL (10 * MILLISECOND)

static void start_ticking(ncs_consumer *self) {
    if (timer_is_set(&self->tick) || self->base.closed) return;
    pump_schedule(self->base.client, &self->tick, clock_steady() + TICK_INTERVAL);
}

static void on_tick(timer *fired) {
    ncs_consumer *self = OWNER_OF(fired, ncs_consumer, tick);
    dispatch_watch(self);
    receiving_acknowledge(self);
    if (self->dispatching || (!list_is_empty(&self->inbox) && !self->suspended))
        start_ticking(self);
}

void receiving_init(ncs_consumer *self) {
    list_init(&self->inbox);
    self->tick.fire = on_tick;
}

void receiving_heed(ncs_consumer *self) {
    atomic_fetch_add(&self->version, 1);
    pthread_cond_signal(&self->letter_came);
    if (!list_is_empty(&self->inbox)) start_ticking(self);
}

/* Acknowledging */

/* What is left in the inbox from an earlier session is handled, but means nothing to this one. */
static Ncs__Ack make_ack(const ncs_consumer *self) {
    uint64_t settled = atomic_load(&self->settled);
    Ncs__Ack ack = NCS__ACK__INIT;
    ack.settled = settled - MIN(settled, self->session_start);
    ack.unreadable = self->unreadable;
    ack.slow_handlers = self->slow_handlers;
    return ack;
}

void receiving_acknowledge(ncs_consumer *self) {
    Ncs__Ack ack = make_ack(self);
    if (self->base.phase != PHASE_ATTACHED ||
        (ack.settled == self->acknowledged && ack.slow_handlers == self->slow_acknowledged))
        return;
    self->acknowledged = ack.settled;
    self->slow_acknowledged = ack.slow_handlers;
    Ncs__Request request = NCS__REQUEST__INIT;
    request.handle = self->base.handle;
    SET_REQUEST(request, ack, ACK, &ack);
    uplink_tell(self->base.uplink, &request);
}

/* The inbox */

static letter *add_letter(ncs_consumer *self, letter_kind kind) {
    letter *added = calloc(1, sizeof *added);
    if (!added) return NULL;
    added->kind = kind;
    list_append(&self->inbox, &added->in_inbox);
    self->letters_added++;
    pthread_cond_signal(&self->letter_came);
    return added;
}

void receiving_free_letter(letter *old) {
    list_remove(&old->in_inbox);
    response_free(old->notice);
    blob_release(old->batch);
    free(old);
}

ncs_status receiving_notice(attachment *base, Ncs__Response **notice) {
    letter *added = add_letter(consumer_of(base), LETTER_NOTICE);
    if (!added) return fail_memory();
    added->notice = *notice;
    *notice = NULL;
    return NCS_OK;
}

ncs_status receiving_delivery(attachment *base, const delivery_header *header, blob *batch) {
    ncs_consumer *self = consumer_of(base);
    batch_header events;
    if (!batch_read_header(batch, &events)) return fail(NCS_PROTOCOL, "it sent a malformed batch");
    letter *added = add_letter(self, LETTER_DELIVERY);
    if (!added) return fail_memory();
    added->header = *header;
    added->batch = blob_retain(batch);
    added->base = events.base;
    added->next = batch->data + BATCH_HEADER_SIZE;
    added->left = events.count;
    self->received += events.count;
    start_ticking(self);
    return NCS_OK;
}

/* Coming and going */

ncs_status receiving_attach(attachment *base, Ncs__Attach *attach) {
    ncs_consumer *self = consumer_of(base);
    Ncs__Ack ack = make_ack(self);
    Ncs__ConsumerState state = NCS__CONSUMER_STATE__INIT;
    state.interest = subscribing_interest(self, self->handlers);
    if (!state.interest) return fail_memory();
    state.received = self->received - self->session_start;
    state.ack = &ack;
    attach->role_case = NCS__ATTACH__ROLE_CONSUMER;
    attach->consumer = &state;
    self->unsynced = false;
    ncs_status status = attachment_send_attach(base, attach);
    free(state.interest);
    return status;
}

ncs_status receiving_attached(attachment *base, const Ncs__Attached *answer, bool new_session) {
    (void)answer;
    ncs_consumer *self = consumer_of(base);
    if (!add_letter(self, new_session && self->ready ? LETTER_AFTER_GAP : LETTER_ATTACHED))
        return fail_memory();
    if (new_session) {
        self->session_start = self->received;
        self->unreadable = self->slow_acknowledged = 0;
    }
    /* The last one may have gone down with its connection, or been held back since. */
    self->acknowledged = 0;
    receiving_acknowledge(self);
    subscribing_sync(self);
    return NCS_OK;
}
