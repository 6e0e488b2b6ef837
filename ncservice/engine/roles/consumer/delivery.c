/* Making the frames that carry events to a consumer, and deciding when they leave. */
#include "ncservice/engine/roles/consumer/delivery.h"

#include "ncservice/engine/backlog/discard.h"
#include "ncservice/engine/channel/reading.h"

static subscriber *owner_of(const delivery *self) {
    return self->flight->owner;
}

static void on_pace(timer *fired) {
    delivery *self = OWNER_OF(fired, delivery, pace);
    self->overdue = true;
    subscriber_wake(owner_of(self));
}

void delivery_init(delivery *self, flight *sending, notices *telling) {
    *self = (delivery){.flight = sending, .notices = telling, .pace.fire = on_pace};
}

void delivery_stop(delivery *self) {
    timer_cancel(&owner_of(self)->member.channel->service->timers, &self->pace);
    announce_reset(&self->announced);
}

/* More of that supplier's events may be on disk. While those can be repeats, the client must go on
 * remembering what it has seen. */
void delivery_forget_source(delivery *self, uint32_t source_id, bool finished) {
    const queue *own = &owner_of(self)->supply->queue;
    finished &= queue_settled_position(own) >= MAX(own->sent_until, own->backlog->resent_until);
    announce_source_end(&self->announced, &owner_of(self)->member, source_id, finished);
}

/* Sending */

static bool can_send(const delivery *self) {
    return flight_room(self->flight) && subscriber_next(owner_of(self)->supply);
}

static bool may_be_repeat(const delivery *self, const claim *sent) {
    const doubts *own = &owner_of(self)->supply->doubts;

    return sent->redelivered ||
           (own->inherited && (claim_position(sent) < own->until || sent->entry->resent));
}

/* The client acknowledges nothing while it waits for the rest of a paced batch. So the rest is
 * announced only if it leaves at once: later it may have to wait for room in the window. */
static bool next_leaves_at_once(const delivery *self, size_t size) {
    const subscriber *reader = owner_of(self);
    const claim *next = queue_next(&reader->supply->queue);
    return transfer_may_follow(reader->member.connection, size, next->entry->frame_size);
}

/* `size` is that of the batch, and `quota` is how many more events are to follow now. */
static delivery_header header_for(delivery *self, const claim *last, size_t size, uint64_t quota) {
    const source *from = last->entry->source;
    const backlog *home = from->backlog;
    delivery_header header = {
        .handle = owner_of(self)->member.handle,
        .source = from->id,
        .floor =
            MIN(home->keeps_events ? last->from->floor_stored : last->from->floor, from->settled),
        .deadline = last->qos.deadline,
        .end = claim_position(last) + last->events.count,
        .failures = last->failures,
        .accepted = last->entry->accepted.utc,
    };
    bool more_follow = quota && can_send(self);
    if (home->settings->pacing_interval && more_follow && next_leaves_at_once(self, size))
        header.flags = DELIVERY_CONTINUES;
    else if (flight_wants_ack(self->flight, last, more_follow))
        header.flags = DELIVERY_ACK_SOON;
    if (may_be_repeat(self, last)) header.flags |= DELIVERY_REDELIVERED;
    if (claim_position(last) < last->queue->purged_until) header.flags |= DELIVERY_PURGED;
    return header;
}

/* Only the spans of a dense entry are ever sent with gaps between them. */
static void add_position(delivery_header *header, const entry *batch, const span *spans,
                         size_t count) {
    header->position = entry_public_position(batch);
    uint32_t events = 0;
    for (size_t i = 0; i < count; i++) events += spans[i].count;
    if (spans[count - 1].first + spans[count - 1].count - spans->first == events) {
        header->position += spans->first;
        return;
    }
    batch_header whole;
    batch_read_header(batch->frame, &whole);
    header->flags |= DELIVERY_SPARSE;
    header->position -= batch->sequence - whole.base;
}

/* Returns the size of the batch. Out of memory it returns 0 and ends the connection, and what was
 * taken is sent again on the next. */
static size_t send_next(delivery *self, uint64_t *quota) {
    const member *reader = &owner_of(self)->member;
    span spans[BATCH_MAX_EVENTS];
    size_t count = 0;
    claim *last = flight_take(self->flight, quota, spans, &count);
    if (last) supplier_notices_precede(&self->suppliers, last);
    bool announced = last && announce_source(&self->announced, reader, last->entry->source);
    blob *batch = announced ? entry_extract(last->entry, spans, count) : NULL;
    blob *head = batch ? blob_new(DELIVERY_HEADER_SIZE) : NULL;
    if (head) {
        flight_note_delivery(self->flight, last, batch);
        delivery_header header = header_for(self, last, batch->size, *quota);
        add_position(&header, last->entry, spans, count);
        delivery_write_header(head->data, &header);
    }
    transfer_send(reader->connection, head, batch);
    size_t size = head ? batch->size : 0;
    blob_release(head);
    blob_release(batch);
    return size;
}

/* Sends up to `quota` events, which the queue has and the window takes unless its bytes run out. */
static bool send_events(delivery *self, uint64_t quota) {
    /* The consumer hears of a loss before the events that follow it. */
    if (quota) notices_send(self->notices, true);
    while (quota && can_send(self) &&
           flight_may_send(self->flight, queue_next(&owner_of(self)->supply->queue)))
        if (!send_next(self, &quota)) return false;
    return true;
}

size_t delivery_send_one(delivery *self) {
    uint64_t one = 1;
    return send_next(self, &one);
}

/* Pacing */

uint64_t delivery_paced(const delivery *self) {
    const queue *own = &owner_of(self)->queue;
    if (!own->backlog->settings->pacing_interval) return 0;
    return own->sendable - MIN(self->released, own->sendable);
}

static bool send_paced(delivery *self, const settings *values) {
    const queue *own = &owner_of(self)->queue;
    runtime *service = own->backlog->service;
    uint64_t size = values->maximum_batch_size ? (uint64_t)values->maximum_batch_size : UINT64_MAX;
    self->released = self->overdue ? own->sendable : MIN(self->released, own->sendable);
    /* What is on disk has waited too, and if held again it could go back there for ever. */
    bool on_disk = own->ranges.plain;
    self->overdue &= on_disk;
    if (own->sendable - self->released >= size) {
        self->released += (own->sendable - self->released) / size * size;
        timer_cancel(&service->timers, &self->pace);
    }
    int64_t due = clock_after(service->now.steady, values->pacing_interval);
    if (own->sendable == self->released && (!on_disk || self->overdue))
        timer_cancel(&service->timers, &self->pace);
    else if (!timer_is_set(&self->pace) || due < self->pace.at) /* a reload shortened it */
        timer_set(&service->timers, &self->pace, due);

    /* A batch waits for the window to take all of it, rather than going in pieces. */
    const flight *sending = self->flight;
    for (uint64_t batch; (batch = MIN(MIN(self->released, size), flight_largest_batch(sending))) &&
                         batch <= flight_room(sending);) {
        uint64_t before = sending->sent;
        if (!send_events(self, batch)) return false;
        self->released -= sending->sent - before;
        if (sending->sent == before) break;
    }
    return true;
}

bool delivery_run(delivery *self) {
    subscriber *reader = owner_of(self);
    const settings *values = reader->queue.backlog->settings;
    if (reader->queue.latest.enabled) discard_superseded(&reader->queue);
    if (reader->member.connection) {
        bool sent = values->pacing_interval
                        ? send_paced(self, values)
                        : send_events(self, MIN(reader->queue.sendable, flight_room(self->flight)));
        if (!sent) return false;
    }
    reading_run(reader, flight_room(self->flight), flight_read_room(self->flight));
    flight_pass_turn(self->flight);
    notices_send(self->notices, false);
    supplier_notices_run(&self->suppliers);
    return true;
}
