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
    list_init(&self->timed);
    self->answers.base = self->base;
    list_init(&self->due);
    self->failures = (failures){.options = self->options,
                                .acks = self->acks,
                                .losses = self->losses,
                                .inbox = self->inbox,
                                .sources = &self->sources};
}

void dispatch_free(dispatch *self) {
    answers_free(&self->answers);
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
    if (sent->body_case == NCS__RESPONSE__BODY_SUPPLIER_NOTICE)
        roster_report(self->roster, sent->supplier_notice);
    if (sent->body_case == NCS__RESPONSE__BODY_FORGET)
        event_sources_forget(&self->sources, sent->forget);
    ncs_status status = sent->body_case == NCS__RESPONSE__BODY_SOURCE
                            ? event_sources_add(&self->sources, sent->source)
                            : NCS_OK;
    if (!status) return;
    client_log(self->base->client, NCS_LOG_ERROR, "cannot read what \"%s\" publishes: %s",
               sent->source->name, ncs_last_error());
    /* That schema is not sent again, so the events stay owed to a consumer that can read them. */
    if (status == NCS_NO_MEMORY) acks_fail_for_memory(self->acks, acks_settled(self->acks));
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
        /* New events have higher positions, unless the date on the service's host is wrong. */
        if (item->went_back_at)
            self->repeats =
                item->went_back_at > self->taken.last ? self->taken : (position_range){0};
        if (item->went_back_at || item->kind == INBOX_AFTER_GAP) self->taken = (position_range){0};
        /* Suppliers may resend a value that was superseded, and then the newer one that has been
         * seen. Skipping that as a repeat would leave the program with the older. */
        if (item->kind == INBOX_AFTER_GAP && self->options->latest)
            event_sources_forget_seen(&self->sources);
        if (item->kind == INBOX_AFTER_GAP) report_withheld(self, NCS_LOSS_GAP, 1);
    }
    remove_item(self, item);
}

/* Routes */

static bool is_misread(const route *way) {
    const ncs_type *expected = way->subscription ? way->subscription->expected : NULL;
    return expected && !type_equal(way->type, expected) && type_check_readable(way->type, expected);
}

/* Each argument is 0 if it is not set. */
static size_t batch_limit(size_t asked, size_t of_channel) {
    if (!asked) asked = of_channel ? of_channel : DEFAULT_MAX_BATCH;
    if (of_channel) asked = MIN(asked, of_channel);
    return MIN(asked, LARGEST_BATCH);
}

/* Works out what is done with a route's events. It takes the lock itself, for the settings. */
static void update_route(dispatch *self, route *way) {
    const char *type = ncs_type_name(way->type);
    client_lock(self->base->client);
    const Ncs__ClientSettings *settings = self->base->settings;
    way->version = self->turn.version;
    way->kind = ++(self->parent ? self->parent : self)->last_kind;
    way->subscription = subscription_table_match(self->turn.subscriptions, way->domain, type);
    way->misread = is_misread(way);
    way->max_process_time = timing_max_process_time(settings, type);
    way->max_batch = batch_limit(way->subscription ? way->subscription->max_batch : 0,
                                 settings->maximum_batch_size);
    if (self->options->respond) way->max_batch = 1; /* each has a deadline of its own */
    way->logged = settings->integration_logs;
    way->reorders = settings->reorders || self->options->group || self->options->latest;
    if (way->subscription && (way->subscription->batch_handler || way->subscription->max_batch))
        pace_note_batch(&self->acks->pace, way->max_batch);
    client_unlock(self->base->client);
}

/* Reading deliveries */

static void enter_delivery(dispatch *self, inbox_item *delivery) {
    dispatch_turn *turn = &self->turn;
    turn->delivery = delivery;
    turn->source = event_sources_find(&self->sources, delivery->header.source);
    if (turn->source) event_source_raise_floor(turn->source, delivery->header.floor);
    turn->event.source = turn->source;
    turn->event.delivery = delivery;
    turn->event.batch = delivery->batch;
    if (self->options->respond) turn->event.begin_by = MAX(delivery->expires, 1);
    turn->event.failures = delivery->header.failures;
    turn->event.accepted = delivery->header.accepted;
    turn->skips_early = self->options->after && delivery->header.position <= self->options->after;
    turn->event.redelivered = delivery->header.flags & DELIVERY_REDELIVERED;
}

static bool next_is_purged(const dispatch *self) {
    const dispatch_turn *turn = &self->turn;
    return turn->purge_through &&
           acks_settled(self->acks) + turn->taken + turn->dropped < turn->purge_through;
}

static bool has_next(dispatch *self) {
    dispatch_turn *turn = &self->turn;
    if (turn->is_over || dispatch_is_outdated(self)) return false;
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
    const inbox_item *delivery = turn->delivery;
    uint32_t offset =
        delivery->header.flags & DELIVERY_SPARSE ? record->index : delivery->count - delivery->left;
    turn->event.position = delivery->header.position ? delivery->header.position + offset : 0;
    return true;
}

/* Skipping and dropping */

static bool is_unhandled(const dispatch *self) {
    const dispatch_turn *turn = &self->turn;
    return seen_has(&turn->source->unhandled, turn->delivery->base + turn->event.record.index);
}

/* A worker's jobs, and the events of a channel that reorders, do not come in order of position. A
 * durable consumer may have made a dead letter of an event, which the restored store lacks. */
static bool is_repeat(const dispatch *self) {
    const dispatch_turn *turn = &self->turn;
    const route *way = turn->event.route;
    uint64_t position = turn->event.position;
    if (position && position >= self->repeats.first && position <= self->repeats.last &&
        !way->reorders && !self->options->durable)
        return true;
    return event_source_has_seen(turn->source, way,
                                 turn->delivery->base + turn->event.record.index);
}

/* An event with no subscription was sent before that was removed. A durable consumer or a worker
 * drops it rather than skip it, so that it is kept as a dead letter. */
static bool is_skipped(dispatch *self) {
    dispatch_turn *turn = &self->turn;
    const inbox_item *delivery = turn->delivery;
    const route *way = turn->event.route;
    turn->reopened = false;
    if (self->options->respond) return false; /* no request comes twice, and each needs an answer */
    if (!way->subscription && !self->options->group && !self->options->durable) return true;
    if (turn->skips_early && turn->event.position <= self->options->after) return true;
    if (!is_repeat(self) || delivery->left > delivery->never_read) return false;
    client_lock(self->base->client);
    turn->reopened = is_unhandled(self);
    client_unlock(self->base->client);
    return !turn->reopened;
}

void dispatch_close_reopened(dispatch *self) {
    dispatch_turn *turn = &self->turn;
    client_lock(self->base->client);
    seen_remove(&turn->source->unhandled, turn->delivery->base + turn->event.record.index);
    client_unlock(self->base->client);
    turn->reopened = false;
}

/* A repeat of an event that the program holds must get that event's outcome. And another thread may
 * just have settled it as failed, in which case it is not skipped after all. */
static void skip(dispatch *self) {
    dispatch_turn *turn = &self->turn;
    event_key key = event_key_of(&turn->event);
    client_lock(self->base->client);
    if (!turn->event.route->subscription || turn->skips_early)
        seen_remove(&turn->source->unhandled, key.sequence);
    if (!is_unhandled(self)) {
        event_source_note(turn->source, key.sequence);
        inbox_advance(turn->delivery, turn->after, 1);
        if (!acks_move_hold(self->acks, &key, turn->delivery->header.flags & DELIVERY_ACK_SOON))
            acks_count_repeat(self->acks);
    }
    client_unlock(self->base->client);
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
        return self->options->respond ? NCS_LOSS_EXPIRED : NCS_LOSS_PURGED;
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
    bool unreadable = turn->drop_reason == NCS_LOSS_UNREADABLE;
    if (!detail && unreadable)
        detail = is_misread(turn->drop_route) ? ncs_last_error()
                                              : "the program has no handler for this type";
    if (unreadable && failures_become_dead_letters(&self->failures)) {
        failures_reject(&self->failures, acks_settled(self->acks), count, detail);
        acks_count_unhandled(self->acks, count);
    } else {
        acks_count_dropped(self->acks, turn->drop_reason, count);
    }
    losses_report(self->losses, turn->drop_reason, count, detail, self->stopping);
}

static void answer_dropped(dispatch *self, const event_key *key, ncs_loss_reason reason) {
    client_lock(self->base->client);
    if (reason != NCS_LOSS_UNREADABLE)
        answers_refuse(&self->answers, key, ANSWER_TOO_LATE);
    else if (is_misread(self->turn.event.route))
        answers_send(&self->answers, key,
                     &(verdict){NCS_OUTCOME_UNREADABLE, .reason = ncs_last_error()});
    else
        answers_refuse(&self->answers, key, "the responder no longer subscribes to it");
    client_unlock(self->base->client);
}

/* Drops the next event. */
static void drop(dispatch *self, ncs_loss_reason reason) {
    dispatch_turn *turn = &self->turn;
    event_key key = event_key_of(&turn->event);
    event_source_note(turn->source, key.sequence);
    inbox_advance(turn->delivery, turn->after, 1);
    if (turn->reopened) dispatch_close_reopened(self);
    if (reason == NCS_LOSS_UNREADABLE && (self->options->durable || self->options->group)) {
        client_lock(self->base->client);
        failures_reopen(&self->failures, &key, acks_settled(self->acks));
        client_unlock(self->base->client);
    }
    if (self->options->respond) answer_dropped(self, &key, reason);
    turn->dropped++;
    turn->drop_reason = reason;
    turn->drop_route = turn->event.route;
}

/* Where one record cannot be read, the next cannot be found. */
static void drop_rest_of_delivery(dispatch *self) {
    inbox_item *delivery = self->turn.delivery;
    self->turn.dropped = delivery->left;
    self->turn.drop_reason = NCS_LOSS_UNREADABLE;
    self->turn.drop_detail = "a batch is malformed, or its supplier or type is unknown";
    inbox_advance(delivery, NULL, delivery->left);
}

/* Taking and settling */

ncs_event *dispatch_peek(dispatch *self) {
    dispatch_turn *turn = &self->turn;
    while (has_next(self)) {
        bool readable = read_next(self);
        bool skipped = readable && is_skipped(self);
        ncs_loss_reason reason = readable && !skipped ? reason_to_drop(self) : 0;
        if (turn->dropped && (reason != turn->drop_reason || turn->drop_detail ||
                              turn->event.route->misread != turn->drop_route->misread)) {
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
        } else if (skipped) {
            skip(self);
        } else if (readable) {
            drop(self, reason);
        } else {
            drop_rest_of_delivery(self);
        }
    }
    return NULL;
}

/* Whether it is only dropped, and counted so in acknowledgements. */
static bool is_plain_drop(dispatch *self, const verdict *said) {
    if (said->outcome != NCS_OUTCOME_UNREADABLE || failures_become_dead_letters(&self->failures))
        return false;
    losses_add_failure(self->losses, NCS_LOSS_UNREADABLE, said->reason);
    return true;
}

static bool has_more_to_do(const dispatch *self) {
    return self->failures.must_return || self->losses->has_failed;
}

/* A request is never tried again, so whatever the program says of it is its answer. */
static bool answer(dispatch *self, const event_key *key, const verdict *said) {
    answers_send(&self->answers, key, said);
    self->acks->failed += said->outcome && !said->too_late;
    return !said->outcome;
}

void dispatch_fail(dispatch *self, const event_key *key, const verdict *said) {
    if (!self->turn.taken) return;
    self->turn.taken--;
    if (self->options->respond) {
        if (answer(self, key, said))
            acks_count_handled(self->acks, 1);
        else
            acks_count_unhandled(self->acks, 1);
    } else if (is_plain_drop(self, said)) {
        acks_count_dropped(self->acks, NCS_LOSS_UNREADABLE, 1);
    } else {
        failures_note(&self->failures, key, acks_settled(self->acks), said);
        acks_count_unhandled(self->acks, 1);
    }
    if (has_more_to_do(self)) dispatch_cut_short(self);
}

void dispatch_defer(dispatch *self, ack_hold *hold, const event_key *key) {
    self->turn.taken--;
    acks_hold(self->acks, hold, key, self->turn.delivery->header.flags & DELIVERY_ACK_SOON);
}

bool dispatch_settle_deferred(dispatch *self, ack_hold *hold, const verdict *said) {
    if (!list_is_linked(&hold->in_acks)) return false;
    if (self->options->respond)
        return acks_release(self->acks, hold, answer(self, &hold->key, said));
    if (is_plain_drop(self, said))
        acks_count_unreadable(self->acks, hold);
    else if (said->outcome)
        failures_note(&self->failures, &hold->key, hold->number, said);
    return acks_release(self->acks, hold, !said->outcome);
}

void dispatch_end_deferred(dispatch *self, bool acknowledge) {
    if (!self->in_turn) failures_return_later_events(&self->failures);
    if (acknowledge) acks_send(self->acks);
    if (has_more_to_do(self)) self->wake(self->base);
    if (self->stopping || self->acks->drains) client_broadcast(self->base->client);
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

void dispatch_queue_child(dispatch *child, bool first) {
    list *due = &child->parent->due;
    if (first) dispatch_unqueue_child(child);
    if (child->stopping || list_is_linked(&child->in_due)) return;
    list_insert_before(first ? due->next : due, &child->in_due);
    atomic_fetch_add(&child->parent->due_count, 1);
}

dispatch *dispatch_next_child(dispatch *parent) {
    parent->turned_away |= parent->in_turn;
    dispatch *child = LIST_FRONT(&parent->due, dispatch, in_due);
    if (!child || parent->in_turn || parent->stopping) return NULL;
    dispatch_unqueue_child(child);
    child->base->references++;
    return child;
}

static bool take_parents_turn(dispatch *child) {
    dispatch *parent = child->parent;
    if (parent->in_turn) {
        parent->turned_away = true;
        dispatch_queue_child(child, false);
        return false;
    }
    parent->in_turn = true;
    parent->thread = pthread_self();
    return true;
}

static void give_up_parents_turn(dispatch *parent) {
    parent->in_turn = false;
    if (parent->turned_away) parent->wake(parent->base);
    parent->turned_away = false;
}

static void give_up_turn(dispatch *self) {
    bool returned = self->failures.must_return;
    failures_return_later_events(&self->failures);
    self->in_turn = false;
    if (self->parent) give_up_parents_turn(self->parent);
    /* Notices may have come to the front, and another thread may have added a failure. */
    if (returned || self->losses->has_failed) self->wake(self->base);
    if (self->acks->drains) client_broadcast(self->base->client);
    if (self->stopping) client_broadcast(self->base->client);
    if (self->turned_away) pthread_cond_broadcast(&self->woken);
    self->turned_away = false;
}

bool dispatch_begin(dispatch *self) {
    if (self->parent && !take_parents_turn(self)) return false;
    self->turned_away = self->in_turn;
    if (self->in_turn) return false;
    self->in_turn = true;
    self->thread = pthread_self();
    if (self->parent) pace_note_batch(&self->acks->pace, self->parent->acks->pace.at_once);
    pace_note_asking(&self->acks->pace, acks_settled(self->acks));
    losses_report_failures(self->losses, self->stopping);
    inbox_item *first = NULL;
    while ((first = inbox_front(self->inbox)) && first->kind != INBOX_DELIVERY && !self->stopping)
        act_on(self, first);
    const inbox_item *last =
        first && !self->stopping && !self->failures.must_return && !dispatch_is_paused(self)
            ? last_of_turn(self, first)
            : NULL;
    /* A consumer that is about to end for want of memory may lack the schemas of these events. */
    if (!last || self->base->lost_callback) {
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
    losses_report_failures(self->losses, self->stopping);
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
    if (item->notice->body_case == NCS__RESPONSE__BODY_SUPPLIER_NOTICE) return true;
    return item->notice->body_case == NCS__RESPONSE__BODY_RUN && self->options->on_run;
}

bool dispatch_has_work_up_to(const dispatch *self, uint64_t last) {
    if (self->losses->has_failed) return true;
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
