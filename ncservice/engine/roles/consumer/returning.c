/* Resumes a reconnected consumer: brings its queue into line with the events that it says it
 * has. */
#include "ncservice/engine/roles/consumer/returning.h"

#include <stdlib.h>

#include "ncservice/engine/backlog/claim.h"
#include "ncservice/engine/backlog/discard.h"
#include "ncservice/engine/channel/acceptance.h"
#include "ncservice/engine/channel/mark.h"
#include "ncservice/engine/channel/match.h"
#include "ncservice/engine/roles/consumer/departure.h"
#include "ncservice/engine/roles/consumer/starting.h"

static void lower_sent_until(consumer *self, uint64_t position) {
    queue *own = &self->base.queue;
    self->base.doubts.unheard_from = false;
    claims_lower_sent_until(own, position);
    discard_before(own, own->purged_until, DISCARD_PURGED);
    discard_enforce(own);
    queue_wake(own);
}

void returning_give_up(consumer *self) {
    lower_sent_until(self, 0);
}

/* Its first request since the restart tells which of the events on their way had reached it. */
static void learn_what_was_sent(consumer *self, const Ncs__Attach *attach) {
    const Ncs__ConsumerState *state = attach->consumer;
    const stored_session *stored = &self->resumption.stored;
    bool all_stored = attach->session == stored->session && state->received == stored->settled;
    lower_sent_until(self, all_stored ? MIN(stored->sent_until, state->received_until)
                                      : state->received_until);
}

/* What the client still has stays in flight. What went down with the connection is sent again. */
ncs_status returning_resume(consumer *self, const Ncs__Attach *attach) {
    const Ncs__ConsumerState *state = attach->consumer;
    flight *sending = &self->flight;
    /* A client that names another session never saw the answer that began this one. */
    bool known = attach->session == self->base.member.session;
    uint64_t received = known ? sending->session_start + state->received : sending->settled;
    ncs_status status = known && state->ack ? consumer_take_ack(self, state->ack) : NCS_OK;
    if (status) return status;
    if (received < sending->settled || received > sending->sent)
        return fail(NCS_PROTOCOL, "the consumer's count of events does not fit what was sent");
    flight_rewind(sending, received);
    if (self->base.doubts.unheard_from) learn_what_was_sent(self, attach);
    /* Or it has been with another instance since, and counts from 0 again. */
    if (!known && received != sending->session_start) flight_begin_session(sending);
    return NCS_OK;
}

static ncs_status replay_from(subscriber *base, uint64_t position) {
    const disk_range *first = queue_first_range(&base->queue);
    if (!first || !first->rows.is_replay) base->replay_since = INT64_MIN;
    base->replay_owed = true;
    return subscriber_replay(base, position);
}

static ncs_status unpark(consumer *self) {
    channel *home = self->base.member.channel;
    uint64_t retained = backlog_retained_from(&home->backlog);
    ncs_status status = replay_from(&self->base, MAX(self->parking.position, retained));
    if (status) return status;
    parking_end(&self->parking);
    if (retained <= self->parking.position) return NCS_OK;
    home->lost.gaps++;
    notices_add_gap(&self->notices,
                    "this consumer was away for longer than the channel retains its events");
    return NCS_OK;
}

/* A consumer whose place is gone */

/* The position from which the channel's events are later than all that the consumer has had. Its
 * own positions hold only up to the end of the epoch that it knew, as a store that has gone back
 * uses the later ones again. */
static uint64_t first_new_position(const subscriber *base, const Ncs__Attach *attach) {
    const channel *home = base->member.channel;
    const backlog *events = &home->backlog;
    const Ncs__Mark *mark = attach->mark;
    uint64_t received = attach->consumer->received_until;
    if (mark && mark->epoch) {
        uint64_t end = positions_epoch_end(&events->positions, mark->epoch, events->committed);
        uint32_t from = attach->consumer->interest->from;
        /* A store that lacks its run holds only events from before it came. It is owed some of
         * those only if it was part of the way through their replay. */
        bool was_replaying = received && (from == FROM_START || from == FROM_TIME);
        if (history_lacks(&home->directory->history, mark->run) && !was_replaying) return end;
        return MIN(received ? received : mark->until, end);
    }
    /* It has no mark if it is of release 0.1.0, or if the channel has moved here. */
    if (runtime_is_earlier_session(home->service, attach->session))
        return events->positions.current.position;
    if (received) return MIN(received, events->committed);
    /* Retention keeps a place until the events from before it was left are gone. */
    if (events->settings->retention) return 0;
    const lost_consumer *earlier = lost_find(&base->member.channel->lost, &base->member.identity);
    return earlier ? earlier->position : events->committed;
}

/* Whether it may have had events that the store has lost, and that are newer than the kept ones. */
static bool may_be_ahead(const channel *home, const Ncs__Attach *attach) {
    return home->backlog.keeps_events &&
           (mark_predates_going_back(home, attach->mark) ||
            was_ready_before_going_back(home, attach->consumer->interest->ready_for));
}

/* Sets `*found` if KeepLast has an event from the position `from` up to `until`. */
static ncs_status find_kept(const channel *home, uint64_t from, uint64_t until, bool *found) {
    size_t count = 0;
    entry **kept = keep_last_list(&home->last, &count);
    if (!kept) return fail_memory();
    for (size_t i = 0; i < count; i++)
        *found |= kept[i]->position >= from && kept[i]->position < until;
    free(kept);
    return NCS_OK;
}

static ncs_status replay_since_start(subscriber *base, const Ncs__Attach *attach, uint64_t from) {
    const Ncs__Interest *wanted = attach->consumer->interest;
    bool starts_when_ready = !wanted->from || wanted->from == FROM_LAST;
    base->replay_since = wanted->from == FROM_TIME ? wanted->from_time : INT64_MIN;
    /* With no delivery, its mark is from when it attached, which may be long before it was ready.
     */
    if (starts_when_ready && !attach->consumer->received_until)
        base->replay_since = ready_time(base->member.channel, wanted->ready_for);
    base->replay_owed = true;
    return starting_replay(base, from);
}

/* Gives it what is retained or held of the events that are new to it. If that would leave out a
 * kept event that it asked for, it gets the kept events instead. It cannot get both, as the client
 * takes an event that follows a later one of the same supplier for a repeat. */
static ncs_status replace_place(subscriber *base, const Ncs__Attach *attach) {
    const channel *home = base->member.channel;
    const backlog *events = &home->backlog;
    bool is_retained = events->retention.duration;
    bool is_held = home->held && runtime_is_earlier_session(home->service, attach->session);
    uint64_t first_new = first_new_position(base, attach);
    uint64_t from = is_retained ? MAX(first_new, backlog_retained_from(events))
                    : is_held   ? queue_settled_position(home->held)
                                : events->position;
    if (attach->consumer->interest->from == FROM_LAST) {
        uint64_t kept_from = may_be_ahead(home, attach) ? first_new : 0;
        uint64_t lacks_from =
            is_retained && attach->consumer->received_until ? first_new : kept_from;
        bool leaves_out = !is_retained && !is_held;
        ncs_status status = find_kept(home, lacks_from, from, &leaves_out);
        if (status) return status;
        if (leaves_out && channel_settings(home)->keep_last)
            return acceptance_repeat_last_from(base, kept_from);
    }
    if (is_retained) return replay_since_start(base, attach, from);
    return is_held ? match_held(base, home->held) : NCS_OK;
}

ncs_status returning_catch_up(consumer *self, const Ncs__Attach *attach) {
    subscriber *base = &self->base;
    if (base->queue.parked) return unpark(self);
    if (self->resumption.has_attached || !attach->session || !base->ready) return NCS_OK;
    ncs_status status = replace_place(base, attach);
    if (!status) departure_note_return(self, attach);
    return status;
}
