/* Sending a consumer its events. */
#include "ncservice/engine/roles/consumer/delivery.h"

#include <stdlib.h>

#include "ncservice/engine/backlog/discard.h"
#include "ncservice/engine/backlog/source.h"
#include "ncservice/engine/channel/announce.h"
#include "ncservice/engine/channel/back_pressure.h"
#include "ncservice/engine/channel/reading.h"
#include "ncservice/engine/requests.h"
#include "ncservice/engine/roles/consumer/consumer.h"
#include "ncservice/engine/roles/consumer/notices.h"

enum {
    MAX_WINDOW_BYTES = 2 * 1024 * 1024,
    /* What a delivery takes of the window besides its bytes, which bounds their number too. */
    DELIVERY_COST = 512,
    /* What a consumer may pin however many others have stalled. */
    PIN_ALLOWANCE = 16 * 1024,
};

/* The claims and copies of what is in flight cannot move to disk, so a stalled consumer's window
 * must leave most of a small budget to the others. */
static uint64_t window_bytes(const consumer *reader) {
    return MIN(MAX_WINDOW_BYTES, reader->member.channel->engine->options.memory / 8);
}

/* So must all such windows together. Each may pin half of what the others have left of a quarter.
 */
static uint64_t pin_limit(const consumer *reader) {
    const engine *owner = reader->member.channel->engine;
    uint64_t pool = owner->options.memory / 4, others = owner->pinned - reader->pinned;
    return MAX(PIN_ALLOWANCE, (pool - MIN(pool, others)) / 2);
}

static uint64_t pinned_by(const claim *flown) {
    return flown->window_bytes ? flown->copy_bytes + DELIVERY_COST : 0;
}

/* A consumer may put off acknowledging until this much has been sent. */
static uint64_t ack_every_bytes(const consumer *reader) {
    return window_bytes(reader) / 4;
}

void delivery_stop(consumer *reader) {
    timer_cancel(&reader->member.channel->engine->timers, &reader->pace);
    introductions_clear(&reader->introductions);
}

/* Sending */

static uint64_t in_flight(const consumer *reader) {
    return reader->sent - reader->settled;
}

uint64_t delivery_window_room(const consumer *reader) {
    if (!reader->member.connection || !reader->listening || consumer_is_suspended(reader) ||
        reader->flight_bytes >= window_bytes(reader) || reader->pinned >= pin_limit(reader))
        return 0;
    return reader->window - MIN(reader->window, in_flight(reader));
}

uint64_t delivery_room(const consumer *reader) {
    return member_is_awaiting(&reader->member) ? 0 : delivery_window_room(reader);
}

static bool can_follow(const claim *last, const claim *next) {
    return next && next->entry == last->entry && next->events.first > last->events.first &&
           next->terms.deadline == last->terms.deadline && next->redelivered == last->redelivered;
}

/* Moves into flight the claims that can travel together, with at most `*quota` events, and returns
 * the last of them. NULL when out of memory. */
static claim *gather(consumer *reader, uint64_t *quota, span *spans, size_t *count) {
    claim *last = NULL, *next = queue_next(consumer_supply(reader));
    do {
        if (next->events.count > *quota) next = claim_split(next, (uint32_t)*quota);
        if (!next) break;
        last = next;
        claim_take(last);
        list_append(&reader->flight, &last->in_flight);
        reader->sent += last->events.count;
        *quota -= last->events.count;
        spans[(*count)++] = last->events;
        next = queue_next(consumer_supply(reader));
    } while (*quota && can_follow(last, next));
    return last;
}

/* Under any limit in events, a late acknowledgement would hold events up or have them discarded. */
static bool wants_ack(consumer *reader, uint32_t bytes) {
    const channel *home = reader->member.channel;
    reader->bytes_since_asking += bytes;
    if (reader->bytes_since_asking < ack_every_bytes(reader) && reader->window == UINT64_MAX &&
        !home->ledger.limit && !home->settings->pacing_interval && !budget_is_tight(home->engine) &&
        reader->pinned < pin_limit(reader) / 2)
        return false;
    reader->bytes_since_asking = 0;
    return true;
}

static uint32_t flags_for(consumer *reader, uint32_t bytes, uint64_t quota) {
    if (reader->member.channel->settings->pacing_interval && quota && delivery_room(reader) &&
        queue_next(consumer_supply(reader)))
        return DELIVERY_CONTINUES;
    return wants_ack(reader, bytes) ? DELIVERY_ACK_SOON : 0;
}

static bool may_be_repeat(const claim *sent) {
    const consumer *owner = sent->queue->consumer;
    uint64_t doubt_until = MAX(owner->doubt_until, sent->entry->source->doubt_until);
    return sent->redelivered || (owner->inherited && claim_position(sent) < doubt_until);
}

/* False when out of memory. What was gathered is then sent again on the next connection. */
static bool send_next(consumer *reader, uint64_t *quota) {
    span spans[BATCH_MAX_EVENTS];
    size_t count = 0;
    claim *last = gather(reader, quota, spans, &count);
    bool introduced =
        last && introduction_make(&reader->introductions, &reader->member, last->entry->source);
    blob *batch = introduced ? entry_extract(last->entry, spans, count) : NULL;
    blob *head = batch ? blob_new(DELIVERY_HEADER_SIZE) : NULL;
    if (head) {
        const source *from = last->entry->source;
        last->window_bytes = (uint32_t)batch->size + DELIVERY_COST;
        last->copy_bytes = batch == last->entry->frame ? 0 : (uint32_t)batch->size;
        reader->flight_bytes += last->window_bytes;
        reader->pinned += pinned_by(last);
        reader->member.channel->engine->pinned += pinned_by(last);
        if (reader->team)
            group_note_sent(reader, batch->size - BATCH_HEADER_SIZE - RECORD_HEADER_SIZE);
        budget_charge(reader->member.channel, last->copy_bytes);
        delivery_header header = {
            .flags = flags_for(reader, last->window_bytes, *quota) |
                     (may_be_repeat(last) ? DELIVERY_REDELIVERED : 0) |
                     (claim_position(last) < last->queue->purged_until ? DELIVERY_PURGED : 0),
            .handle = reader->member.handle,
            .source = from->id,
            .floor = MIN(from->channel->keeps_events ? last->view->floor_stored : last->view->floor,
                         from->settled),
            .deadline = last->terms.deadline,
            .end = claim_position(last) + last->events.count,
        };
        delivery_write_header(head->data, &header);
    }
    const connection *client = reader->member.connection;
    client->engine->host.send(client->peer, head, batch);
    bool sent = head != NULL;
    blob_release(head);
    blob_release(batch);
    return sent;
}

/* Sends up to `quota` events, which the queue has and the window takes unless its bytes run out. */
static bool send_events(consumer *reader, uint64_t quota) {
    /* The consumer hears of a loss before the events that follow it. */
    if (quota) news_send(reader, true);
    while (quota && delivery_room(reader) && queue_next(consumer_supply(reader)))
        if (!send_next(reader, &quota)) return false;
    return true;
}

bool delivery_send_one(consumer *worker) {
    uint64_t one = 1;
    return send_next(worker, &one);
}

/* Pacing */

static void on_pace(timer *fired) {
    consumer *reader = OWNER_OF(fired, consumer, pace);
    reader->overdue = true;
    consumer_wake(reader);
}

void delivery_init(consumer *reader) {
    list_init(&reader->flight);
    reader->pace.fire = on_pace;
}

uint64_t delivery_paced(const consumer *reader) {
    if (!reader->member.channel->settings->pacing_interval) return 0;
    return reader->queue.sendable - MIN(reader->released, reader->queue.sendable);
}

static bool send_paced(consumer *reader, const settings *values) {
    engine *owner = reader->member.channel->engine;
    const queue *own = &reader->queue;
    uint64_t size = values->maximum_batch_size ? (uint64_t)values->maximum_batch_size : UINT64_MAX;
    reader->released = reader->overdue ? own->sendable : MIN(reader->released, own->sendable);
    /* What is on disk has waited too, and if held again it could go back there for ever. */
    bool on_disk = !list_is_empty(&own->stretches);
    reader->overdue &= on_disk;
    if (own->sendable - reader->released >= size) {
        reader->released += (own->sendable - reader->released) / size * size;
        timer_cancel(&owner->timers, &reader->pace);
    }
    int64_t due = clock_after(owner->now.steady, values->pacing_interval);
    if (own->sendable == reader->released && (!on_disk || reader->overdue))
        timer_cancel(&owner->timers, &reader->pace);
    else if (!timer_is_set(&reader->pace) || due < reader->pace.at) /* a reload shortened it */
        timer_set(&owner->timers, &reader->pace, due);
    /* A batch waits for the window to take all of it, rather than going in pieces. */
    for (uint64_t batch; (batch = MIN(MIN(reader->released, size), reader->window)) &&
                         batch <= delivery_room(reader);) {
        uint64_t before = reader->sent;
        if (!send_events(reader, batch)) return false;
        reader->released -= reader->sent - before;
        if (reader->sent == before) break;
    }
    return true;
}

/* Reading waits for a good part of the window, so that what is read can be sent at once. */
static void read_ahead(consumer *reader) {
    uint64_t bytes = window_bytes(reader) - MIN(reader->flight_bytes, window_bytes(reader));
    reading_run(&reader->queue, delivery_room(reader),
                bytes >= ack_every_bytes(reader) ? bytes : 0);
}

void delivery_run(consumer *reader) {
    if (reader->group) {
        group_run(reader->group);
        return;
    }
    if (reader->team) {
        news_send(reader, false);
        group_review_worker(reader);
        return;
    }
    if (!reader->member.connection) {
        read_ahead(reader);
        return;
    }
    const settings *values = reader->member.channel->settings;
    bool sent = values->pacing_interval
                    ? send_paced(reader, values)
                    : send_events(reader, MIN(reader->queue.sendable, delivery_room(reader)));
    if (!sent) return;
    read_ahead(reader);
    news_send(reader, false);
    consumer_answer_drains(reader);
}

/* Landing */

static void land(consumer *reader, claim *flown) {
    reader->flight_bytes -= flown->window_bytes;
    reader->pinned -= pinned_by(flown);
    reader->member.channel->engine->pinned -= pinned_by(flown);
    budget_refund(reader->member.channel, flown->copy_bytes);
    flown->window_bytes = flown->copy_bytes = 0;
    list_remove(&flown->in_flight);
}

/* An acknowledgement has only totals, so the drops that are new in it go to its first events. Some
 * may be left over: they are of events from before a restart, and wait for those to be repeated. */
static outcome next_outcome(const consumer *reader, const uint64_t *dropped, uint32_t *count) {
    for (outcome reason = DISCARD_EXPIRED; reason <= DISCARD_UNREADABLE; reason++) {
        if (dropped[reason] <= reader->dropped[reason]) continue;
        *count = (uint32_t)MIN(*count, dropped[reason] - reader->dropped[reason]);
        return reason;
    }
    return OUTCOME_HANDLED;
}

void delivery_settle(consumer *reader, uint64_t total, const uint64_t *dropped) {
    while (reader->settled < total) {
        claim *oldest = LIST_FRONT(&reader->flight, claim, in_flight);
        uint32_t count = (uint32_t)MIN(total - reader->settled, oldest->events.count);
        outcome result = next_outcome(reader, dropped, &count);
        if (count == oldest->events.count) land(reader, oldest);
        if (reader->team) group_note_settled(reader, count);
        reader->settled += count;
        claim_settle(oldest, count, result, reader);
    }
}

void delivery_mark_flight(consumer *reader) {
    LIST_EACH (each, &reader->flight, claim, in_flight) {
        each->redelivered = true;
        reader->marked_until = MAX(reader->marked_until, entry_end(each->entry));
    }
}

void delivery_recall(consumer *reader) {
    delivery_mark_flight(reader);
    delivery_rewind(reader, reader->settled);
}

void delivery_rewind(consumer *reader, uint64_t total) {
    while (reader->sent > total) {
        claim *last = LIST_BACK(&reader->flight, claim, in_flight);
        reader->sent -= last->events.count;
        land(reader, last);
        claim_put_back(last);
    }
    reader->purge_through = MIN(reader->purge_through, reader->sent);
    reader->purge_told = MIN(reader->purge_told, reader->sent);
    discard_before(&reader->queue, reader->queue.purged_until, DISCARD_PURGED);
}
