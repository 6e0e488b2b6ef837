/* A subscriber's life, its record, and totals over a channel's subscribers. */
#include "ncservice/engine/channel/subscriber.h"

#include <string.h>

#include "ncservice/engine/backlog/discard.h"
#include "ncservice/engine/backlog/disk_range.h"

void subscriber_init(subscriber *self, const queue_listener *listener, bool is_worker) {
    const member *base = &self->member;
    backlog *home = &base->channel->backlog;
    queue_init(&self->queue, home, base->number, listener);
    self->queue.is_stored =
        !is_worker && (home->keeps_events || (home->keeps_members && base->durable));
    self->is_worker = is_worker;
    self->supply = self;
    self->own.number = base->number;
    self->replay_since = INT64_MIN;
    list_init(&self->selectors);
    list_init(&self->dying);
}

void subscriber_free(subscriber *self) {
    if (self->queue.is_stored)
        backlog_erase_record(self->queue.backlog, STORAGE_CONSUMER, self->member.number);
    /* A source may go with its last claim, and this member no longer hears of that. */
    selector_free(&self->own);
    discard_queue(&self->queue);
}

void subscriber_set_ready(subscriber *self, bool ready) {
    self->ready = ready;
    self->rematch_until = self->queue.backlog->position;
}

ncs_status subscriber_replay(subscriber *self, uint64_t from) {
    self->rematch_from = self->queue.backlog->position;
    return disk_range_append_replay(&self->queue, from, self->rematch_from);
}

void subscriber_forget_source(subscriber *self, uint32_t source_id) {
    LIST_EACH (each, &self->selectors, selector, in_subscriber)
        selector_forget_source(each, source_id);
}

/* The record */

void subscriber_mark_changed(subscriber *self) {
    self->definition_changed = true;
    queue_mark_changed(&self->queue);
}

void subscriber_await_record(subscriber *self) {
    subscriber_mark_changed(self);
    if (self->queue.is_stored) member_await_write(&self->member);
}

void subscriber_await_loss(subscriber *self) {
    const backlog *home = self->queue.backlog;
    if (home->keeps_events && self->member.connection && !home->closing)
        member_await_write(&self->member);
}

/* Totals */

void subscribers_count_outcomes(const channel *home, uint64_t *outcomes) {
    memcpy(outcomes, home->lost.outcomes, sizeof home->lost.outcomes);
    LIST_EACH (each, &home->by_kind[KIND_CONSUMER], subscriber, member.in_channel) {
        /* A worker's figures are part of its group's. */
        if (each->is_worker) continue;
        for (int i = 0; i < OUTCOME_COUNT; i++) outcomes[i] += each->queue.outcomes[i];
    }
}

uint64_t subscribers_count_purging(const channel *home) {
    uint64_t count = 0;
    LIST_EACH (each, &home->backlog.queues, queue, in_backlog)
        count += queue_count_before(each, each->purged_until);
    return count;
}
