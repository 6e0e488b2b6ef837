/* Resumes a reconnected consumer: brings its queue into line with the events that it says it
 * has. */
#include "ncservice/engine/roles/consumer/returning.h"

#include "ncservice/engine/backlog/claim.h"
#include "ncservice/engine/backlog/discard.h"
#include "ncservice/engine/channel/match.h"
#include "ncservice/engine/roles/consumer/departure.h"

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

ncs_status returning_catch_up(consumer *self, const Ncs__Attach *attach) {
    subscriber *base = &self->base;
    const channel *home = base->member.channel;
    if (base->queue.parked) return unpark(self);
    if (self->resumption.has_attached || !attach->session || !base->ready) return NCS_OK;

    /* Its place is gone, so all that is still retained or held came after that. */
    ncs_status status = NCS_OK;
    if (home->backlog.retention.duration)
        status = replay_from(base, backlog_retained_from(&home->backlog));
    else if (home->held && runtime_is_earlier_session(home->service, attach->session))
        status = match_held(base, home->held);
    if (!status) departure_note_return(self, attach);
    return status;
}
