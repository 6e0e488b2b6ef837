/* Filling a consumer's inbox, and acknowledging what has left it. */
#include "clients/c/consumer/consumer.h"

#include <stdlib.h>

#include "clients/c/consumer/bundle.h"
#include "clients/c/consumer/held_event.h"
#include "clients/c/consumer/runner.h"
#include "clients/c/consumer/timing.h"
#include "clients/c/core/callbacks.h"

/* While a consumer has work, acknowledgements that were put off go out this often, and its handler
 * is looked at. */
#define TICK_INTERVAL (10 * MILLISECOND)

void receiving_start_ticking(ncs_consumer *self) {
    if (timer_is_set(&self->tick) || self->stopping) return;
    client_set_timer(self->base.client, &self->tick,
                     clock_next_step(clock_steady(), TICK_INTERVAL));
}

static void on_tick(timer *fired) {
    ncs_consumer *self = OWNER_OF(fired, ncs_consumer, tick);
    uint64_t acknowledged = self->acknowledged;
    bundle_recall(self);
    watch_look(self);
    receiving_acknowledge(self);
    /* Going on while events flow saves waking the I/O thread to start it again. */
    if (self->acknowledged != acknowledged || self->dispatching || !list_is_empty(&self->tickets) ||
        (!list_is_empty(&self->inbox) &&
         (!self->suspended || atomic_load(&self->settled) < self->purge_through)))
        receiving_start_ticking(self);
}

void receiving_init(ncs_consumer *self) {
    list_init(&self->inbox);
    list_init(&self->tickets);
    self->tick.fire = on_tick;
}

void receiving_recheck(ncs_consumer *self) {
    atomic_fetch_add(&self->version, 1);
    bundle_recall(self);
    runner_wake(self);
    if (!list_is_empty(&self->inbox)) receiving_start_ticking(self);
}

ncs_status receiving_await(ncs_consumer *self, const call_deadline *deadline) {
    const attachment *base = &self->base;
    if (self->stopping) return fail(NCS_CLOSED, "the consumer was closed");
    if (base->phase == PHASE_ENDED) return attachment_explain(base);
    ncs_status status = client_wait_on(base->client, &self->letter_came, deadline);
    if (status == NCS_TIMEOUT)
        error_set("no event came on channel \"%s\" %s", base->channel, ncs_last_error());
    return status;
}

/* Acknowledging */

void receiving_note_dropped(ncs_consumer *self, ncs_loss_reason reason, uint64_t first,
                            uint64_t count) {
    if (first < self->session_start && !self->place_was_kept) return;
    self->dropped[reason] += count;
    self->dropped_in_place[reason] += count;
}

static uint64_t told(const ncs_consumer *self, int reason) {
    return self->withheld[reason] - MIN(self->withheld[reason], self->untold[reason]);
}

/* What is left in the inbox from an earlier session is handled, but means nothing to this one. */
static Ncs__Ack make_ack(const ncs_consumer *self) {
    const ticket *oldest = LIST_FRONT(&self->tickets, ticket, in_consumer);
    uint64_t settled = oldest ? oldest->number : atomic_load(&self->settled);
    const uint64_t *dropped = oldest ? oldest->dropped : self->dropped;
    Ncs__Ack ack = NCS__ACK__INIT;
    ack.slow_handlers = self->slow_handlers;
    ack.abandons = self->abandons;
    ack.told_limit = told(self, NCS_LOSS_LIMIT);
    ack.told_expired = told(self, NCS_LOSS_EXPIRED);
    ack.told_purged = told(self, NCS_LOSS_PURGED);
    ack.told_damaged = told(self, NCS_LOSS_DAMAGED);
    ack.told_lapsed = told(self, NCS_LOSS_LAPSED);
    ack.told_gaps = told(self, GAPS_IN_SESSION);
    ack.told_gap = self->gaps && !self->untold[NCS_LOSS_GAP];
    if (settled <= self->session_start) return ack;
    ack.settled = settled - self->session_start;
    ack.unreadable = dropped[NCS_LOSS_UNREADABLE];
    ack.expired = dropped[NCS_LOSS_EXPIRED];
    ack.purged = dropped[NCS_LOSS_PURGED];
    return ack;
}

void receiving_acknowledge(ncs_consumer *self) {
    Ncs__Ack ack = make_ack(self);
    if (self->base.phase != PHASE_ATTACHED ||
        (ack.settled == self->acknowledged && ack.slow_handlers == self->slow_acknowledged &&
         !ack.abandons && !self->told_more))
        return;
    self->told_more = false;
    self->acknowledged = ack.settled;
    self->slow_acknowledged = ack.slow_handlers;
    Ncs__Request request = NCS__REQUEST__INIT;
    request.handle = self->base.handle;
    SET_REQUEST(request, ack, ACK, &ack);
    connection_tell(self->base.connection, &request);
}

/* The inbox */

static letter *add_letter(ncs_consumer *self, letter_kind kind) {
    letter *added = calloc(1, sizeof *added);
    if (!added) return NULL;
    added->kind = kind;
    list_append(&self->inbox, &added->in_inbox);
    added->number = ++self->letters_added;
    runner_wake(self);
    return added;
}

void receiving_free_letter(letter *old) {
    list_remove(&old->in_inbox);
    response_free(old->notice);
    blob_release(old->batch);
    free(old);
}

static void raise_withheld(ncs_consumer *self, const Ncs__Losses *losses, bool is_news) {
    const uint64_t totals[LOSS_REASONS] = {
        [NCS_LOSS_LIMIT] = losses->limit,   [NCS_LOSS_EXPIRED] = losses->expired,
        [NCS_LOSS_PURGED] = losses->purged, [NCS_LOSS_DAMAGED] = losses->damaged,
        [NCS_LOSS_LAPSED] = losses->lapsed, [GAPS_IN_SESSION] = losses->gaps,
    };
    for (int i = 0; i < LOSS_REASONS; i++) {
        if (is_news) self->untold[i] += totals[i] - MIN(totals[i], self->withheld[i]);
        self->withheld[i] = MAX(totals[i], self->withheld[i]);
    }
}

static ncs_status take_losses(ncs_consumer *self, const Ncs__Losses *losses) {
    if (self->options.watch) {
        self->skipped = self->skipped_before + losses->skipped;
        return NCS_OK;
    }
    if (!self->losses_in_inbox && !add_letter(self, LETTER_LOSSES)) return fail_memory();
    self->losses_in_inbox = true;
    if (losses->gaps > self->withheld[GAPS_IN_SESSION]) {
        free(self->gap_cause);
        self->gap_cause = *losses->gap_cause ? strdup(losses->gap_cause) : NULL;
    }
    raise_withheld(self, losses, true);
    uint64_t through = MIN(self->session_start + losses->purge_through, self->received);
    if (losses->purge_through && through > self->purge_through) {
        self->purge_through = through;
        receiving_recheck(self);
    }
    return NCS_OK;
}

static void take_order(ncs_consumer *self, const Ncs__Suspension *order) {
    if (order->order == self->order) return;
    self->order = order->order;
    self->suspended = order->suspended;
    self->unsynced = true;
    receiving_recheck(self);
    subscribing_sync(self);
    client_log(self->base.client, NCS_LOG_INFO, "an operator %s consumer \"%s\" on channel \"%s\"",
               order->suspended ? "suspended" : "resumed", self->base.name, self->base.channel);
}

ncs_status receiving_notice(attachment *base, Ncs__Response **sent) {
    ncs_consumer *self = consumer_of(base);
    switch ((*sent)->body_case) {
    case NCS__RESPONSE__BODY_LOSSES:
        return take_losses(self, (*sent)->losses);
    case NCS__RESPONSE__BODY_SUSPENSION:
        take_order(self, (*sent)->suspension);
        return NCS_OK;
    case NCS__RESPONSE__BODY_WARNING:
        client_log(base->client, NCS_LOG_WARNING, "%s", (*sent)->warning->text);
        return NCS_OK;
    default:
        break;
    }
    letter *added = add_letter(self, LETTER_NOTICE);
    if (!added) return fail_memory();
    added->notice = *sent;
    *sent = NULL;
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
    added->expires = header->deadline == NEVER
                         ? NEVER
                         : clock_after(MAX(header->deadline, 0), base->connection->clock_offset);
    added->base = events.base;
    added->next = batch->data + BATCH_HEADER_SIZE;
    added->left = events.count;
    self->received += events.count;
    self->received_until = MAX(self->received_until, header->end);
    attachment_note_delivery(base);
    receiving_start_ticking(self);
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
    state.received_until = self->received_until;
    state.ack = &ack;
    state.watch = self->options.watch;
    if (self->group) state.group = self->group;
    if (self->durable) state.durable = self->durable;
    attach->role_case = NCS__ATTACH__ROLE_CONSUMER;
    attach->consumer = &state;
    self->unsynced = false;
    ncs_status status = attachment_send_attach(base, attach);
    free(state.interest);
    return status;
}

/* A service that has restarted may not have stored the last drops. It sends those events again, and
 * they are skipped as repeats, so the new session begins with the difference. A worker's may go to
 * another instead. */
static void carry_drops(ncs_consumer *self, const Ncs__Attached *answer) {
    uint64_t counted[LOSS_REASONS] = {0};
    if (answer->dropped) {
        counted[NCS_LOSS_UNREADABLE] = answer->dropped->unreadable;
        counted[NCS_LOSS_EXPIRED] = answer->dropped->expired;
        counted[NCS_LOSS_PURGED] = answer->dropped->purged;
    }
    self->place_was_kept = answer->kept && answer->dropped && self->base.session;
    for (int i = 0; i < LOSS_REASONS; i++) {
        uint64_t *total = &self->dropped_in_place[i];
        *total = self->place_was_kept ? MAX(*total, counted[i]) : counted[i];
        self->dropped[i] = *total - counted[i];
    }
}

ncs_status receiving_attached(attachment *base, const Ncs__Attached *answer, bool new_session) {
    ncs_consumer *self = consumer_of(base);
    bool gap = answer->gap || (new_session && self->ready && !answer->kept);
    if (!add_letter(self, gap ? LETTER_AFTER_GAP : LETTER_ATTACHED)) return fail_memory();
    self->untold[NCS_LOSS_GAP] += gap;
    if (new_session) {
        self->session_start = self->received;
        self->slow_acknowledged = 0;
        self->skipped_before = self->skipped;
        carry_drops(self, answer);
        if (!answer->kept) self->received_until = 0;
        if (!answer->kept) memset(self->withheld, 0, sizeof self->withheld);
        if (answer->told) raise_withheld(self, answer->told, false);
    }
    /* The last one may have gone down with its connection, or been held back since. */
    self->acknowledged = 0;
    self->told_more = self->gaps || self->discarded;
    receiving_acknowledge(self);
    subscribing_sync(self);
    return NCS_OK;
}
