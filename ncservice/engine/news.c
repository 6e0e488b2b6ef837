/* Telling a consumer what it must know besides events. */
#include "ncservice/engine/news.h"

#include "ncservice/engine/consumer.h"

#define LOSS_INTERVAL (100 * MILLISECOND)

static void on_pause_over(timer *fired) {
    consumer_wake(OWNER_OF(fired, consumer, loss_pause));
}

void news_init(consumer *reader) {
    reader->loss_pause.fire = on_pause_over;
}

Ncs__Losses news_losses(const uint64_t *totals) {
    Ncs__Losses losses = NCS__LOSSES__INIT;
    losses.limit = totals[DISCARD_LIMIT];
    losses.expired = totals[DISCARD_EXPIRED];
    losses.purged = totals[DISCARD_PURGED];
    losses.damaged = totals[DISCARD_DAMAGED];
    return losses;
}

static uint64_t sum_of(Ncs__Losses losses) {
    return losses.limit + losses.expired + losses.purged + losses.damaged + losses.purge_through;
}

void news_take_ack(consumer *reader, const Ncs__Ack *ack) {
    const uint64_t told[DISCARD_REASONS] = {
        [DISCARD_LIMIT] = ack->told_limit,
        [DISCARD_EXPIRED] = ack->told_expired,
        [DISCARD_PURGED] = ack->told_purged,
        [DISCARD_DAMAGED] = ack->told_damaged,
    };
    reader->gap_untold &= !ack->told_gap;
    for (int i = 0; i < DISCARD_REASONS; i++) {
        /* It may know of discards that a crash has undone. */
        uint64_t total = MIN(told[i], reader->queue.discarded[i]);
        if (total <= reader->told[i]) continue;
        reader->told[i] = total;
        queue_changed(&reader->queue);
    }
}

static void send_losses(consumer *reader, bool urgent) {
    engine *owner = reader->member.channel->engine;
    Ncs__Losses losses = news_losses(reader->queue.discarded);
    losses.purge_through =
        reader->purge_through - MIN(reader->purge_through, reader->session_start);
    uint64_t sum = sum_of(losses);
    if (sum == reader->losses_told || sum == sum_of(news_losses(reader->told)) ||
        (!urgent && timer_is_set(&reader->loss_pause)))
        return;
    reader->losses_told = sum;
    timer_set(&owner->timers, &reader->loss_pause, owner->now.steady + LOSS_INTERVAL);
    Ncs__Response notice = NCS__RESPONSE__INIT;
    SET_RESPONSE(notice, losses, LOSSES, &losses);
    member_respond(&reader->member, &notice);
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
    const interest *wants = &consumer_supply(reader)->interest;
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
