/* Emptying a consumer's inbox, and telling it of losses. */
#include "clients/c/consumer/consumer.h"

#include <inttypes.h>
#include <stdio.h>

#include "clients/c/consumer/held_event.h"
#include "clients/c/core/callbacks.h"

/* Deliveries taken in one go. Their memory goes only when the last is handled. */
enum { MAX_DELIVERIES = 256 };

/* Losses */

static const struct {
    const char *name, *what;
} reasons[LOSS_REASONS] = {
    [0] = {"unknown", ""},
    [NCS_LOSS_GAP] = {"gap", ""},
    [NCS_LOSS_UNREADABLE] = {"unreadable", "could not be read"},
    [NCS_LOSS_LIMIT] = {"limit", "had to be discarded at a limit on pending events"},
    [NCS_LOSS_EXPIRED] = {"expired", "expired unhandled"},
    [NCS_LOSS_PURGED] = {"purged", "got purged by an operator"},
    [NCS_LOSS_DAMAGED] = {"damaged", "could not be read back from the service's disk"},
    [NCS_LOSS_LAPSED] = {"lapsed", "had no worker for longer than the grace period"},
};

const char *ncs_loss_reason_name(ncs_loss_reason reason) {
    return reasons[(unsigned)reason < LOSS_REASONS ? reason : 0].name;
}

void letters_tell_loss(ncs_consumer *self, ncs_loss_reason reason, uint64_t count,
                       const char *detail) {
    const attachment *base = &self->base;
    char message[ERROR_SIZE];
    if (reason == NCS_LOSS_GAP && detail)
        snprintf(message, sizeof message, "there is a gap in channel \"%s\": %s", base->channel,
                 detail);
    else if (reason == NCS_LOSS_GAP)
        snprintf(
            message, sizeof message,
            "there may be a gap in channel \"%s\": the service restarted, or did not keep this "
            "consumer's place",
            base->channel);
    else
        snprintf(message, sizeof message, "%" PRIu64 " event%s on channel \"%s\" %s%s%s", count,
                 count == 1 ? "" : "s", base->channel, reasons[reason].what, detail ? ": " : "",
                 detail ? detail : "");
    self->discarded += count;
    self->gaps += !count;
    if (self->stopping) return;
    client_unlock(base->client);
    if (self->options.on_loss)
        self->options.on_loss(&(ncs_loss){reason, count, base->channel, message}, base->user);
    else
        log_write(&base->client->log, NCS_LOG_WARNING, "consumer \"%s\": %s", base->name, message);
    client_lock(base->client);
}

static void tell_owed(ncs_consumer *self, int kind, uint64_t count) {
    if (!count || self->stopping) return;
    if (kind == GAPS_IN_SESSION || kind == NCS_LOSS_GAP)
        letters_tell_loss(self, NCS_LOSS_GAP, 0, kind == GAPS_IN_SESSION ? self->gap_cause : NULL);
    else
        letters_tell_loss(self, (ncs_loss_reason)kind, count, NULL);
    self->untold[kind] -= count;
    self->told_more = true;
    receiving_acknowledge(self);
}

static void tell_untold(ncs_consumer *self) {
    self->losses_in_inbox = false;
    for (int kind = 0; kind < LOSS_REASONS; kind++)
        if (kind != NCS_LOSS_GAP) tell_owed(self, kind, self->untold[kind]);
}

/* Letters */

static void finish(ncs_consumer *self, letter *done) {
    receiving_free_letter(done);
    if (self->drains) client_broadcast(self->base.client);
}

static bool is_for_program(const ncs_consumer *self, const letter *one) {
    if (one->kind != LETTER_NOTICE) return one->kind != LETTER_ATTACHED;
    return one->notice->body_case == NCS__RESPONSE__BODY_RUN && self->options.on_run;
}

bool letters_await_program(const ncs_consumer *self, uint64_t last) {
    LIST_EACH (each, &self->inbox, letter, in_inbox)
        if (is_for_program(self, each)) return each->number <= last;
    return false;
}

static bool is_introduction(const letter *one) {
    return one->kind == LETTER_NOTICE && one->notice->body_case == NCS__RESPONSE__BODY_SOURCE;
}

static void tell_run(const ncs_consumer *self, ncs_run run) {
    const attachment *base = &self->base;
    if (!self->options.on_run) return;
    client_unlock(base->client);
    self->options.on_run(run, base->channel, base->user);
    client_lock(base->client);
}

static void open_notice(ncs_consumer *self, const Ncs__Response *sent) {
    if (sent->body_case == NCS__RESPONSE__BODY_RUN) tell_run(self, (ncs_run)sent->run->signal);
    if (sent->body_case == NCS__RESPONSE__BODY_FORGET) origins_forget(&self->origins, sent->forget);
    if (sent->body_case == NCS__RESPONSE__BODY_SOURCE &&
        origins_introduce(&self->origins, sent->source))
        client_log(self->base.client, NCS_LOG_ERROR, "cannot read what \"%s\" publishes: %s",
                   sent->source->name, ncs_last_error());
}

/* The last of the deliveries that are handled together with `first`, so that a batch handler gets
 * them in one call; NULL while the rest of a paced batch is still on its way. */
static letter *last_of_run(ncs_consumer *self, letter *first) {
    letter *last = first;
    for (size_t count = 1; !(last->header.flags & DELIVERY_ACK_SOON);) {
        bool continues = last->header.flags & DELIVERY_CONTINUES;
        letter *next = LIST_AFTER(&self->inbox, last, letter, in_inbox);
        if (!next) return continues && self->base.phase == PHASE_ATTACHED ? NULL : last;
        if (continues && is_introduction(next)) {
            open_notice(self, next->notice);
            finish(self, next);
        } else if (next->kind == LETTER_DELIVERY && (continues || count++ < MAX_DELIVERIES)) {
            last = next;
        } else {
            break;
        }
    }
    return last;
}

void letters_retire(ncs_consumer *self) {
    bool wanted = self->drains;
    LIST_EACH (each, &self->inbox, letter, in_inbox) {
        if (each->kind != LETTER_DELIVERY || each->left) break;
        wanted |= each->header.flags & DELIVERY_ACK_SOON;
        finish(self, each);
    }
    ticket *newest = LIST_BACK(&self->tickets, ticket, in_consumer);
    if (newest) newest->urgent |= wanted;
    if (wanted) receiving_acknowledge(self);
}

static bool open_deliveries(ncs_consumer *self, letter *first, turn *mine) {
    /* Purged events are dropped even while it is suspended. */
    if (self->suspended && atomic_load(&self->settled) >= self->purge_through) return false;
    const letter *last = last_of_run(self, first);
    if (!last) return false;
    dispatch_deliveries(self, first, last, mine);
    letters_retire(self);
    return true;
}

/* False if there is nothing to act on. */
static bool open_next(ncs_consumer *self, turn *mine) {
    letter *first = LIST_FRONT(&self->inbox, letter, in_inbox);
    if (!first) return false;
    switch (first->kind) {
    case LETTER_DELIVERY:
        return open_deliveries(self, first, mine);
    case LETTER_NOTICE:
        open_notice(self, first->notice);
        break;
    case LETTER_LOSSES:
        tell_untold(self);
        break;
    case LETTER_ATTACHED:
    case LETTER_AFTER_GAP:
        origins_reset(&self->origins);
        if (first->kind == LETTER_AFTER_GAP) tell_owed(self, NCS_LOSS_GAP, 1);
        break;
    }
    finish(self, first);
    return true;
}

void letters_end_turn(ncs_consumer *self) {
    self->dispatching = false;
    if (self->stopping) client_broadcast(self->base.client);
    if (self->turned_away) pthread_cond_broadcast(&self->letter_came);
    self->turned_away = false;
}

void letters_take_turn(ncs_consumer *self, turn *mine) {
    self->turned_away = self->dispatching;
    if (self->dispatching) return;
    self->dispatching = true;
    self->dispatcher = pthread_self();
    while (!self->stopping && !mine->over && open_next(self, mine)) {
    }
    letters_end_turn(self);
    if (mine->mode == TURN_TAKE && mine->over) attachment_wake_poller(&self->base);
}
