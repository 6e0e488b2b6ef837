/* Emptying a consumer's inbox: deciding for each event whether it is skipped, dropped or given to
 * the program, and acting on the notices between the events. */
#include "clients/c/consumer/dispatch.h"

#include <stdio.h>

#include "clients/c/core/callbacks.h"
#include "schemas/type.h"

enum { DEFAULT_MAX_BATCH = 1024, LARGEST_BATCH = 65536 };

/* The most deliveries in one turn. Their memory is freed only when the turn ends. */
enum { MAX_DELIVERIES = 256 };

void dispatch_init(dispatch *self) {
    steady_cond_init(&self->woken);
    event_sources_init(&self->sources);
}

void dispatch_free(dispatch *self) {
    event_sources_free(&self->sources);
    pthread_cond_destroy(&self->woken);
}

/* Items other than deliveries */

static void remove_item(const dispatch *self, inbox_item *done) {
    inbox_remove(done);
    if (self->acks->drains) client_broadcast(self->base->client);
}

static void report_withheld(dispatch *self, int index, uint64_t count) {
    if (!count || self->stopping) return;
    losses_report_withheld(self->losses, index, count);
    acks_send_losses(self->acks);
}

static void report_run(const dispatch *self, ncs_run run) {
    const attachment *base = self->base;
    if (!self->options->on_run) return;
    client_unlock(base->client);
    self->options->on_run(run, base->channel, base->user);
    client_lock(base->client);
}

static void act_on_notice(dispatch *self, const Ncs__Response *sent) {
    if (sent->body_case == NCS__RESPONSE__BODY_RUN) report_run(self, (ncs_run)sent->run->signal);
    if (sent->body_case == NCS__RESPONSE__BODY_FORGET)
        event_sources_forget(&self->sources, sent->forget);
    if (sent->body_case == NCS__RESPONSE__BODY_SOURCE &&
        event_sources_add(&self->sources, sent->source))
        client_log(self->base->client, NCS_LOG_ERROR, "cannot read what \"%s\" publishes: %s",
                   sent->source->name, ncs_last_error());
}

static void act_on(dispatch *self, inbox_item *item) {
    if (item->kind == INBOX_NOTICE) {
        act_on_notice(self, item->notice);
    } else if (item->kind == INBOX_LOSSES) {
        losses_begin_reports(self->losses);
        for (int i = 0; i < LOSS_REASONS; i++)
            if (i != NCS_LOSS_GAP) report_withheld(self, i, self->losses->unreported[i]);
    } else {
        event_sources_reset(&self->sources);
        if (item->kind == INBOX_AFTER_GAP) report_withheld(self, NCS_LOSS_GAP, 1);
    }
    remove_item(self, item);
}

/* Routes */

static bool is_misread(const route *way) {
    const ncs_type *expected = way->subscription ? way->subscription->expected : NULL;
    return expected && !type_equal(way->type, expected) && type_check_readable(way->type, expected);
}

/* Works out what is done with a route's events. It takes the lock itself, for the settings. */
static void update_route(dispatch *self, route *way) {
    const char *type = ncs_type_name(way->type);
    client_lock(self->base->client);
    const Ncs__ClientSettings *settings = self->base->settings;
    way->version = self->turn.version;
    way->kind = ++self->last_kind;
    way->subscription = subscription_table_match(self->turn.subscriptions, way->domain, type);
    way->misread = is_misread(way);
    way->max_process_time = timing_max_process_time(settings, type);
    way->max_batch = settings->maximum_batch_size ? MIN(settings->maximum_batch_size, LARGEST_BATCH)
                                                  : DEFAULT_MAX_BATCH;
    if (way->subscription && way->subscription->max_batch)
        way->max_batch = MIN(way->max_batch, way->subscription->max_batch);
    way->logged = settings->integration_logs;
    way->reorders = settings->reorders || self->options->group;
    client_unlock(self->base->client);
}

/* Reading deliveries */

static void enter_delivery(dispatch *self, inbox_item *delivery) {
    dispatch_turn *turn = &self->turn;
    turn->delivery = delivery;
    turn->source = event_sources_find(&self->sources, delivery->header.source);
    if (turn->source) event_source_raise_floor(turn->source, delivery->header.floor);
    turn->event.source = turn->source;
    turn->event.redelivered = delivery->header.flags & DELIVERY_REDELIVERED;
}

static bool next_is_purged(const dispatch *self) {
    const dispatch_turn *turn = &self->turn;
    return turn->purge_through &&
           acks_settled(self->acks) + turn->taken + turn->dropped < turn->purge_through;
}

static bool has_next(dispatch *self) {
    dispatch_turn *turn = &self->turn;
    if (dispatch_is_outdated(self)) return false;
    if (turn->suspended && !next_is_purged(self)) return false;
    if (turn->delivery->left) return true;
    if (turn->delivery == turn->last) return false;
    /* Other threads only append to the inbox, so the links up to `last` do not change. */
    enter_delivery(self, OWNER_OF(turn->delivery->in_inbox.next, inbox_item, in_inbox));
    return true;
}

/* Reads the next event into the turn. False if it is malformed. */
static bool read_next(dispatch *self) {
    dispatch_turn *turn = &self->turn;
    const blob *batch = turn->delivery->batch;
    const event_source *from = turn->source;
    event_record *record = &turn->event.record;
    turn->after = batch_read_record(turn->delivery->next, batch->data + batch->size, record);
    if (!turn->after || !from || record->offer >= from->route_count) return false;
    route *way = &from->routes[record->offer];
    if (!way->type) return false;
    if (way->version != turn->version) update_route(self, way);
    turn->event.route = way;
    return true;
}

/* Skipping and dropping */

/* An event with no subscription was sent before that was removed. A worker drops it rather than
 * skip it, as it is a job that nobody else will now do. */
static bool is_skipped(const dispatch *self) {
    const dispatch_turn *turn = &self->turn;
    const inbox_item *delivery = turn->delivery;
    const route *way = turn->event.route;
    if (!way->subscription && !self->options->group) return true;
    return event_source_has_seen(turn->source, way, delivery->base + turn->event.record.index) &&
           delivery->left <= delivery->never_read;
}

/* Events of one delivery that are taken together need only one look at the clock. */
static bool has_expired(dispatch_turn *turn) {
    const inbox_item *delivery = turn->delivery;
    if (delivery->expires == NEVER || (turn->taken && turn->unexpired == delivery)) return false;
    if (clock_steady() >= delivery->expires) return true;
    turn->unexpired = delivery;
    return false;
}

/* 0 if the event is not to be dropped. */
static ncs_loss_reason reason_to_drop(dispatch *self) {
    dispatch_turn *turn = &self->turn;
    if (next_is_purged(self) || turn->delivery->header.flags & DELIVERY_PURGED)
        return NCS_LOSS_PURGED;
    if (has_expired(turn)) return NCS_LOSS_EXPIRED;
    const route *way = turn->event.route;
    return !way->subscription || way->misread ? NCS_LOSS_UNREADABLE : 0;
}

/* With the lock, which it releases for the loss callback. */
static void report_dropped(dispatch *self) {
    dispatch_turn *turn = &self->turn;
    const char *detail = turn->drop_detail;
    uint32_t count = turn->dropped;
    turn->dropped = 0;
    turn->drop_detail = NULL;
    acks_count_dropped(self->acks, turn->drop_reason, count);
    if (!detail && turn->drop_reason == NCS_LOSS_UNREADABLE)
        detail = is_misread(turn->drop_route)
                     ? ncs_last_error()
                     : "this worker no longer has a handler for their type";
    losses_report(self->losses, turn->drop_reason, count, detail, self->stopping);
}

/* Deals with the next event, which is not for the program. */
static void pass_over(dispatch *self, bool skipped, ncs_loss_reason reason) {
    dispatch_turn *turn = &self->turn;
    event_source_note(turn->source, turn->delivery->base + turn->event.record.index);
    inbox_advance(turn->delivery, turn->after, 1);
    if (skipped) {
        acks_count_repeat(self->acks);
        return;
    }
    turn->dropped++;
    turn->drop_reason = reason;
    turn->drop_route = turn->event.route;
}

/* Where one record cannot be read, the next cannot be found. */
static void drop_rest_of_delivery(dispatch *self) {
    inbox_item *delivery = self->turn.delivery;
    dispatch_drop(self, delivery->left, NCS_LOSS_UNREADABLE,
                  "a batch is malformed, or its supplier or type is unknown");
    inbox_advance(delivery, NULL, delivery->left);
}

/* Taking and settling */

ncs_event *dispatch_peek(dispatch *self) {
    dispatch_turn *turn = &self->turn;
    while (has_next(self)) {
        bool readable = read_next(self);
        bool skipped = readable && is_skipped(self);
        ncs_loss_reason reason = readable && !skipped ? reason_to_drop(self) : 0;
        if (turn->dropped && (reason != turn->drop_reason || turn->drop_detail)) {
            /* The callback may change anything, so the event is looked at again afterwards. */
            client_lock(self->base->client);
            report_dropped(self);
            client_unlock(self->base->client);
        } else if (readable && !skipped && !reason) {
            turn->event.body = NULL;
            turn->event.envelope.name = NULL;
            return &turn->event;
        } else if (turn->taken) {
            return NULL;
        } else if (readable) {
            pass_over(self, skipped, reason);
        } else {
            drop_rest_of_delivery(self);
        }
    }
    return NULL;
}

void dispatch_drop(dispatch *self, size_t count, ncs_loss_reason reason, const char *detail) {
    dispatch_put_back(self);
    if (!count) return;
    snprintf(self->detail, sizeof self->detail, "%s", detail);
    self->turn.dropped = (uint32_t)count;
    self->turn.drop_reason = reason;
    self->turn.drop_detail = self->detail;
}

void dispatch_defer(dispatch *self, ack_hold *hold) {
    self->turn.taken--;
    acks_hold(self->acks, hold, self->turn.delivery->header.flags & DELIVERY_ACK_SOON);
}

void dispatch_settle_deferred(dispatch *self, ack_hold *hold) {
    acks_release(self->acks, hold);
    if (self->stopping) client_broadcast(self->base->client);
}

void dispatch_put_back(dispatch *self) {
    dispatch_turn *turn = &self->turn;
    while (turn->taken) {
        turn->taken -= inbox_put_back(turn->delivery, turn->taken);
        if (turn->taken)
            enter_delivery(self, OWNER_OF(turn->delivery->in_inbox.previous, inbox_item, in_inbox));
    }
}

/* Turns */

static bool introduces_source(const inbox_item *item) {
    return item->kind == INBOX_NOTICE && item->notice->body_case == NCS__RESPONSE__BODY_SOURCE;
}

/* The last of the deliveries that share a turn with `first`, so that a batch handler gets them in
 * one call; NULL while the rest of a paced batch is still on its way. */
static const inbox_item *last_of_turn(dispatch *self, const inbox_item *first) {
    const inbox_item *last = first;
    for (size_t count = 1; !(last->header.flags & DELIVERY_ACK_SOON);) {
        bool continues = last->header.flags & DELIVERY_CONTINUES;
        inbox_item *next = LIST_AFTER(&self->inbox->items, last, inbox_item, in_inbox);
        if (!next) return continues && self->base->phase == PHASE_ATTACHED ? NULL : last;
        if (continues && introduces_source(next))
            act_on(self, next);
        else if (next->kind == INBOX_DELIVERY && (continues || count++ < MAX_DELIVERIES))
            last = next;
        else
            break;
    }
    return last;
}

static void give_up_turn(dispatch *self) {
    self->in_turn = false;
    if (self->stopping) client_broadcast(self->base->client);
    if (self->turned_away) pthread_cond_broadcast(&self->woken);
    self->turned_away = false;
}

bool dispatch_begin(dispatch *self) {
    self->turned_away = self->in_turn;
    if (self->in_turn) return false;
    self->in_turn = true;
    self->thread = pthread_self();
    inbox_item *first = NULL;
    while ((first = inbox_front(self->inbox)) && first->kind != INBOX_DELIVERY && !self->stopping)
        act_on(self, first);
    const inbox_item *last =
        first && !self->stopping && !dispatch_is_paused(self) ? last_of_turn(self, first) : NULL;
    if (!last) {
        give_up_turn(self);
        return false;
    }
    bool purging = acks_settled(self->acks) < self->inbox->purge_through;
    self->turn = (dispatch_turn){
        .version = atomic_load(&self->version),
        .subscriptions = subscription_table_retain(self->selection->subscriptions),
        .suspended = self->selection->suspended,
        .purge_through = purging ? self->inbox->purge_through : 0,
        .last = last,
        .event.channel = self->base->channel,
    };
    enter_delivery(self, first);
    return true;
}

/* Frees the deliveries that are used up, and acknowledges them if that is awaited. */
static void remove_finished(dispatch *self) {
    bool awaited = self->acks->drains;
    LIST_EACH (each, &self->inbox->items, inbox_item, in_inbox) {
        if (each->kind != INBOX_DELIVERY || each->left) break;
        awaited |= each->header.flags & DELIVERY_ACK_SOON;
        remove_item(self, each);
    }
    if (awaited) acks_send_urgently(self->acks);
}

void dispatch_end(dispatch *self) {
    dispatch_put_back(self);
    if (self->turn.dropped) report_dropped(self);
    /* Only a table that has been replaced can lose its last reference here. */
    bool replaced = self->turn.subscriptions != self->selection->subscriptions;
    if (replaced) client_unlock(self->base->client);
    subscription_table_release(self->turn.subscriptions);
    if (replaced) client_lock(self->base->client);
    remove_finished(self);
    give_up_turn(self);
}

/* For those who wait */

bool dispatch_has_event(dispatch *self) {
    bool found = false;
    while (!found && dispatch_begin(self)) {
        client_unlock(self->base->client);
        found = dispatch_peek(self);
        client_lock(self->base->client);
        dispatch_end(self);
    }
    return found;
}

static bool is_for_program(const dispatch *self, const inbox_item *item) {
    if (item->kind != INBOX_NOTICE) return item->kind != INBOX_ATTACHED;
    return item->notice->body_case == NCS__RESPONSE__BODY_RUN && self->options->on_run;
}

bool dispatch_has_work_up_to(const dispatch *self, uint64_t last) {
    LIST_EACH (each, &self->inbox->items, inbox_item, in_inbox)
        if (is_for_program(self, each)) return each->number <= last;
    return false;
}

ncs_status dispatch_await(dispatch *self, const call_deadline *deadline) {
    const attachment *base = self->base;
    if (self->stopping) return fail(NCS_CLOSED, "the consumer was closed");
    if (base->phase == PHASE_ENDED) return attachment_explain(base);
    ncs_status status = client_wait_on(base->client, &self->woken, deadline);
    if (status == NCS_TIMEOUT)
        error_set("no event came on channel \"%s\" %s", base->channel, ncs_last_error());
    return status;
}
