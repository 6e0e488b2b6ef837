/* Lending runs of events to a language binding, and taking them back.
 *
 * The consumer's timer recalls the bundle that is out, so a bundle lasts for little more than one
 * tick and one handler. That is why it can be timed as a single handler against MaxProcessTime. */
#include "clients/c/consumer/bundle.h"

#include <stdlib.h>

#include "clients/c/core/body_buffer.h"

/* Events that must be timed more closely than this go one at a time. */
#define CLOSE_TIMING (200 * MILLISECOND)

/* Its events are all from one delivery. */
typedef struct bundle {
    ncs_bundle lent;
    bundle_lender *lender; /* with references to its consumer and client */
    const event_source *source;
    uint32_t settled;        /* items */
    int64_t limit;           /* the time past which it is slow */
    event_key key;           /* but for the sequence number, to which each item adds its index */
    blob *batch;             /* with a reference once it is held */
    ack_hold *holds;         /* by item, once it is held */
    char *log_line;          /* for IntegrationLogs when its one held item is handled, or NULL */
    int64_t begin_by;        /* as in an event: not 0 if its one item is a request */
    verdict answer;          /* to that */
    ncs_bundle_item items[]; /* and after them their positions */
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

static event_key key_at(const bundle *self, uint32_t index) {
    event_key key = self->key;
    key.sequence += record_at(self, index).index;
    return key;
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
    ((uint64_t *)lent->positions)[lent->count] = event->position;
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
static ncs_status fill(dispatch *from, uint32_t most, bundle **filled) {
    const ncs_event *event = dispatch_peek(from);
    if (!event) return NCS_OK;
    const inbox_item *delivery = from->turn.delivery;
    const route *first = event->route;
    most = event->begin_by || goes_alone(delivery, first) ? 1 : MIN(most, delivery->left);
    bundle *self = *filled = malloc(sizeof *self + most * (sizeof *self->items + sizeof(uint64_t)));
    if (!self) return fail_memory();
    *self = (bundle){.lent = {.items = self->items,
                              .bytes = delivery->next,
                              .positions = (uint64_t *)(self->items + most),
                              .deliveries = ncs_event_deliveries(event),
                              .accepted = event->accepted,
                              .supplier_id = ncs_event_supplier_id(event)},
                     .source = event->source,
                     .key = event_key_of(event),
                     .begin_by = event->begin_by,
                     .batch = delivery->batch};
    self->key.sequence = delivery->base;
    do {
        add_item(self, event);
        dispatch_take(from);
        event = self->lent.count < most ? dispatch_peek(from) : NULL;
    } while (event && event->route->max_process_time == first->max_process_time);
    return NCS_OK;
}

static bool is_too_late(const bundle *self) {
    return self->begin_by && clock_steady() >= self->begin_by;
}

ncs_status bundle_lend(bundle_lender *lender, uint32_t most, ncs_bundle **lent) {
    dispatch *from = lender->from;
    attachment *base = from->base;
    ncs_status status = NCS_OK;
    if (most != UINT32_MAX) pace_note_batch(&from->acks->pace, most);
    while (!status && dispatch_begin(from)) {
        bundle *self = NULL;
        client_unlock(base->client);
        status = fill(from, most, &self);
        client_lock(base->client);
        /* A change that came while it was being filled could not recall it. */
        if (self && !dispatch_is_outdated(from) && !is_too_late(self)) {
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

uint32_t ncs_bundle_max_batch(const ncs_bundle *lent, uint32_t index) {
    return (uint32_t)route_at(OWNER_OF(lent, bundle, lent), index)->max_batch;
}

const char *ncs_bundle_channel(const ncs_bundle *lent) {
    return OWNER_OF(lent, bundle, lent)->lender->from->base->channel;
}

ncs_status ncs_bundle_keep_body(const ncs_bundle *lent, uint32_t index, ncs_buffer **kept) {
    REQUIRE(kept);
    *kept = NULL;
    REQUIRE(lent);
    if (index >= lent->count) return fail(NCS_INVALID, "the bundle has no such item");
    const ncs_bundle_item *item = &lent->items[index];
    return body_buffer_keep(OWNER_OF(lent, bundle, lent)->batch, lent->bytes + item->body,
                            item->end - item->body, kept);
}

bool ncs_bundle_begin(ncs_bundle *lent) {
    bundle *self = OWNER_OF(lent, bundle, lent);
    if (!is_too_late(self)) return true;
    verdict_clear(&self->answer);
    self->answer = (verdict){NCS_OUTCOME_REJECT, .too_late = true};
    return false;
}

ncs_status ncs_bundle_reply(ncs_bundle *lent, const ncs_type *type, const void *body, size_t size) {
    REQUIRE(lent);
    bundle *self = OWNER_OF(lent, bundle, lent);
    if (!self->begin_by)
        return fail(NCS_INVALID, "only a consumer that was opened with `respond` can reply");
    return answers_draft(&self->answer, type, body, size);
}

/* What the binding says of a request counts, unless that is just that it was handled. */
static const verdict *verdict_on(const bundle *self, const verdict *said) {
    return self->answer.too_late || !said->outcome ? &self->answer : said;
}

/* Only the binding's own thread may do this, as it is the one that sets the answer. */
static void settle_request(bundle *self, const verdict *said) {
    event_key key = key_at(self, 0);
    dispatch_fail(self->lender->from, &key, verdict_on(self, said));
    self->settled = 1;
}

void bundle_settle_own(bundle_lender *lender) {
    bundle *self = OWNER_OF(lender->out, bundle, lent);
    if (self->begin_by)
        settle_request(self, &(verdict){0});
    else
        dispatch_settle(lender->from, 1);
}

void bundle_note_progress(bundle_lender *lender) {
    if (!lender->out || lender->from->base->responds) return;
    bundle *self = OWNER_OF(lender->out, bundle, lent);
    uint32_t done = __atomic_load_n(&self->lent.done, __ATOMIC_ACQUIRE);
    done = MAX(MIN(done, self->lent.count), self->settled);
    dispatch_settle(lender->from, done - self->settled);
    self->settled = done;
    if (done < self->lent.count) timing_set_route(lender->from->timing, route_at(self, done));
}

void bundle_recall(bundle_lender *lender) {
    if (lender->from->base->responds) return;
    if (lender->out) __atomic_store_n(&lender->out->stop, 1, __ATOMIC_RELEASE);
    bundle_note_progress(lender);
}

/* Taking it back */

static ncs_event first_event(const bundle *self) {
    return (ncs_event){.record = record_at(self, 0),
                       .channel = self->lender->from->base->channel,
                       .source = self->source,
                       .route = route_at(self, 0)};
}

/* Settles what is done, and makes the turn this thread's. It returns with the lock. */
static void take_back(bundle *self, bool first_is_handled) {
    dispatch *from = self->lender->from;
    ncs_event first = first_event(self);
    if (first.route->logged && first_is_handled) event_log_handled(&first, from->base);
    timing_end(from->timing, atomic_load(&from->timing->running), self->limit);
    client_lock(from->base->client);
    bundle_note_progress(self->lender);
    self->lender->out = NULL;
    dispatch_take_over(from);
}

static void end_turn(dispatch *from) {
    dispatch_end(from);
    if (inbox_front(from->inbox) || from->base->phase == PHASE_ENDED)
        attachment_wake_poller(from->base);
}

static void finish_held(bundle *self) {
    attachment *base = self->lender->from->base;
    ncs_bundle_settle(&self->lent, 0, self->lent.count, NCS_OUTCOME_PUT_BACK,
                      "the program let go of it unsettled", 0);
    client_lock(base->client);
    attachment_leave(base);
    blob_release(self->batch);
    free(self->holds);
    free(self->log_line);
    verdict_clear(&self->answer);
    free(self);
}

/* `said` is about item `done`, or NULL if that was not begun. */
static void finish(ncs_bundle **lent, const verdict *said) {
    if (!lent || !*lent) return;
    bundle *self = OWNER_OF(*lent, bundle, lent);
    dispatch *from = self->lender->from;
    *lent = NULL;
    if (self->holds) {
        finish_held(self);
        return;
    }
    take_back(self,
              __atomic_load_n(&self->lent.done, __ATOMIC_ACQUIRE) || (said && !said->outcome));
    if (self->begin_by) {
        verdict unfinished = {NCS_OUTCOME_PUT_BACK, .reason = "the responder did not finish it"};
        settle_request(self, self->lent.done ? &(verdict){0} : said ? said : &unfinished);
        verdict_clear(&self->answer);
    } else if (said && self->settled < self->lent.count) {
        event_key key = key_at(self, self->settled);
        if (said->outcome)
            dispatch_fail(from, &key, said);
        else
            dispatch_settle(from, 1);
    }
    /* A channel whose bundle comes back untouched keeps its turn, or it might never get one. */
    if (from->parent && !said && !self->lent.done) dispatch_queue_child(from, true);
    end_turn(from);
    attachment_leave(from->base);
    free(self);
}

void ncs_bundle_finish(ncs_bundle **lent, const char *unreadable) {
    finish(lent, unreadable ? &(verdict){NCS_OUTCOME_UNREADABLE, .reason = unreadable} : NULL);
}

void ncs_bundle_finish_with(ncs_bundle **lent, ncs_outcome outcome, const char *reason,
                            int delay_ms) {
    finish(lent, &(verdict){outcome, delay_ms, .reason = reason});
}

/* Holding it */

ncs_status ncs_bundle_hold(ncs_bundle *lent, uint32_t count) {
    REQUIRE(lent);
    bundle *self = OWNER_OF(lent, bundle, lent);
    dispatch *from = self->lender->from;
    uint32_t done = __atomic_load_n(&lent->done, __ATOMIC_ACQUIRE);
    if (self->holds || done > lent->count || count > lent->count - done)
        return fail(NCS_INVALID, "the bundle is held already, or has fewer items left");
    self->holds = calloc(done + count + 1, sizeof *self->holds);
    if (!self->holds) return fail_memory();
    ncs_event first = first_event(self);
    if (first.route->logged && count && !done)
        self->log_line = strdup(event_describe_handled(&first, from->base).text);
    blob_retain(self->batch);

    take_back(self, done);
    if (self->begin_by && (done || !count))
        settle_request(self, &(verdict){done ? NCS_OUTCOME_HANDLED : NCS_OUTCOME_PUT_BACK,
                                        .reason = "the responder did not finish it"});
    for (uint32_t i = done; i < done + count && from->turn.taken; i++) {
        event_key key = key_at(self, i);
        dispatch_defer(from, &self->holds[i], &key);
    }
    lent->count = done + count;
    end_turn(from);
    client_unlock(from->base->client);
    return NCS_OK;
}

void ncs_bundle_settle(ncs_bundle *held, uint32_t first, uint32_t count, ncs_outcome outcome,
                       const char *reason, int delay_ms) {
    bundle *self = held ? OWNER_OF(held, bundle, lent) : NULL;
    if (!self || !self->holds) return;
    dispatch *from = self->lender->from;
    verdict said = {outcome, delay_ms, .reason = reason};
    bool acknowledge = false;
    client_lock(from->base->client);
    if (self->log_line && !first && count && !outcome && list_is_linked(&self->holds->in_acks))
        client_log(from->base->client, NCS_LOG_INFO, "%s", self->log_line);
    for (uint32_t i = first; i < held->count && i - first < count; i++)
        acknowledge |= dispatch_settle_deferred(from, &self->holds[i], verdict_on(self, &said));
    dispatch_end_deferred(from, acknowledge);
    client_unlock(from->base->client);
}
