/* Running a consumer's handlers on its deliveries. All but dispatch_deliveries runs without the
 * lock.
 *
 * Events are settled strictly in order. So those gathered for a batch handler, and those counted
 * for one report of a loss, are dealt with before any event that cannot join them. */
#include "clients/c/consumer/consumer.h"

#include <stdlib.h>

#include "clients/c/consumer/arena.h"
#include "clients/c/consumer/held_event.h"
#include "clients/c/consumer/timing.h"
#include "schemas/type.h"

enum { DEFAULT_MAX_BATCH = 1024, LARGEST_BATCH = 65536 };

typedef struct gathering {
    size_t capacity;
    const ncs_event **pointers;
    ncs_event events[];
} gathering;

/* One stretch of work, during which nothing that the consumer wants has changed. */
typedef struct stretch {
    ncs_consumer *consumer;
    turn *turn;
    handlers *handlers;
    uint64_t version;
    bool suspended;
    uint64_t purge_through;
    uint64_t settled;
    size_t gathered;
    uint32_t lost;
    ncs_loss_reason lost_reason;
    const route *lost_route; /* of the last of them */
    arena arena;
} stretch;

static pthread_mutex_t *lock_of(const stretch *work) {
    return &work->consumer->base.client->sync.lock;
}

static void settle(stretch *work, size_t count) {
    work->settled += count;
    atomic_store_explicit(&work->consumer->settled, work->settled, memory_order_release);
}

/* Handling */

/* False if the handler found its event unreadable, with the cause in the last error. */
static inline bool run_handler(stretch *work, ncs_event *events, size_t count) {
    ncs_consumer *self = work->consumer;
    const route *way = events->route;
    const handling *chosen = way->handling;
    self->running_events = count;
    failure verdict;
    verdict.status = NCS_OK;
    events->verdict = chosen->handler ? &verdict : NULL;
    int64_t limit = watch_begin(self, way);
    if (chosen->handler)
        chosen->handler(events, chosen->user);
    else
        chosen->batch_handler(self->gathering->pointers, count, chosen->user);
    watch_end(self, way, limit);
    self->running_events = 0;
    events->verdict = NULL;
    if (verdict.status) {
        if (events->envelope.name) envelope_free(&events->envelope);
        failure_restore(&verdict);
        return false;
    }
    uint64_t handled = atomic_load_explicit(&self->handled, memory_order_relaxed);
    atomic_store_explicit(&self->handled, handled + count, memory_order_relaxed);
    settle(work, count);
    work->turn->handled += count;
    work->turn->over =
        work->turn->rivals && atomic_load_explicit(work->turn->rivals, memory_order_relaxed);
    for (size_t i = 0; i < count; i++) {
        if (way->logged) event_log_handled(&events[i], &self->base);
        if (events[i].envelope.name) envelope_free(&events[i].envelope);
    }
    if (chosen->descriptor) arena_reset(&work->arena);
    return true;
}

static void hand_over(stretch *work) {
    if (work->gathered) run_handler(work, work->consumer->gathering->events, work->gathered);
    work->gathered = 0;
}

/* Makes room for one more in the batch. False when out of memory. */
static bool make_room(stretch *work) {
    gathering *old = work->consumer->gathering;
    if (old && work->gathered < old->capacity) return true;
    size_t capacity = old ? 2 * old->capacity : 16;
    gathering *grown =
        realloc(old, sizeof *grown + capacity * (sizeof(ncs_event) + sizeof(void *)));
    if (!grown) return false;
    grown->capacity = capacity;
    grown->pointers = (const ncs_event **)(grown->events + capacity);
    for (size_t i = 0; i < capacity; i++) grown->pointers[i] = &grown->events[i];
    work->consumer->gathering = grown;
    return true;
}

void dispatch_free(ncs_consumer *self) {
    free(self->gathering);
}

/* Losing */

static bool is_misread(const route *way) {
    const ncs_type *expected = way->handling ? way->handling->expected : NULL;
    return expected && !type_equal(way->type, expected) && type_check_readable(way->type, expected);
}

static const char *explain_unreadable(const route *way) {
    return is_misread(way) ? ncs_last_error()
                           : "this worker no longer has a handler for their type";
}

static void report_lost(stretch *work, const char *detail) {
    if (!work->lost) return;
    ncs_consumer *self = work->consumer;
    pthread_mutex_lock(lock_of(work));
    /* Under the lock, so that no acknowledgement has one of these counts without the other. */
    receiving_note_dropped(self, work->lost_reason, work->settled, work->lost);
    settle(work, work->lost);
    if (!detail && work->lost_reason == NCS_LOSS_UNREADABLE)
        detail = explain_unreadable(work->lost_route);
    letters_tell_loss(self, work->lost_reason, work->lost, detail);
    pthread_mutex_unlock(lock_of(work));
    work->lost = 0;
}

static void lose(stretch *work, ncs_loss_reason reason, uint32_t count) {
    hand_over(work);
    if (reason != work->lost_reason) report_lost(work, NULL);
    work->lost_reason = reason;
    work->lost += count;
}

/* The cause is in the last error. */
static void lose_unreadable(stretch *work, uint32_t count) {
    failure cause = failure_keep(NCS_INVALID);
    report_lost(work, NULL);
    lose(work, NCS_LOSS_UNREADABLE, count);
    report_lost(work, cause.text);
    arena_reset(&work->arena);
}

/* Events */

static void work_out(ncs_consumer *self, const handlers *chosen, uint64_t version, route *way) {
    const char *type = ncs_type_name(way->type);
    const Ncs__ClientSettings *settings = self->base.settings;
    way->version = version;
    way->kind = ++self->last_kind;
    way->handling = handlers_route(chosen, way->domain, type);
    way->misread = is_misread(way);
    way->max_process_time = watch_limit_for(settings, type);
    way->max_batch = settings->maximum_batch_size ? MIN(settings->maximum_batch_size, LARGEST_BATCH)
                                                  : DEFAULT_MAX_BATCH;
    if (way->handling && way->handling->max_batch)
        way->max_batch = MIN(way->max_batch, way->handling->max_batch);
    way->logged = settings->integration_logs;
    way->reorders = settings->reorders || self->group;
}

void dispatch_refresh(ncs_consumer *self, route *way) {
    uint64_t version = atomic_load_explicit(&self->version, memory_order_relaxed);
    if (way->version != version) work_out(self, self->handlers, version, way);
}

static void update_route(const stretch *work, route *way) {
    pthread_mutex_lock(lock_of(work));
    work_out(work->consumer, work->handlers, work->version, way);
    pthread_mutex_unlock(lock_of(work));
}

static void take_out(stretch *work, const letter *delivery, const ncs_event *event) {
    if (ticket_new(event, delivery, &work->turn->ticket)) {
        lose_unreadable(work, 1);
        return;
    }
    work->turn->over = true;
    pthread_mutex_lock(lock_of(work));
    ticket_issue(work->consumer, work->turn->ticket, work->settled);
    settle(work, 1);
    pthread_mutex_unlock(lock_of(work));
}

static void handle(stretch *work, ncs_event *event) {
    const handling *chosen = event->route->handling;
    ncs_status status = chosen->descriptor ? event_unpack(event, &work->arena.allocator) : NCS_OK;
    if (!status && !chosen->handler && !make_room(work)) status = fail_memory();
    if (status) {
        lose_unreadable(work, 1);
    } else if (chosen->handler) {
        if (!run_handler(work, event, 1)) lose_unreadable(work, 1);
    } else {
        work->consumer->gathering->events[work->gathered++] = *event;
        if (work->gathered >= event->route->max_batch) hand_over(work);
    }
}

/* Decides the fate of one event. False if earlier ones had to be dealt with first, which runs the
 * user's code, or if the turn ends before it: it must then be looked at again. */
static bool take_event(stretch *work, const letter *delivery, origin *from, ncs_event *event) {
    const route *way = event->route;
    uint64_t sequence = delivery->base + event->record.index;
    ncs_loss_reason doom = 0;
    if (work->settled + work->gathered + work->lost < work->purge_through ||
        delivery->header.flags & DELIVERY_PURGED)
        doom = NCS_LOSS_PURGED;
    else if (delivery->expires != NEVER && clock_steady() >= delivery->expires)
        doom = NCS_LOSS_EXPIRED;
    /* No handler means that the subscription was removed after the event was sent. */
    bool skipped =
        dispatch_is_repeat(from, way, sequence) || (!way->handling && !work->consumer->group);
    /* A worker's, though, was a job that nobody else will now do. */
    if ((!way->handling || way->misread) && !doom) doom = NCS_LOSS_UNREADABLE;
    if (work->gathered &&
        (skipped || doom || way->handling != work->consumer->gathering->events->route->handling)) {
        hand_over(work);
        return false;
    }
    if (work->lost && (skipped || doom != work->lost_reason)) {
        report_lost(work, NULL);
        return false;
    }
    turn_mode mode = work->turn->mode;
    if (!skipped && !doom && mode != TURN_TAKE &&
        (mode == TURN_PEEK || (!way->handling->handler && !way->handling->batch_handler))) {
        work->turn->over = true;
        return false;
    }
    event->body = NULL;
    event->envelope.name = NULL;
    from->highest = MAX(from->highest, sequence);
    seen_add(&from->handled, sequence);
    if (skipped) atomic_store(&work->consumer->repeats_until, work->settled + 1);
    if (doom && !skipped) work->lost_route = way;
    if (skipped)
        settle(work, 1);
    else if (doom)
        lose(work, doom, 1);
    else if (mode == TURN_TAKE)
        take_out(work, delivery, event);
    else
        handle(work, event);
    return true;
}

static bool may_go_on(const stretch *work) {
    if (work->turn->over) return false;
    if (work->suspended && work->settled + work->lost >= work->purge_through) return false;
    return atomic_load_explicit(&work->consumer->version, memory_order_relaxed) == work->version;
}

static void run_delivery(stretch *work, letter *delivery) {
    ncs_consumer *self = work->consumer;
    origin *from = origins_find(&self->origins, delivery->header.source);
    if (from) seen_forget(&from->handled, delivery->header.floor);
    const uint8_t *end = delivery->batch->data + delivery->batch->size;
    ncs_event event = {.channel = self->base.channel,
                       .origin = from,
                       .redelivered = delivery->header.flags & DELIVERY_REDELIVERED};
    while (delivery->left && may_go_on(work)) {
        const uint8_t *after = batch_read_record(delivery->next, end, &event.record);
        uint32_t offer = event.record.offer;
        if (!after || !from || offer >= from->route_count || !from->routes[offer].type) {
            error_set("a batch is malformed, or its supplier or type is unknown");
            lose_unreadable(work, delivery->left);
            delivery->left = 0;
            break;
        }
        route *way = &from->routes[offer];
        if (way->version != work->version) update_route(work, way);
        event.route = way;
        if (!take_event(work, delivery, from, &event)) continue;
        delivery->next = after;
        delivery->left--;
    }
}

void dispatch_deliveries(ncs_consumer *self, letter *first, const letter *last, turn *mine) {
    stretch work;
    memset(&work, 0, offsetof(stretch, arena));
    work.consumer = self;
    work.turn = mine;
    work.handlers = handlers_retain(self->handlers);
    work.version = atomic_load(&self->version);
    work.suspended = self->suspended;
    work.purge_through = self->purge_through;
    work.settled = atomic_load(&self->settled);
    arena_init(&work.arena);
    pthread_mutex_unlock(lock_of(&work));
    /* The I/O thread only appends to the inbox, so the links up to `last` stand still. */
    for (letter *each = first;; each = OWNER_OF(each->in_inbox.next, letter, in_inbox)) {
        run_delivery(&work, each);
        if (each == last || each->left) break;
    }
    hand_over(&work);
    report_lost(&work, NULL);
    handlers_release(work.handlers);
    pthread_mutex_lock(lock_of(&work));
}
