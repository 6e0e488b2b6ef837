/* Consumers that have been away. */
#include "ncservice/engine/roles/consumer/returning.h"

#include "base/units.h"
#include "ncservice/engine/attach.h"
#include "ncservice/engine/backlog/discard.h"
#include "ncservice/engine/backlog/disk_range.h"
#include "ncservice/engine/channel/match.h"
#include "ncservice/engine/roles/consumer/consumer.h"
#include "ncservice/engine/roles/consumer/delivery.h"
#include "ncservice/engine/roles/consumer/notices.h"

/* Parking */

bool returning_is_parked(const member *any) {
    return any->role == &consumer_role && consumer_of(any)->queue.parked;
}

static void await_retention(consumer *self) {
    channel *home = self->member.channel;
    timer_set(&home->engine->timers, &self->member.lapse,
              clock_after(home->engine->now.steady, shelf_longest_retention(home)));
}

void returning_retune(consumer *self) {
    const engine *owner = self->member.channel->engine;
    int64_t latest = clock_after(owner->now.steady, shelf_longest_retention(self->member.channel));
    if (self->queue.parked && (owner->restoring || latest < self->member.lapse.at))
        await_retention(self);
}

static void park(consumer *self, outcome reason, const char *cause) {
    channel *home = self->member.channel;
    queue *own = &self->queue;
    log_write(home->engine->host.log, NCS_LOG_INFO,
              "%s has left channel \"%s\", as %s; its place is kept for the Retention of %s",
              member_describe(&self->member).text, home->name, cause,
              format_duration(home->settings->retention).text);
    member_go_away(&self->member);
    /* The events that are still being stored will be part of its replay. */
    LIST_EACH (each, &own->staged, claim, in_queue)
        if (!each->entry->repeat) claim_withdraw(each);
    own->parked = true;
    self->parked_at = home->committed;
    self->parked_for = reason;
    ledger_remove_queue(own);
    home->engine->room_was_made = true;
    queue_changed(own);
    await_retention(self);
}

void returning_lapse(member *base, outcome reason, const char *cause) {
    consumer *self = consumer_of(base);
    const channel *home = base->channel;
    if (self->queue.parked && shelf_retained_from(home, INT64_MIN) < self->parked_at)
        await_retention(self);
    else if (self->queue.parked)
        member_remove(base, self->parked_for, "it did not return within the channel's Retention");
    else if (home->settings->retention && self->queue.ready && !base->durable)
        park(self, reason, cause);
    else
        member_remove(base, reason, cause);
}

/* Returning */

static void lower_sent_until(consumer *self, uint64_t position) {
    queue *own = &self->queue;
    self->unheard_from = false;
    queue_lower_sent_until(own, position);
    discard_before(own, own->purged_until, DISCARD_PURGED);
    discard_enforce(own);
    consumer_wake(self);
}

void returning_give_up(consumer *self) {
    lower_sent_until(self, 0);
}

/* Its first word since the restart tells how far the events had come that were on their way to it.
 */
static void learn_what_was_sent(consumer *self, const Ncs__Attach *attach) {
    const Ncs__ConsumerState *state = attach->consumer;
    bool all_stored =
        attach->session == self->stored_session && state->received == self->stored_settled;
    lower_sent_until(self, all_stored ? MIN(self->stored_sent_until, state->received_until)
                                      : state->received_until);
}

/* What the client still has stays in flight. What went down with the connection is sent again. */
ncs_status returning_resume(consumer *self, const Ncs__Attach *attach) {
    const Ncs__ConsumerState *state = attach->consumer;
    /* A client that names another session never saw the answer that began this one. */
    bool known = attach->session == self->member.session;
    uint64_t received = known ? self->session_start + state->received : self->settled;
    ncs_status status = known && state->ack ? consumer_take_ack(self, state->ack) : NCS_OK;
    if (status) return status;
    if (received < self->settled || received > self->sent)
        return fail(NCS_PROTOCOL, "the consumer's count of events does not fit what was sent");
    delivery_rewind(self, received);
    if (self->unheard_from) learn_what_was_sent(self, attach);
    /* Or it has been with another instance since, and counts from 0 again. */
    if (!known && received != self->session_start) consumer_begin_session(self);
    return NCS_OK;
}

static ncs_status replay_from(queue *own, uint64_t position) {
    if (!stretch_first(own) || !stretch_first(own)->unmatched) own->replay_since = INT64_MIN;
    own->replay_owed = true;
    return stretch_append_replay(own, position);
}

static ncs_status unpark(consumer *self) {
    queue *own = &self->queue;
    channel *home = own->channel;
    uint64_t retained = shelf_retained_from(home, INT64_MIN);
    ncs_status status = replay_from(own, MAX(self->parked_at, retained));
    if (status) return status;
    own->parked = false;
    ledger_add_queue(own);
    if (retained <= self->parked_at) return NCS_OK;
    home->lost.gaps++;
    news_add_gap(self, "this consumer was away for longer than the channel retains its events");
    return NCS_OK;
}

ncs_status returning_catch_up(consumer *self, const Ncs__Attach *attach) {
    queue *own = &self->queue;
    channel *home = own->channel;
    if (own->parked) return unpark(self);
    if (self->has_attached || !attach->session || !own->ready) return NCS_OK;
    /* Its place is gone, so all that is still retained or held came after that. */
    ncs_status status = NCS_OK;
    if (home->settings->retention)
        status = replay_from(own, shelf_retained_from(home, INT64_MIN));
    else if (home->held && attach_follows_restart(home->engine, attach))
        status = match_held(own, home->held);
    if (!status) lost_note_return(self, attach);
    return status;
}
