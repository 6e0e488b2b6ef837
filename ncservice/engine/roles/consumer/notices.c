/* Telling a consumer what it must know besides events. */
#include "ncservice/engine/roles/consumer/notices.h"

#include <stdlib.h>

#include "ncservice/engine/roles/consumer/consumer.h"
#include "ncservice/engine/roles/group/variant.h"

#define LOSS_INTERVAL (100 * MILLISECOND)

static void on_pause_over(timer *fired) {
    consumer_wake(OWNER_OF(fired, consumer, loss_pause));
}

void news_init(consumer *reader) {
    reader->loss_pause.fire = on_pause_over;
}

/* Totals */

/* A consumer finds the other reasons itself, or is no longer there to hear of them. */
static const int told_kinds[] = {DISCARD_LIMIT,   DISCARD_EXPIRED, DISCARD_PURGED,
                                 DISCARD_DAMAGED, DISCARD_LAPSED,  LOSS_GAPS};

#define EACH_TOLD(kind)                                                                            \
    for (const int *kind = told_kinds; (kind) < told_kinds + COUNT_OF(told_kinds);                 \
         (kind)++) /* NOLINT(bugprone-macro-parentheses) */

Ncs__Losses news_losses(const uint64_t *totals) {
    Ncs__Losses losses = NCS__LOSSES__INIT;
    losses.limit = totals[DISCARD_LIMIT];
    losses.expired = totals[DISCARD_EXPIRED];
    losses.purged = totals[DISCARD_PURGED];
    losses.damaged = totals[DISCARD_DAMAGED];
    losses.lapsed = totals[DISCARD_LAPSED];
    losses.gaps = totals[LOSS_GAPS];
    return losses;
}

static uint64_t told_in(const Ncs__Ack *ack, int kind) {
    const uint64_t told[LOSS_KINDS] = {
        [DISCARD_LIMIT] = ack->told_limit,   [DISCARD_EXPIRED] = ack->told_expired,
        [DISCARD_PURGED] = ack->told_purged, [DISCARD_DAMAGED] = ack->told_damaged,
        [DISCARD_LAPSED] = ack->told_lapsed, [LOSS_GAPS] = ack->told_gaps,
    };
    return told[kind];
}

/* All that it has to be told, over its life. */
static uint64_t total_of(const consumer *reader, int kind) {
    if (reader->is_worker) return reader->shared_out[kind];
    return kind == LOSS_GAPS ? reader->gaps : reader->queue.outcomes[kind] - reader->dropped[kind];
}

uint64_t news_untold(const consumer *reader, int kind) {
    EACH_TOLD(each)
    if (*each == kind) return total_of(reader, kind) - reader->told[kind];
    return 0;
}

void news_add_gap(consumer *reader, const char *cause) {
    free(reader->gap_cause);
    reader->gap_cause = strdup(cause);
    reader->gaps++;
    journal_await_discard(reader);
    queue_changed(&reader->queue);
    consumer_wake(reader);
}

void news_take_ack(consumer *reader, const Ncs__Ack *ack) {
    reader->gap_untold &= !ack->told_gap;
    EACH_TOLD(kind) {
        /* It may know of discards that a restored backup has undone. */
        uint64_t total = MIN(told_in(ack, *kind), total_of(reader, *kind));
        if (total <= reader->told[*kind]) continue;
        if (reader->team) reader->team->holder->told[*kind] += total - reader->told[*kind];
        reader->told[*kind] = total;
        queue_changed(consumer_supply(reader));
    }
}

/* Groups */

void news_join_group(consumer *worker, const Ncs__Ack *ack) {
    EACH_TOLD(kind) worker->told[*kind] = worker->shared_out[*kind] = ack ? told_in(ack, *kind) : 0;
}

void news_share_out(group *team) {
    consumer *holder = team->holder;
    EACH_TOLD(kind) {
        uint64_t count = total_of(holder, *kind) - holder->shared_out[*kind];
        if (!count) continue;
        LIST_EACH (each, &team->workers, consumer, in_team) {
            if (!each->listening) continue;
            holder->shared_out[*kind] += count;
            each->shared_out[*kind] += count;
            news_send(each, false);
            break;
        }
    }
}

void news_leave_group(consumer *worker) {
    EACH_TOLD(kind) {
        worker->team->holder->shared_out[*kind] -= news_untold(worker, *kind);
        worker->shared_out[*kind] = worker->told[*kind];
    }
}

/* Sending */

/* A loss is told only once it is stored, as a crash would otherwise undo it. Any other consumer's
 * notices wait for that by themselves, with its events. */
static void respond_when_stored(const consumer *reader, Ncs__Response *notice) {
    const member *base = &reader->member;
    archive *durable = &base->channel->engine->archives[ARCHIVE_DURABLE];
    notice->handle = base->handle;
    if (reader->is_worker && base->channel->keeps_events)
        archive_promise(durable, archive_hurry(durable), base->connection, notice);
    else
        member_respond(base, notice);
}

static void send_losses(consumer *reader, bool urgent) {
    engine *owner = reader->member.channel->engine;
    uint64_t totals[LOSS_KINDS];
    uint64_t through = reader->purge_through - MIN(reader->purge_through, reader->session_start);
    uint64_t sum = through, told = 0;
    EACH_TOLD(kind) {
        sum += totals[*kind] = total_of(reader, *kind);
        told += reader->told[*kind];
    }
    if (sum == reader->losses_told || sum == told || (!urgent && timer_is_set(&reader->loss_pause)))
        return;
    reader->losses_told = sum;
    reader->purge_told = reader->purge_through;
    timer_set(&owner->timers, &reader->loss_pause, owner->now.steady + LOSS_INTERVAL);
    Ncs__Losses losses = news_losses(totals);
    losses.purge_through = through;
    char *cause = consumer_supply(reader)->consumer->gap_cause;
    if (cause && news_untold(reader, LOSS_GAPS)) losses.gap_cause = cause;
    Ncs__Response notice = NCS__RESPONSE__INIT;
    SET_RESPONSE(notice, losses, LOSSES, &losses);
    respond_when_stored(reader, &notice);
}

static void send_order(consumer *reader) {
    Ncs__Suspension order = NCS__SUSPENSION__INIT;
    order.suspended = reader->ordered_suspended;
    order.order = reader->order;
    Ncs__Response notice = NCS__RESPONSE__INIT;
    SET_RESPONSE(notice, suspension, SUSPENSION, &order);
    member_respond(&reader->member, &notice);
}

void news_warn(const member *reader, condition *failed, const char *cause) {
    failed->warned = true;
    error_set("filter \"%.200s\" on channel \"%s\" failed, and does not match such events: %s",
              failed->text, reader->channel->name, cause);
    Ncs__Warning warning = NCS__WARNING__INIT;
    warning.text = WIRE_TEXT(ncs_last_error());
    Ncs__Response notice = NCS__RESPONSE__INIT;
    SET_RESPONSE(notice, warning, WARNING, &warning);
    member_respond(reader, &notice);
}

void news_send(consumer *reader, bool urgent) {
    if (!reader->member.connection) return;
    if (reader->order_is_news && reader->order) send_order(reader);
    const interest *wants = reader->variant ? &reader->variant->interest : &reader->queue.interest;
    for (size_t i = 0; reader->has_warnings && i < wants->count; i++) {
        for (size_t j = 0; j < wants->subscriptions[i].condition_count; j++) {
            condition *each = wants->subscriptions[i].conditions[j];
            if (each->last_error && !each->warned)
                news_warn(&reader->member, each, each->last_error);
        }
    }
    reader->order_is_news = reader->has_warnings = false;
    send_losses(reader, urgent);
}

void news_reset(consumer *reader) {
    timer_cancel(&reader->member.channel->engine->timers, &reader->loss_pause);
    reader->losses_told = 0;
    reader->order_is_news = true;
}
