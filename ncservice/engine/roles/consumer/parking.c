/* Parking a consumer, and timing its removal by the channel's Retention. */
#include "ncservice/engine/roles/consumer/parking.h"

#include "base/units.h"
#include "ncservice/engine/backlog/claim.h"
#include "ncservice/engine/backlog/disk_range.h"
#include "ncservice/engine/backlog/length_limit.h"

static void await_retention(const parking *self) {
    const backlog *home = self->owner->queue.backlog;
    runtime_set_timer(home->service, &self->owner->member.lapse,
                      retention_longest(&home->retention));
}

void parking_configure(parking *self) {
    const backlog *home = self->owner->queue.backlog;
    int64_t latest = clock_after(home->service->now.steady, retention_longest(&home->retention));
    if (self->owner->queue.parked &&
        (home->service->restoring || latest < self->owner->member.lapse.at))
        await_retention(self);
}

static void park(parking *self, outcome reason, const char *cause) {
    member *base = &self->owner->member;
    queue *own = &self->owner->queue;
    channel *home = base->channel;
    log_write(home->service->host.log, NCS_LOG_INFO,
              "%s has left channel \"%s\", as %s; its place is kept for the Retention of %s",
              member_describe(base).text, home->name, cause,
              format_duration(channel_settings(home)->retention).text);
    member_go_away(base);
    /* The events that are still being stored will be part of its replay. */
    LIST_EACH (each, &own->staged, claim, in_queue)
        if (!each->entry->repeat) claim_free(each);
    own->parked = true;
    self->position = home->backlog.committed;
    self->reason = reason;
    length_limit_remove_queue(own);
    length_limit_enforce(own->backlog);
    home->service->memory.room_was_made = true;
    queue_mark_changed(own);
    await_retention(self);
}

void parking_lapse(parking *self, outcome reason, const char *cause) {
    member *base = &self->owner->member;
    const queue *own = &self->owner->queue;
    if (own->parked && own->backlog->settings->retention &&
        backlog_retained_from(own->backlog) < self->position)
        await_retention(self);
    else if (own->parked)
        member_remove(base, self->reason, "it did not return within the channel's Retention");
    else if (own->backlog->settings->retention && self->owner->ready && !base->durable)
        park(self, reason, cause);
    else
        member_remove(base, reason, cause);
}

void parking_end(parking *self) {
    self->owner->queue.parked = false;
    length_limit_add_queue(&self->owner->queue);
}

bool parking_drop_replay(parking *self) {
    queue *own = &self->owner->queue;
    if (!own->parked || self->position >= own->backlog->committed) return false;
    holes_add(own, (hole){self->position, own->backlog->committed});
    self->position = own->backlog->committed;
    return true;
}

void parking_store(const parking *self, Ncs__StoredConsumerProgress *record) {
    record->parked = self->owner->queue.parked;
    record->parked_at = self->position;
    record->parked_for = self->reason;
}

void parking_restore(parking *self, const Ncs__StoredConsumerProgress *record) {
    queue *own = &self->owner->queue;
    own->parked = record->parked && record->parked_for < DISCARD_REASONS;
    self->position = MIN(record->parked_at, own->backlog->position);
    self->reason = own->parked ? (outcome)record->parked_for : DISCARD_LAPSED;
    parking_configure(self);
}
