/* Emptying a consumer's inbox into its handlers. */
#include "clients/c/consumer.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/units.h"
#include "clients/c/arena.h"
#include "clients/c/event.h"
#include "clients/c/notifier.h"
#include "schemas/type.h"

/* Handlers are timed by the coarse clock, which is several times cheaper to read and lags by up to
 * this much, unless their limit is too short for that. */
#define COARSE_LAG (10 * MILLISECOND)
#define SHORTEST_COARSE_LIMIT (20 * COARSE_LAG)

/* One stretch of work on a delivery, without the lock. */
typedef struct stretch {
    ncs_consumer *consumer;
    letter *delivery;
    origin *origin;
    handlers *handlers;
    uint64_t version;
    uint64_t settled;
    arena arena;
} stretch;

static pthread_mutex_t *lock_of(const ncs_consumer *self) {
    return &self->base.client->lock;
}

/* Losses */

/* Gives up the lock for the callback. */
static void tell_loss(ncs_consumer *self, ncs_loss_reason reason, uint64_t count,
                      const char *message) {
    const attachment *base = &self->base;
    self->discarded += count;
    self->gaps += !count;
    pthread_mutex_unlock(lock_of(self));
    if (self->on_loss)
        self->on_loss(&(ncs_loss){reason, count, base->channel, message}, base->user);
    else
        log_write(&base->client->log, NCS_LOG_WARNING, "consumer \"%s\": %s", base->name, message);
    pthread_mutex_lock(lock_of(self));
}

static void tell_gap(ncs_consumer *self) {
    char message[ERROR_SIZE];
    snprintf(message, sizeof message,
             "there may be a gap in channel \"%s\": the service restarted, or did not keep this "
             "consumer's place",
             self->base.channel);
    tell_loss(self, NCS_LOSS_GAP, 0, message);
}

static void settle(stretch *work, uint32_t count) {
    work->delivery->left -= count;
    work->settled += count;
    atomic_store_explicit(&work->consumer->settled, work->settled, memory_order_release);
}

/* The cause is in the last error. */
static void lose_unreadable(stretch *work, uint32_t count) {
    ncs_consumer *self = work->consumer;
    error_set("%" PRIu32 " event%s on channel \"%s\" could not be read: %s", count,
              count == 1 ? "" : "s", self->base.channel, ncs_last_error());
    failure cause = failure_keep(NCS_INVALID);
    pthread_mutex_lock(lock_of(self));
    /* Under the lock, so that no acknowledgement has one of these counts without the other. */
    if (work->settled >= self->session_start) self->unreadable += count;
    settle(work, count);
    tell_loss(self, NCS_LOSS_UNREADABLE, count, cause.text);
    pthread_mutex_unlock(lock_of(self));
}

/* Slow handlers */

static void warn_slow(ncs_consumer *self, const route *slow, int64_t limit, bool still_running) {
    if (self->warned_limit == limit) return;
    self->warned_limit = limit;
    self->slow_handlers++;
    int64_t allowed = slow->max_process_time;
    int64_t slack = allowed >= SHORTEST_COARSE_LIMIT ? COARSE_LAG : 0;
    int64_t taken = clock_steady() - (limit - allowed - slack);
    client_log(self->base.client, NCS_LOG_WARNING,
               "the handler of %s on channel \"%s\" %s %s, past its MaxProcessTime of %s",
               ncs_type_name(slow->type), self->base.channel,
               still_running ? "is still running after" : "took",
               format_duration(roundup(taken, MILLISECOND)).text, format_duration(allowed).text);
}

void dispatch_watch(ncs_consumer *self) {
    /* The route cannot be freed meanwhile, as that takes the lock. */
    int64_t limit = atomic_load(&self->running_limit);
    const route *running = atomic_load(&self->running);
    if (limit && clock_steady() > limit && atomic_load(&self->running_limit) == limit)
        warn_slow(self, running, limit, true);
}

static void run_handler(ncs_consumer *self, const ncs_event *event) {
    const route *way = event->route;
    bool coarse = !way->max_process_time || way->max_process_time >= SHORTEST_COARSE_LIMIT;
    clockid_t clock = coarse ? CLOCK_MONOTONIC_COARSE : CLOCK_MONOTONIC;
    int64_t start = clock_read(clock) + (coarse ? COARSE_LAG : 0);
    int64_t limit = way->max_process_time ? clock_after(start, way->max_process_time) : NEVER;
    atomic_store_explicit(&self->running, way, memory_order_release);
    atomic_store_explicit(&self->running_limit, limit, memory_order_release);
    way->handling->handler(event, way->handling->user);
    atomic_store_explicit(&self->running_limit, 0, memory_order_release);
    uint64_t handled = atomic_load_explicit(&self->handled, memory_order_relaxed);
    atomic_store_explicit(&self->handled, handled + 1, memory_order_relaxed);
    if (clock_read(clock) <= limit) return;
    pthread_mutex_lock(lock_of(self));
    warn_slow(self, way, limit, false);
    pthread_mutex_unlock(lock_of(self));
}

/* Events */

/* A full name in the settings counts before a short one. */
static int64_t limit_for(const Ncs__ClientSettings *settings, const char *type) {
    const char *dot = strrchr(type, '.');
    int64_t limit = settings->max_process_time;
    for (size_t i = 0; i < settings->n_types; i++) {
        const Ncs__TypeSettings *each = settings->types[i];
        if (strcmp(each->type, type) == 0) return each->max_process_time;
        if (dot && strcmp(each->type, dot + 1) == 0) limit = each->max_process_time;
    }
    return limit;
}

static void update_route(const stretch *work, route *way) {
    const ncs_consumer *self = work->consumer;
    const char *type = ncs_type_name(way->type);
    pthread_mutex_lock(lock_of(self));
    way->version = work->version;
    way->handling = handlers_route(work->handlers, way->domain, type);
    way->max_process_time = limit_for(self->base.settings, type);
    way->logged = self->base.settings->integration_logs;
    pthread_mutex_unlock(lock_of(self));
}

static ncs_status unpack(stretch *work, ncs_event *event) {
    const handling *chosen = event->route->handling;
    const record *raw = &event->record;
    ncs_status status = chosen->may_nest_too_deep
                            ? type_check_depth(chosen->expected, raw->body, raw->body_size)
                            : NCS_OK;
    if (status) return status;
    event->body = protobuf_c_message_unpack(chosen->descriptor, &work->arena.allocator,
                                            raw->body_size, raw->body);
    if (event->body) return NCS_OK;
    return fail(NCS_INVALID, "the body from \"%s\" is not a %s", event->origin->name, chosen->type);
}

static void handle(stretch *work, ncs_event *event) {
    ncs_consumer *self = work->consumer;
    const route *way = event->route;
    event->body = NULL;
    if (way->handling->descriptor && unpack(work, event)) {
        lose_unreadable(work, 1);
    } else {
        run_handler(self, event);
        settle(work, 1);
        if (way->logged)
            log_write(&self->base.client->log, NCS_LOG_INFO,
                      "consumer \"%s\" handled %s number %" PRIu64 " from \"%s\" on channel \"%s\"",
                      self->base.name, ncs_type_name(way->type), event->record.count,
                      event->origin->name, event->channel);
    }
    if (way->handling->descriptor) arena_reset(&work->arena);
    if (event->record.envelope_size) envelope_free(event->envelope);
    event->envelope->name = NULL;
}

static void run_stretch(stretch *work) {
    ncs_consumer *self = work->consumer;
    letter *delivery = work->delivery;
    origin *from = work->origin;
    const uint8_t *end = delivery->batch->data + delivery->batch->size;
    envelope extras = {0};
    ncs_event event = {.channel = self->base.channel,
                       .origin = from,
                       .redelivered = delivery->header.flags & DELIVERY_REDELIVERED,
                       .envelope = &extras};
    while (delivery->left &&
           atomic_load_explicit(&self->version, memory_order_relaxed) == work->version) {
        delivery->next = batch_read_record(delivery->next, end, &event.record);
        uint32_t offer = event.record.offer;
        if (!delivery->next || !from || offer >= from->route_count || !from->routes[offer].type) {
            error_set("a batch is malformed, or its supplier or type is unknown");
            lose_unreadable(work, delivery->left);
            return;
        }
        route *way = &from->routes[offer];
        if (way->version != work->version) update_route(work, way);
        event.route = way;
        /* No handler means that the subscription was removed after the event was sent. */
        if (seen_add(&from->handled, delivery->base + event.record.index) && way->handling)
            handle(work, &event);
        else
            settle(work, 1);
    }
}

/* Letters */

static void open_delivery(ncs_consumer *self, letter *delivery) {
    stretch work;
    work.consumer = self;
    work.delivery = delivery;
    work.origin = origins_find(&self->origins, delivery->header.source);
    work.handlers = handlers_retain(self->handlers);
    work.version = atomic_load(&self->version);
    work.settled = atomic_load(&self->settled);
    arena_init(&work.arena);
    self->dispatching = true;
    pthread_mutex_unlock(lock_of(self));
    if (work.origin) seen_forget(&work.origin->handled, delivery->header.floor);
    run_stretch(&work);
    handlers_release(work.handlers);
    pthread_mutex_lock(lock_of(self));
    self->dispatching = false;
    if ((delivery->header.flags & DELIVERY_ACK_SOON) || self->drains) receiving_acknowledge(self);
}

static void open_notice(ncs_consumer *self, const Ncs__Response *sent) {
    if (sent->body_case == NCS__RESPONSE__BODY_FORGET) origins_forget(&self->origins, sent->forget);
    if (sent->body_case == NCS__RESPONSE__BODY_SOURCE &&
        origins_introduce(&self->origins, sent->source))
        client_log(self->base.client, NCS_LOG_ERROR, "cannot read what \"%s\" publishes: %s",
                   sent->source->name, ncs_last_error());
}

bool dispatch_next(ncs_consumer *self) {
    letter *first = LIST_FRONT(&self->inbox, letter, in_inbox);
    if (!first || (first->kind == LETTER_DELIVERY && self->suspended)) return false;
    if (first->kind == LETTER_DELIVERY)
        open_delivery(self, first);
    else if (first->kind == LETTER_NOTICE)
        open_notice(self, first->notice);
    else
        origins_reset(&self->origins);
    if (first->kind == LETTER_AFTER_GAP) tell_gap(self);
    if (first->left) return true;
    receiving_free_letter(first);
    self->letters_done++;
    if (self->drains) client_broadcast(self->base.client);
    return true;
}
