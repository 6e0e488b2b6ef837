/* Lending runs of events to a language binding, and taking them back.
 *
 * The consumer's timer recalls the bundle that is out, so a bundle lasts for little more than one
 * tick and one handler. That is why it can be timed as a single handler against MaxProcessTime. */
#include "clients/c/consumer/bundle.h"

#include <stdlib.h>

/* Events that must be timed more closely than this go one at a time. */
#define CLOSE_TIMING (200 * MILLISECOND)

/* Its events are all from one delivery. */
typedef struct bundle {
    ncs_bundle lent;
    bundle_lender *lender; /* with references to its consumer and client */
    const event_source *source;
    uint32_t settled; /* items */
    int64_t limit;    /* the time past which it is slow */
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
    return &self->source->routes[record_at(self, index).offer];
}

/* Lending */

static bool goes_alone(const inbox_item *delivery, const route *way) {
    return way->logged || (way->max_process_time && way->max_process_time < CLOSE_TIMING) ||
           (delivery->expires != NEVER && delivery->expires < clock_steady() + CLOSE_TIMING);
}

static void add_item(bundle *self, const ncs_event *event) {
    ncs_bundle *lent = &self->lent;
    const event_record *record = &event->record;
    lent->size = (uint32_t)(record->body + record->body_size - lent->bytes);
    self->items[lent->count++] = (ncs_bundle_item){
        .kind = event->route->kind,
        .time = record->time,
        .count = record->count,
        .envelope = (uint32_t)(record->envelope - lent->bytes),
        .body = (uint32_t)(record->body - lent->bytes),
        .end = lent->size,
        .redelivered = event->redelivered,
    };
}

/* Without the lock: takes the next event, and those after it that can be timed with it. */
static ncs_status fill(dispatch *from, bundle **filled) {
    const ncs_event *event = dispatch_peek(from);
    if (!event) return NCS_OK;
    const inbox_item *delivery = from->turn.delivery;
    const route *first = event->route;
    uint32_t most = goes_alone(delivery, first) ? 1 : delivery->left;
    bundle *self = *filled = malloc(sizeof *self + most * sizeof *self->items);
    if (!self) return fail_memory();
    *self =
        (bundle){.lent = {.items = self->items, .bytes = delivery->next}, .source = event->source};
    do {
        add_item(self, event);
        dispatch_take(from);
        event = self->lent.count < most ? dispatch_peek(from) : NULL;
    } while (event && event->route->max_process_time == first->max_process_time);
    return NCS_OK;
}

ncs_status bundle_lend(bundle_lender *lender, ncs_bundle **lent) {
    dispatch *from = lender->from;
    attachment *base = from->base;
    ncs_status status = NCS_OK;
    while (!status && dispatch_begin(from)) {
        bundle *self = NULL;
        client_unlock(base->client);
        status = fill(from, &self);
        client_lock(base->client);
        /* A change that came while it was being filled could not recall it. */
        if (self && !dispatch_is_outdated(from)) {
            self->lender = lender;
            self->limit = timing_begin(from->timing, route_at(self, 0));
            attachment_retain(base);
            *lent = lender->out = &self->lent;
            return NCS_OK;
        }
        free(self);
        dispatch_end(from);
    }
    /* The error is set again, as ending the turn may have run a callback. */
    return status ? fail_memory() : NCS_OK;
}

/* While it is out */

void ncs_bundle_describe(const ncs_bundle *lent, uint32_t index, ncs_bundle_kind *kind) {
    const bundle *self = OWNER_OF(lent, bundle, lent);
    const route *way = route_at(self, index);
    *kind = (ncs_bundle_kind){way->subscription->user, way->type, way->domain, self->source->name};
}

void bundle_note_progress(bundle_lender *lender) {
    if (!lender->out) return;
    bundle *self = OWNER_OF(lender->out, bundle, lent);
    uint32_t done = __atomic_load_n(&self->lent.done, __ATOMIC_ACQUIRE);
    done = MAX(MIN(done, self->lent.count), self->settled);
    dispatch_settle(lender->from, done - self->settled, EVENT_HANDLED, NULL);
    self->settled = done;
    if (done < self->lent.count) timing_set_route(lender->from->timing, route_at(self, done));
}

void bundle_recall(bundle_lender *lender) {
    if (lender->out) __atomic_store_n(&lender->out->stop, 1, __ATOMIC_RELEASE);
    bundle_note_progress(lender);
}

/* Taking it back */

static void log_handled(const bundle *self, const attachment *base) {
    ncs_event event = {.record = record_at(self, 0),
                       .channel = base->channel,
                       .source = self->source,
                       .route = route_at(self, 0)};
    if (event.route->logged && __atomic_load_n(&self->lent.done, __ATOMIC_ACQUIRE))
        event_log_handled(&event, base);
}

void ncs_bundle_finish(ncs_bundle **lent, const char *unreadable) {
    if (!lent || !*lent) return;
    bundle *self = OWNER_OF(*lent, bundle, lent);
    dispatch *from = self->lender->from;
    attachment *base = from->base;
    *lent = NULL;
    log_handled(self, base);
    timing_end(from->timing, atomic_load(&from->timing->running), self->limit);
    client_lock(base->client);
    bundle_note_progress(self->lender);
    self->lender->out = NULL;
    dispatch_take_over(from);
    if (unreadable) dispatch_settle(from, 1, EVENT_UNREADABLE, unreadable);
    dispatch_end(from);
    if (inbox_front(from->inbox) || base->phase == PHASE_ENDED) attachment_wake_poller(base);
    attachment_leave(base);
    free(self);
}
