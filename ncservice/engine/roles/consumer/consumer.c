/* A consumer as the service knows it. */
#include "ncservice/engine/roles/consumer/consumer.h"

#include <stdlib.h>

#include "base/units.h"
#include "ncservice/engine/attach.h"
#include "ncservice/engine/backlog/discard.h"
#include "ncservice/engine/backlog/disk_range.h"
#include "ncservice/engine/channel/match.h"
#include "ncservice/engine/purge.h"
#include "ncservice/engine/requests.h"
#include "ncservice/engine/roles/consumer/delivery.h"
#include "ncservice/engine/roles/consumer/notices.h"
#include "ncservice/engine/roles/consumer/returning.h"
#include "ncservice/engine/roles/group/jobs.h"

/* Requests outlive the calls that timed out on them, so the oldest makes way. */
enum { MAX_DRAINS = 256 };

/* On an ordered channel, an urgent event waits behind no more than this. */
enum { ORDERED_PREFETCH = 16 };

/* The values of Interest.from. */
enum { FROM_START = 1, FROM_TIME, FROM_LAST };

/* Limits */

static uint64_t lower_limit(uint64_t one, uint64_t other) {
    return one && other ? MIN(one, other) : one + other;
}

/* A discard can choose only among the events not yet sent, so half of a limit stays behind. */
static uint64_t window_for(const consumer *self, const settings *values) {
    uint64_t limit = self->queue.limit, window = self->prefetch;
    if (!values->reject_new_events) limit = lower_limit(limit, (uint64_t)values->max_queue_length);
    if (self->is_worker) return MAX(window, 1);
    if (!window &&
        (values->order_policy == POLICY_PRIORITY || values->order_policy == POLICY_DEADLINE))
        window = ORDERED_PREFETCH;
    window = lower_limit(window, limit == 1 ? 1 : limit / 2);
    return window ? window : UINT64_MAX;
}

void consumer_retune(consumer *self) {
    const settings *values = self->member.channel->settings;
    queue_set_limit(&self->queue,
                    lower_limit(self->own_limit, (uint64_t)values->max_events_per_consumer),
                    self->own_discard == POLICY_ANY ? values->discard_policy : self->own_discard);
    self->window = window_for(self, values);
    discard_enforce(&self->queue);
    returning_retune(self);
    consumer_wake(self);
}

/* Operators */

void consumer_order(consumer *self, bool suspended) {
    self->order = self->member.channel->engine->next_session++;
    self->ordered_suspended = suspended;
    self->order_is_news = true;
    news_send(self, false);
    consumer_wake(self);
}

/* What the consumer says */

static ncs_status check_from(const channel *home, const Ncs__Interest *sent) {
    const char *needed = NULL;
    if (sent->from > FROM_LAST)
        return fail(NCS_INVALID, "%u is no place to start from", sent->from);
    if (sent->from == FROM_LAST && !home->settings->keep_last) needed = "\"KeepLast: true\"";
    if ((sent->from == FROM_START || sent->from == FROM_TIME) && !home->settings->retention)
        needed = "\"EventReliability: Persistent\" and a Retention";
    if (!needed) return NCS_OK;
    if (home->engine->options.local && sent->from != FROM_LAST)
        return fail(
            NCS_UNSUPPORTED,
            "local channel \"%s\" has no disk, and so no earlier events to replay; use a service",
            home->name);
    return fail(NCS_UNSUPPORTED, "channel \"%s\" does not keep such earlier events; set %s for it",
                home->name, needed);
}

/* The replay ends just where the events that are matched as they come begin. */
static ncs_status replay(queue *own, const Ncs__Interest *sent) {
    channel *home = own->channel;
    if (sent->from == FROM_LAST) return keep_last_repeat(own);
    if (sent->from == FROM_TIME) own->replay_since = sent->from_time;
    if (sent->from == FROM_TIME && sent->from_time < home->shelf.history_start) {
        error_set("its history begins at %s, and the events before that are no longer retained",
                  format_time(home->shelf.history_start).text);
        news_add_gap(own->consumer, ncs_last_error());
    }
    own->purged_until = 0; /* it was owed nothing then */
    return stretch_append_replay(own, shelf_retained_from(home, own->replay_since));
}

static ncs_status keep_wishes(consumer *self, const Ncs__Interest *sent) {
    if (!journal_keeps(self)) return NCS_OK;
    blob *packed = blob_new(ncs__interest__get_packed_size(sent));
    if (!packed) return fail_memory();
    ncs__interest__pack(sent, packed->data);
    blob_release(self->wishes);
    self->wishes = packed;
    return NCS_OK;
}

ncs_status consumer_take_interest(consumer *self, const Ncs__Interest *sent, bool may_replay) {
    if (!sent || sent->discard_policy > POLICY_DEADLINE)
        return fail(NCS_INVALID,
                    "the consumer did not say what it wants, or named no known policy");
    queue *own = &self->queue;
    may_replay &= sent->from && !own->ready;
    interest wants;
    ncs_status status = may_replay ? check_from(own->channel, sent) : NCS_OK;
    if (!status) status = interest_read(&self->member, sent, &own->interest, &wants);
    if (status) return status;
    /* A durable consumer's last subscriptions hold until its next program is ready with its own. */
    bool applies = sent->ready || !own->ready || !self->member.durable;
    status = applies ? keep_wishes(self, sent) : NCS_OK;
    if (status || !applies) interest_free(&wants);
    if (status) return status;
    self->listening = sent->ready || !self->member.durable;
    self->suspended = sent->suspended;
    if (sent->order == self->order) self->order = 0;
    if (!applies) return NCS_OK;
    member_weigh(&self->member, wants.weight);
    queue_set_interest(own, &wants, sent->ready);
    self->own_limit = sent->max_events;
    self->own_discard = (policy)sent->discard_policy;
    self->prefetch = sent->prefetch;
    consumer_retune(self);
    return may_replay && sent->ready ? replay(own, sent) : NCS_OK;
}

void consumer_begin_session(consumer *self) {
    self->session_start = self->settled;
    self->purge_through = self->purge_told = 0;
    memcpy(self->dropped_before, self->dropped, sizeof self->dropped);
}

ncs_status consumer_take_ack(consumer *self, const Ncs__Ack *ack) {
    uint64_t dropped[DISCARD_REASONS] = {
        [DISCARD_EXPIRED] = ack->expired,
        [DISCARD_PURGED] = ack->purged,
        [DISCARD_UNREADABLE] = ack->unreadable,
    };
    bool fits = ack->settled >= self->settled - self->session_start &&
                ack->settled <= self->sent - self->session_start;
    /* After a restart it also reports the drops that the service had not stored. */
    uint64_t handled = self->restored ? UINT64_MAX / 2 : ack->settled;
    for (int i = 0; i < DISCARD_REASONS; i++) {
        fits &= dropped[i] <= handled;
        handled -= dropped[i];
        dropped[i] += self->dropped_before[i];
    }
    if (!fits) return fail(NCS_PROTOCOL, "an acknowledgement does not fit what was sent");
    delivery_settle(self, self->session_start + ack->settled, dropped);
    self->slow_handlers = ack->slow_handlers;
    news_take_ack(self, ack);
    self->abandons = ack->abandons;
    if (ack->abandons && !self->team) delivery_mark_flight(self);
    /* Events that were in flight to it could not be discarded for anyone until now. */
    ledger_enforce(self->member.channel);
    consumer_wake(self);
    return NCS_OK;
}

/* Draining */

static void end_drain(consumer *self, drain *done, ncs_status status) {
    Ncs__Response response = response_with(done->request, 0, status);
    member_respond(&self->member, &response);
    list_remove(&done->in_consumer);
    self->drain_count--;
    free(done);
}

void consumer_answer_drains(consumer *self) {
    LIST_EACH (each, &self->drains, drain, in_consumer) {
        if (each->position >
            (self->team ? jobs_settled_position(self) : queue_settled_position(&self->queue)))
            break;
        news_send(self, true);
        end_drain(self, each, NCS_OK);
    }
}

static ncs_status begin_drain(consumer *self, uint32_t request) {
    if (self->drain_count == MAX_DRAINS)
        end_drain(self, LIST_FRONT(&self->drains, drain, in_consumer),
                  fail(NCS_LIMIT, "more than %d calls are draining one consumer", MAX_DRAINS));
    drain *added = malloc(sizeof *added);
    if (!added) return fail_memory();
    *added = (drain){.request = request, .position = self->member.channel->committed};
    list_append(&self->drains, &added->in_consumer);
    self->drain_count++;
    consumer_wake(self);
    return NCS_OK;
}

/* The role */

static ncs_status create(member *base) {
    consumer *self = consumer_of(base);
    queue_init(&self->queue, base->channel, self);
    delivery_init(self);
    news_init(self);
    list_init(&self->drains);
    return NCS_OK;
}

static ncs_status attach_worker(consumer *self, const Ncs__Request *request) {
    const Ncs__Attach *asked = request->attach;
    channel *home = self->member.channel;
    bool restarted = attach_follows_restart(home->engine, asked);
    ncs_status status = group_join(self, asked->consumer->group);
    if (status) return status;
    news_join_group(self, asked->consumer->ack);
    status = group_take_interest(self, asked->consumer->interest);
    if (status) return status;
    consumer *holder = self->team->holder;
    if (home->held && restarted && !holder->has_attached)
        status = match_held(&holder->queue, home->held);
    if (status) return status;
    holder->has_attached |= holder->queue.ready;
    if (restarted && !home->keeps_events && !holder->restored && self->listening) {
        holder->restored = true;
        lost_add_restart(holder, UNKNOWN_COUNT);
    }
    channel_enforce(home);
    /* What a worker held when its connection broke went to the others, which is no gap. */
    Ncs__Attached attached = NCS__ATTACHED__INIT;
    attached.kept = !restarted || home->keeps_events;
    Ncs__Losses told = news_losses(self->told);
    attached.told = &told;
    return attach_confirm(&self->member, request, &attached);
}

static ncs_status attach(member *base, const Ncs__Request *request) {
    consumer *self = consumer_of(base);
    const Ncs__Attach *asked = request->attach;
    if (*asked->consumer->group) return attach_worker(self, request);
    ncs_status status = returning_resume(self, asked);
    if (!status) status = consumer_take_interest(self, asked->consumer->interest, !asked->session);
    if (!status) status = returning_catch_up(self, asked);
    if (status) return status;
    self->has_attached = true;
    discard_enforce(&self->queue);
    ledger_enforce(base->channel);

    Ncs__Attached attached = NCS__ATTACHED__INIT;
    attached.kept = self->restored && !self->gap_untold;
    attached.gap = self->gap_untold && asked->session != base->session;
    Ncs__Losses told = news_losses(self->told);
    attached.told = &told;
    Ncs__Dropped dropped = NCS__DROPPED__INIT;
    dropped.unreadable = self->dropped_before[DISCARD_UNREADABLE];
    dropped.expired = self->dropped_before[DISCARD_EXPIRED];
    dropped.purged = self->dropped_before[DISCARD_PURGED];
    attached.dropped = &dropped;
    self->restored &= !self->gap_untold;
    journal_await(self);
    consumer_wake(self);
    return attach_confirm(base, request, &attached);
}

static void answer(const consumer *self, uint32_t id, ncs_status status) {
    Ncs__Response response = response_with(id, 0, status);
    if (id) member_respond(&self->member, &response);
}

static void detach(consumer *self, uint32_t id) {
    group_leave(self, !self->abandons);
    if (!self->member.durable) {
        /* If a crash brought its record back, it would lapse, and its backlog count as lost. */
        archive *durable = &self->member.channel->engine->archives[ARCHIVE_DURABLE];
        bool waits = journal_keeps(self) && !durable->trouble.status;
        self->member.awaited = waits ? archive_hurry(durable) : 0;
        answer(self, id, NCS_OK);
        member_remove(&self->member, DISCARD_CLOSED, NULL);
        return;
    }
    /* It has acknowledged exactly what it handled, so the rest is no repeat. */
    delivery_rewind(self, self->settled);
    journal_await(self);
    Ncs__Detached detached = NCS__DETACHED__INIT;
    detached.doubtful = queue_settled_position(&self->queue) < self->doubt_until;
    Ncs__Response response = response_with(id, 0, NCS_OK);
    SET_RESPONSE(response, detached, DETACHED, &detached);
    if (id) member_respond(&self->member, &response);
    member_go_away(&self->member);
}

static ncs_status serve(member *base, const Ncs__Request *request) {
    consumer *self = consumer_of(base);
    ncs_status status = NCS_OK;
    switch (request->body_case) {
    case NCS__REQUEST__BODY_ACK:
        status = consumer_take_ack(self, request->ack);
        if (status) return status;
        break;
    case NCS__REQUEST__BODY_INTEREST:
        status = self->team ? group_take_interest(self, request->interest)
                            : consumer_take_interest(self, request->interest, true);
        if (self->team) self->team->holder->has_attached |= self->team->holder->queue.ready;
        if (!status) journal_await(self);
        break;
    case NCS__REQUEST__BODY_DRAIN:
        status = request->id ? begin_drain(self, request->id) : NCS_OK;
        if (!status) return NCS_OK;
        break;
    case NCS__REQUEST__BODY_DETACH:
        detach(self, request->id);
        return NCS_OK;
    default:
        status = fail(NCS_UNSUPPORTED, "the service knows no such request of a consumer");
    }
    answer(self, request->id, status);
    return NCS_OK;
}

static void disconnect(member *base) {
    consumer *self = consumer_of(base);
    LIST_EACH (each, &self->drains, drain, in_consumer)
        end_drain(self, each, fail(NCS_CLOSED, "the consumer has left its channel"));
    group_leave(self, false);
    delivery_stop(self);
    news_reset(self);
    self->probed = false;
}

static uint64_t destroy(member *base, outcome reason) {
    consumer *self = consumer_of(base);
    outcome_record(&self->queue, DISCARD_PURGED, purge_count_open_in(&self->queue), NULL);
    uint64_t discarded = self->queue.pending;
    outcome_record(&self->queue, reason, discarded, NULL);
    if (!self->is_worker && !base->channel->closing) lost_add_departure(self, reason, discarded);
    if (self->group) group_free(self->group);
    journal_forget(self);
    queue_destroy(&self->queue);
    base->channel->engine->pinned -= self->pinned;
    blob_release(self->wishes);
    free(self->gap_cause);
    list_remove(&self->in_due);
    /* What was in flight to it can now be discarded for the others. */
    ledger_enforce(base->channel);
    return discarded;
}

const role consumer_role = {
    ROLE_CONSUMER, "consumer", sizeof(consumer), create, attach, serve, disconnect, destroy,
};
