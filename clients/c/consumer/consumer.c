/* A consumer as a whole: putting its parts together, passing them what the service sends, draining
 * and closing. */
#include "clients/c/consumer/consumer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "clients/c/consumer/held_event.h"
#include "clients/c/core/callbacks.h"

/* While a consumer has work, delayed acknowledgements go out this often, and its handler is checked
 * against MaxProcessTime. */
#define TICK_INTERVAL (10 * MILLISECOND)

static void start_ticking(ncs_consumer *self) {
    if (timer_is_set(&self->tick) || self->dispatch.stopping) return;
    client_set_timer(self->base.client, &self->tick,
                     clock_next_step(clock_steady(), TICK_INTERVAL));
}

static void on_tick(timer *fired) {
    ncs_consumer *self = OWNER_OF(fired, ncs_consumer, tick);
    uint64_t acknowledged = self->acks.acknowledged;
    bundle_recall(&self->bundles);
    timing_check(&self->timing);
    held_events_check_time(&self->dispatch);
    acks_send(&self->acks);
    if (held_calls_are_due(&self->runner.held)) runner_wake(&self->runner);
    /* Going on while events flow saves waking the I/O thread to set the timer again. */
    if (self->acks.acknowledged != acknowledged || self->dispatch.in_turn ||
        !list_is_empty(&self->acks.holds) ||
        (inbox_front(&self->inbox) && !dispatch_is_paused(&self->dispatch)))
        start_ticking(self);
}

/* Something has changed that must take effect before the next event. */
static void recheck(attachment *base) {
    ncs_consumer *self = consumer_of(base);
    dispatch_invalidate(&self->dispatch);
    bundle_recall(&self->bundles);
    runner_wake(&self->runner);
    if (inbox_front(&self->inbox)) start_ticking(self);
}

/* Those who made a responder's requests have been told that no answer will come. */
static void on_interrupted(attachment *base) {
    if (base->responds) inbox_purge(&consumer_of(base)->inbox, UINT64_MAX);
    recheck(base);
}

/* What the service sends */

static ncs_status on_delivery(attachment *base, const delivery_header *header, blob *batch) {
    ncs_consumer *self = consumer_of(base);
    base->mark.until = MAX(base->mark.until, header->end);
    if (acks_is_returning(&self->acks)) {
        acks_count_unhandled(&self->acks, inbox_pass_delivery(&self->inbox, batch));
        start_ticking(self);
        return NCS_OK;
    }
    ncs_status status =
        inbox_add_delivery(&self->inbox, header, batch, base->connection->clock_offset);
    if (status) return status;
    if (base->responds) {
        LIST_BACK(&self->inbox.items, inbox_item, in_inbox)->expires =
            clock_bounds_to_ours(&base->connection->clocks, header->deadline);
        connection_refresh_clocks(base->connection);
    }
    runner_wake(&self->runner);
    attachment_note_delivery(base);
    start_ticking(self);
    return NCS_OK;
}

static ncs_status take_losses(ncs_consumer *self, const Ncs__Losses *totals) {
    if (self->options.watch) {
        losses_take_skipped(&self->losses, totals);
        return NCS_OK;
    }
    if (!self->losses.in_inbox) {
        ncs_status status = inbox_add(&self->inbox, INBOX_LOSSES);
        if (status) return status;
        runner_wake(&self->runner);
    }
    losses_take_totals(&self->losses, totals);
    if (totals->purge_through &&
        inbox_purge(&self->inbox, self->acks.session_start + totals->purge_through))
        recheck(&self->base);
    return NCS_OK;
}

static ncs_status on_notice(attachment *base, Ncs__Response **sent) {
    ncs_consumer *self = consumer_of(base);
    switch ((*sent)->body_case) {
    case NCS__RESPONSE__BODY_LOSSES:
        return take_losses(self, (*sent)->losses);
    case NCS__RESPONSE__BODY_SUPERSEDED:
        losses_take_superseded(&self->losses, (*sent)->superseded);
        return NCS_OK;
    case NCS__RESPONSE__BODY_CONFIRMED:
        acks_confirm(&self->acks, (*sent)->confirmed->outcomes_serial);
        return NCS_OK;
    case NCS__RESPONSE__BODY_SUSPENSION:
        selection_take_order(&self->selection, (*sent)->suspension);
        return NCS_OK;
    case NCS__RESPONSE__BODY_WARNING:
        client_log(base->client, NCS_LOG_WARNING, "%s", (*sent)->warning->text);
        return NCS_OK;
    default:
        break;
    }
    ncs_status status = (*sent)->body_case == NCS__RESPONSE__BODY_SUPPLIER_NOTICE
                            ? roster_receive(&self->roster, &self->inbox, sent)
                            : inbox_add_notice(&self->inbox, sent);
    if (!status) runner_wake(&self->runner);
    return status;
}

/* Attaching */

static ncs_status send_attach(attachment *base, Ncs__Attach *attach) {
    ncs_consumer *self = consumer_of(base);
    Ncs__Ack ack;
    if (!acks_for_attach(&self->acks, &ack)) return fail_memory();
    Ncs__ConsumerState state = NCS__CONSUMER_STATE__INIT;
    state.interest = selection_for_attach(&self->selection);

    state.received = self->inbox.received - self->acks.session_start;
    state.received_until = self->inbox.received_until;
    state.ack = &ack;
    state.watch = self->options.watch;
    state.keeps_types = true;
    state.respond = base->responds;
    if (self->options.group) state.group = WIRE_TEXT(self->options.group);
    if (self->options.durable) state.durable = WIRE_TEXT(self->options.durable);
    attach->role_case = NCS__ATTACH__ROLE_CONSUMER;
    attach->consumer = &state;
    if (self->options.on_supplier) state.roster = roster_for_attach(&self->roster);
    bool is_whole = state.interest && (state.roster || !self->options.on_supplier);
    ncs_status status = is_whole ? attachment_send_attach(base, attach) : fail_memory();
    free(state.roster);
    free(state.interest);
    free(ack.outcomes);
    return status;
}

/* A service can be replaced by an older one while the consumer is open. That ends a durable
 * consumer or a worker, because each further attempt to return could use up one of a job's tries.
 */
static ncs_status check_service(attachment *base, const Ncs__Attached *answer) {
    const ncs_consumer *self = consumer_of(base);
    if (base->responds) return attachment_check_requests(base);
    bool keeps_place = (self->options.durable || self->options.group) && !self->has_no_place;
    if (answer->takes_outcomes || !keeps_place) return NCS_OK;
    return fail(base->opened ? NCS_CLOSED : NCS_UNSUPPORTED,
                "service \"%s\" is too old to keep the events that a durable consumer or a worker "
                "fails at; upgrade it",
                base->service);
}

static ncs_status on_attached(attachment *base, const Ncs__Attached *answer, bool new_session) {
    ncs_consumer *self = consumer_of(base);
    bool gap = answer->gap ||
               (new_session && self->selection.ready && !answer->kept && !self->has_no_place);
    if (base->responds) {
        gap = false; /* it is owed nothing while it is away */
        connection_refresh_clocks(base->connection);
    }
    ncs_status status = inbox_add(&self->inbox, gap ? INBOX_AFTER_GAP : INBOX_ATTACHED);
    if (status) return status;
    const Ncs__Mark *mark = answer->mark;
    if (answer->went_back && mark && mark->epoch > self->inbox.epoch)
        LIST_BACK(&self->inbox.items, inbox_item, in_inbox)->went_back_at =
            mark->epoch + mark->until;
    self->inbox.epoch = mark ? mark->epoch : 0;
    runner_wake(&self->runner);
    if (new_session && (!answer->kept || answer->went_back)) inbox_forget_position(&self->inbox);
    losses_note_attached(&self->losses, answer, new_session, gap);
    roster_note_attached(&self->roster, answer);
    acks_note_attached(&self->acks, answer, new_session, self->inbox.received);
    selection_sync(&self->selection);
    return NCS_OK;
}

static bool expects_traffic(const attachment *base) {
    (void)base;
    return true;
}

/* Draining */

static ncs_status drain(ncs_consumer *self, const call_deadline *deadline) {
    attachment *base = &self->base;
    ncs_status status = NCS_OK;
    /* A request that is lost with its connection is made again on the next. */
    do {
        status = attachment_await(base, deadline);
        if (status) return status;
        acks_send(&self->acks);
        Ncs__Request request = request_empty(NCS__REQUEST__BODY_DRAIN);
        request.handle = base->handle;
        status = connection_ask(base->connection, &request, deadline, NULL);
    } while (status && status != NCS_TIMEOUT && status != NCS_INTERRUPTED &&
             (status == NCS_UNREACHABLE || base->phase != PHASE_ATTACHED));
    if (status == NCS_NOT_FOUND && base->closed) return fail(NCS_CLOSED, "the consumer was closed");
    /* Losses, and events left from an earlier session, are known only to the inbox. */
    for (uint64_t last = self->inbox.added;
         !status && dispatch_has_work_up_to(&self->dispatch, last);)
        status = self->dispatch.stopping ? fail(NCS_CLOSED, "the consumer was closed")
                                         : client_wait(base->client, deadline);
    if (status != NCS_TIMEOUT) return status;
    return fail(status, "consumer \"%s\" did not drain channel \"%s\" within %d ms%s", base->name,
                base->channel, deadline->timeout_ms,
                self->selection.suspended ? ": it is suspended" : "");
}

ncs_status consumer_drain(ncs_consumer *self, const call_deadline *deadline) {
    if (runner_is_current(&self->runner))
        return fail(NCS_INVALID, "a handler cannot drain its own consumer");
    acks_begin_drain(&self->acks);
    ncs_status status = drain(self, deadline);
    acks_end_drain(&self->acks);
    return status;
}

/* Closing */

void consumer_abandon(ncs_consumer *self) {
    self->has_unfinished = true;
}

void consumer_mark_unbegun(ncs_consumer *self) {
    self->holds_unbegun = true;
}

static void stop(attachment *base) {
    dispatch_stop(&consumer_of(base)->dispatch);
    recheck(base);
}

/* A handler that closes its own consumer counts as having handled its events. A binding's handler
 * has one event, though the whole bundle is taken. */
static void settle_own_handler(ncs_consumer *self) {
    runner_settle_own(&self->runner);
    if (!dispatch_is_own_turn(&self->dispatch)) return;
    if (self->bundles.out) bundle_settle_own(&self->bundles);
    dispatch_put_back(&self->dispatch);
}

/* Whether the program has been given an event that it has not settled. */
static bool holds_events(const ncs_consumer *self) {
    size_t count = 0;
    LIST_EACH (each, &self->acks.holds, ack_hold, in_acks) count++;
    return count > held_calls_gathered(&self->runner.held);
}

/* Only a durable consumer needs the service to confirm that it has left. */
static ncs_status leave(ncs_consumer *self, const call_deadline *deadline) {
    attachment *base = &self->base;
    const char *durable = self->options.durable;
    ncs_status status = durable ? attachment_await(base, deadline) : NCS_OK;
    failure outcome = failure_keep(status);
    acks_send(&self->acks);
    Ncs__Response *answer = NULL;
    attachment_detach(base, deadline, &answer);
    bool answered = answer;
    bool doubtful = answer && answer->body_case == NCS__RESPONSE__BODY_DETACHED &&
                    answer->detached->doubtful && acks_may_await_repeats(&self->acks);
    response_free(answer);
    if (doubtful)
        return fail(NCS_UNREACHABLE,
                    "durable consumer \"%s\" closed before it had caught up with a restart of the "
                    "service, so its last events may come again",
                    durable);
    if (answered || !durable || status == NCS_CLOSED) return NCS_OK;
    return fail(status ? status : NCS_TIMEOUT,
                "the place of durable consumer \"%s\" may not be stored, so its last events may "
                "come again: %s",
                durable, status ? outcome.text : "the service did not confirm it");
}

ncs_status consumer_finish(ncs_consumer *self, const call_deadline *deadline) {
    attachment *base = &self->base;
    stop(base);
    settle_own_handler(self);
    ncs_status status = runner_finish(&self->runner, deadline);
    if (status == NCS_TIMEOUT)
        error_set("a handler on channel \"%s\" did not return %s", base->channel, ncs_last_error());
    bool unfinished =
        status || self->has_unfinished || (holds_events(self) && !self->holds_unbegun);
    if (unfinished && (self->options.group || self->options.durable)) acks_abandon(&self->acks);
    if (base->responds && !status) {
        uint64_t taken = acks_settled(&self->acks);
        answers_close(&self->dispatch.answers, taken - MIN(taken, self->acks.session_start));
    }
    client_cancel_timer(base->client, &self->tick);
    return status;
}

void consumer_clear(ncs_consumer *self) {
    self->left = true;
    client_broadcast(self->base.client);
    held_calls_free_gathered(&self->runner.held);
    selection_clear(&self->selection);
}

static ncs_status close_consumer(attachment *base) {
    ncs_consumer *self = consumer_of(base);
    ncs_client *client = base->client;
    call_deadline deadline = client_closing_deadline(client, client->timeout_ms);
    failure outcome = failure_keep(consumer_finish(self, &deadline));
    deadline = client_deadline(client, client->timeout_ms);
    ncs_status status = leave(self, &deadline);
    if (status && !outcome.status) outcome = failure_keep(status);
    consumer_clear(self);
    return failure_restore(&outcome);
}

/* The other thread's close has a timeout, so this needs none. But that close may be waiting for the
 * handler that this thread is in. */
static void help_close(attachment *base) {
    const ncs_consumer *self = consumer_of(base);
    call_deadline deadline = client_closing_deadline(base->client, NCS_FOREVER);
    while (!self->left && !runner_is_current(&self->runner) &&
           !client_wait(base->client, &deadline)) {
    }
}

static void destroy(attachment *base) {
    ncs_consumer *self = consumer_of(base);
    client_cancel_timer(base->client, &self->tick);
    runner_free(&self->runner);
    dispatch_free(&self->dispatch);
    losses_free(&self->losses);
    roster_free(&self->roster);
    acks_free(&self->acks);
    inbox_free(&self->inbox);
}

/* Opening */

static const attachment_kind consumer_kind = {
    .consumes = true,
    .attach = send_attach,
    .check_service = check_service,
    .attached = on_attached,
    .notice = on_notice,
    .delivery = on_delivery,
    .expects_traffic = expects_traffic,
    .reconfigured = recheck,
    .interrupted = on_interrupted,
    .wake_waiters = recheck,
    .stop = stop,
    .close = close_consumer,
    .help_close = help_close,
    .destroy = destroy,
};

void consumer_prepare(ncs_consumer *self, ncs_client *client, const ncs_consumer_options *options) {
    attachment *base = &self->base;
    base->client = client;
    base->kind = &consumer_kind;
    base->on_state = options->on_state;
    base->user = options->user;
    self->options = *options;
    self->options.name = NULL;
    base->responds = options->respond;
    if (options->respond && !options->prefetch) self->options.prefetch = options->pool_cap;
    snprintf(self->place_name, sizeof self->place_name, "%s",
             options->durable ? options->durable
             : options->group ? options->group
                              : "");
    if (options->durable) self->options.durable = self->place_name;
    if (options->group) self->options.group = self->place_name;
    inbox_init(&self->inbox);
    self->selection = (selection){.base = base, .options = &self->options, .changed = recheck};
    self->losses = (losses){.base = base, .on_loss = options->on_loss};
    self->roster = (roster){.base = base, .on_supplier = options->on_supplier};
    self->timing.base = base;
    acks_init(&self->acks, base, &self->losses, &self->timing);
    self->acks.is_worker = options->group;
    if (options->latest) pace_start(&self->acks.pace, options->pool_cap);
    self->dispatch = (dispatch){.base = base,
                                .wake = recheck,
                                .options = &self->options,
                                .inbox = &self->inbox,
                                .selection = &self->selection,
                                .losses = &self->losses,
                                .roster = &self->roster,
                                .timing = &self->timing,
                                .acks = &self->acks};
    dispatch_init(&self->dispatch);
    self->bundles.from = &self->dispatch;
    runner_init(&self->runner, &self->dispatch);
    self->tick.fire = on_tick;
}

ncs_status consumer_open(ncs_client *client, const char *channel,
                         const ncs_consumer_options *options, ncs_consumer **opened) {
    ncs_consumer *self = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    consumer_prepare(self, client, options);
    return consumer_attach(self, channel, options, opened);
}

ncs_status consumer_attach(ncs_consumer *self, const char *channel,
                           const ncs_consumer_options *options, ncs_consumer **opened) {
    attachment *base = &self->base;
    ncs_status status =
        attachment_open(base, channel, options->name ? options->name : options->durable);
    /* A service of 0.1.0 takes `after` for a malformed `from`. */
    if (status == NCS_INVALID && options->after && strstr(ncs_last_error(), "no place to start"))
        return fail(
            NCS_UNSUPPORTED,
            "the service of channel \"%s\" is too old to start after a position; upgrade it",
            channel);
    if (status) return status;
    if (base->closed)
        status = fail(NCS_CLOSED, "the client was closed");
    else if (options->max_deliveries > 1 && !self->acks.takes_outcomes)
        status = fail(NCS_UNSUPPORTED, "service \"%s\" is too old to retry events; upgrade it",
                      base->service);
    else if (options->on_supplier && !self->roster.is_taken)
        status = fail(NCS_UNSUPPORTED, "service \"%s\" is too old to tell of suppliers; upgrade it",
                      base->service);
    else if (options->latest && !self->acks.takes_latest)
        status = fail(NCS_UNSUPPORTED,
                      "service \"%s\" is too old to send only the newest values; upgrade it",
                      base->service);
    else
        status = runner_start(&self->runner);
    if (status) return attachment_give_up(base, status);
    *opened = self;
    return NCS_OK;
}
