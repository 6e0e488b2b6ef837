/* Bundles.
 *
 * The consumer's tick recalls the one that is out, so a bundle lasts for little more than a tick
 * and one handler. That is what lets it stand for a single handler against MaxProcessTime. */
#include "clients/c/consumer/bundle.h"

#include <ncs/binding.h>
#include <stdlib.h>

#include "clients/c/consumer/event.h"
#include "clients/c/consumer/timing.h"

/* Events that must be timed more closely than this go one at a time. */
#define CLOSE_TIMING (200 * MILLISECOND)

typedef struct bundle {
    ncs_bundle lent;
    ncs_consumer *consumer; /* with references to it and its client */
    handlers *handlers;
    letter *delivery;
    origin *origin;
    uint32_t noted; /* items that are settled */
    int64_t limit;
    ncs_bundle_item items[];
} bundle;

static event_record record_at(const bundle *self, uint32_t index) {
    event_record record = {0};
    const uint8_t *bytes = self->lent.bytes;
    batch_read_record(bytes + (index ? self->items[index - 1].end : 0), bytes + self->lent.size,
                      &record);
    return record;
}

static const route *route_at(const bundle *self, uint32_t index) {
    return &self->origin->routes[record_at(self, index).offer];
}

/* Lending */

/* The route of an event that is simply to be handled, or else NULL. */
static const route *plain_route(const bundle *self, const event_record *record) {
    const origin *from = self->origin;
    route *way = record->offer < from->route_count ? &from->routes[record->offer] : NULL;
    if (!way || !way->type) return NULL;
    dispatch_refresh(self->consumer, way);
    bool repeat = dispatch_is_repeat(from, way, self->delivery->base + record->index);
    return way->handling && !way->misread && !repeat ? way : NULL;
}

static bool goes_alone(const letter *delivery, const route *way) {
    return way->logged || (way->max_process_time && way->max_process_time < CLOSE_TIMING) ||
           (delivery->expires != NEVER && delivery->expires < clock_steady() + CLOSE_TIMING);
}

static void fill(bundle *self) {
    const letter *delivery = self->delivery;
    const uint8_t *start = delivery->next, *end = delivery->batch->data + delivery->batch->size;
    ncs_bundle *lent = &self->lent;
    *lent = (ncs_bundle){.items = self->items, .bytes = start};
    for (const route *first = NULL; lent->count < delivery->left;) {
        event_record record;
        const uint8_t *after = batch_read_record(start + lent->size, end, &record);
        const route *way = after ? plain_route(self, &record) : NULL;
        if (!way || (first && way->max_process_time != first->max_process_time)) return;
        lent->size = (uint32_t)(after - start);
        self->items[lent->count++] = (ncs_bundle_item){
            .kind = way->kind,
            .time = record.time,
            .count = record.count,
            .envelope = (uint32_t)(record.envelope - start),
            .body = (uint32_t)(record.body - start),
            .end = lent->size,
            .redelivered = (delivery->header.flags & DELIVERY_REDELIVERED) != 0,
        };
        if (!first && goes_alone(delivery, way)) return;
        if (!first) first = way;
    }
}

/* A peek has just stopped at the inbox's first event, which is therefore to be handled. */
static ncs_status lend(ncs_consumer *owner, ncs_bundle **lent) {
    letter *delivery = LIST_FRONT(&owner->inbox, letter, in_inbox);
    bundle *self = malloc(sizeof *self + delivery->left * sizeof *self->items);
    if (!self) return fail_memory();
    *self = (bundle){.consumer = owner,
                     .handlers = handlers_retain(owner->handlers),
                     .delivery = delivery,
                     .origin = origins_find(&owner->origins, delivery->header.source)};
    fill(self);
    owner->bundle = self;
    owner->dispatching = true;
    owner->dispatcher = pthread_self();
    owner->running_events = 1;
    owner->base.references++;
    owner->base.client->sync.references++;
    self->limit = watch_begin(owner, route_at(self, 0));
    receiving_start_ticking(owner);
    *lent = &self->lent;
    return NCS_OK;
}

static ncs_status take(ncs_consumer *owner, int timeout_ms, ncs_bundle **lent) {
    if (!owner->options.polled)
        return fail(NCS_INVALID, "only a consumer opened with `polled` gives bundles");
    if (owner->bundle && pthread_equal(owner->dispatcher, pthread_self()))
        return fail(NCS_INVALID, "this thread is still handling the consumer's earlier events");
    call_deadline deadline = client_deadline(owner->base.client, timeout_ms);
    ncs_status status = NCS_OK;
    while (!status) {
        /* The peek gives up the lock, and its verdict holds only if nothing changed meanwhile. */
        uint64_t version = atomic_load(&owner->version);
        turn look = {.mode = TURN_PEEK};
        letters_take_turn(owner, &look);
        if (version != atomic_load(&owner->version)) continue;
        if (look.over) return lend(owner, lent);
        status = receiving_await(owner, &deadline);
    }
    return status;
}

ncs_status ncs_bundle_take(ncs_consumer *consumer, int timeout_ms, ncs_bundle **lent) {
    REQUIRE(lent);
    *lent = NULL;
    REQUIRE(consumer);
    attachment_enter(&consumer->base);
    ncs_status status = take(consumer, timeout_ms, lent);
    attachment_leave(&consumer->base);
    return status;
}

void ncs_bundle_describe(const ncs_bundle *lent, uint32_t index, ncs_bundle_kind *kind) {
    const bundle *self = OWNER_OF(lent, bundle, lent);
    const route *way = route_at(self, index);
    *kind = (ncs_bundle_kind){way->handling->user, way->type, way->domain, self->origin->name};
}

/* While it is out */

void bundle_note_progress(ncs_consumer *owner) {
    bundle *self = owner->bundle;
    /* Closing from a handler has settled that handler's event already. */
    if (!self || !owner->running_events) return;
    uint32_t done = __atomic_load_n(&self->lent.done, __ATOMIC_ACQUIRE);
    done = MAX(MIN(done, self->lent.count), self->noted);
    atomic_fetch_add(&owner->settled, done - self->noted);
    atomic_fetch_add(&owner->handled, done - self->noted);
    self->noted = done;
    if (done < self->lent.count)
        atomic_store(&owner->running, route_at(self, done));
    else
        owner->running_events = 0;
}

void bundle_recall(ncs_consumer *owner) {
    if (owner->bundle) __atomic_store_n(&owner->bundle->lent.stop, 1, __ATOMIC_RELEASE);
    bundle_note_progress(owner);
}

/* Taking it back */

static void pass(bundle *self, uint32_t count) {
    origin *from = self->origin;
    for (uint32_t i = 0; i < count; i++) {
        uint64_t sequence = self->delivery->base + record_at(self, i).index;
        from->highest = MAX(from->highest, sequence);
        seen_add(&from->handled, sequence);
    }
    if (count) self->delivery->next += self->items[count - 1].end;
    self->delivery->left -= count;
}

static void log_handled(const bundle *self) {
    const attachment *base = &self->consumer->base;
    ncs_event event = {.record = record_at(self, 0),
                       .channel = base->channel,
                       .origin = self->origin,
                       .route = route_at(self, 0)};
    if (event.route->logged && __atomic_load_n(&self->lent.done, __ATOMIC_ACQUIRE))
        event_log_handled(&event, base);
}

void ncs_bundle_finish(ncs_bundle **lent, const char *unreadable) {
    if (!lent || !*lent) return;
    bundle *self = OWNER_OF(*lent, bundle, lent);
    ncs_consumer *owner = self->consumer;
    *lent = NULL;
    log_handled(self);
    watch_end(owner, atomic_load(&owner->running), self->limit);
    client_lock(owner->base.client);
    bundle_note_progress(owner);
    bool lost = unreadable && owner->running_events;
    owner->bundle = NULL;
    owner->running_events = 0;
    pass(self, self->noted + lost);
    if (lost) {
        receiving_note_dropped(owner, NCS_LOSS_UNREADABLE, atomic_load(&owner->settled), 1);
        atomic_fetch_add(&owner->settled, 1);
        owner->dispatcher = pthread_self();
        letters_tell_loss(owner, NCS_LOSS_UNREADABLE, 1, unreadable);
    }
    letters_retire(owner);
    letters_end_turn(owner);
    if (!list_is_empty(&owner->inbox) || owner->base.phase == PHASE_ENDED)
        attachment_wake_poller(&owner->base);
    attachment_leave(&owner->base);
    handlers_release(self->handlers);
    free(self);
}
