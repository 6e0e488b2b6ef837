/* Choosing and enforcing a queue's send limit. */
#include "ncservice/engine/channel/send_limit.h"

#include "ncservice/engine/backlog/policy.h"

enum { LEAST_LEAD = 1024, WRITES_AHEAD = 4 };

uint64_t send_limit_choose(send_limit *self, const queue *own, bool may_have) {
    const backlog *home = own->backlog;
    if (!may_have) *self = (send_limit){0};
    if (!may_have || home->service->stopping) return self->sent;
    uint64_t pace = self->sent_at_write ? self->sent - self->sent_at_write : 0;
    self->sent_at_write = self->sent;
    self->lead = MAX(LEAST_LEAD, WRITES_AHEAD * pace);
    /* With no backlog, the events of this very write are next. Under an order policy any may be,
     * and so they may where they replace older ones. */
    bool in_turn = (own->sendable || queue_first_range(own)) && !policy_reorders(own->order) &&
                   !own->latest.enabled;
    uint64_t next = MAX(MAX(self->sent, self->wanted), queue_settled_position(own));
    self->in_write = MAX(self->in_write, in_turn ? next + self->lead : home->position);
    return self->in_write;
}

void send_limit_written(send_limit *self) {
    self->stored = self->in_write;
}

static void ask_for_write(queue *own) {
    queue_mark_changed(own);
    store_writer_hurry(&own->backlog->shared->durable);
}

bool send_limit_allows(send_limit *self, const claim *next) {
    const backlog *home = next->queue->backlog;
    if (home->service->stopping) return false;
    if (!home->keeps_events || entry_end(next->entry) <= self->stored) return true;
    self->wanted = MAX(self->wanted, entry_end(next->entry));
    if (self->wanted > self->in_write) ask_for_write(next->queue);
    return false;
}

void send_limit_note_sent(send_limit *self, const claim *sent) {
    const backlog *home = sent->queue->backlog;
    self->sent = MAX(self->sent, claim_position(sent) + sent->events.count);
    if (home->keeps_events && self->in_write < home->committed &&
        self->sent + self->lead / 2 > self->in_write)
        ask_for_write(sent->queue);
}
