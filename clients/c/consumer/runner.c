/* Calling a consumer's handlers, and the threads that do so. */
#include "clients/c/consumer/runner.h"

#include <stdlib.h>

#include "clients/c/consumer/arena.h"
#include "clients/c/consumer/held_event.h"

typedef struct event_array {
    size_t capacity;
    const ncs_event **pointers; /* one to each event, as a batch handler takes them */
    ncs_event events[];
} event_array;

/* One thread's run of handler calls. */
typedef struct handler_run {
    runner *runner;
    dispatch *from;
    const atomic_size_t *others; /* if set and above 0, the run ends after a handler call */
    size_t handled;
    size_t gathered; /* events that are taken, and wait in runner->batch */
    bool ended;      /* before the inbox did: for those others, or at an event with no handler */
    arena *bodies;
    failure *unreadable; /* where ncs_event_set_unreadable puts its reason */
} handler_run;

/* Calling handlers, without the lock */

/* It is inlined so that the compiler can drop the loops where `count` is 1. */
__attribute__((always_inline)) static inline void call_handler(handler_run *run, ncs_event *events,
                                                               size_t count) {
    dispatch *from = run->from;
    const route *way = events->route;
    const subscription *chosen = way->subscription;
    failure *unreadable = run->unreadable;
    unreadable->status = NCS_OK;
    events->unreadable = chosen->handler ? unreadable : NULL;
    int64_t limit = timing_begin(from->timing, way);
    if (chosen->handler)
        chosen->handler(events, chosen->user);
    else
        chosen->batch_handler(run->runner->batch->pointers, count, chosen->user);
    timing_end(from->timing, way, limit);
    events->unreadable = NULL;
    if (unreadable->status) {
        dispatch_settle(from, count, EVENT_UNREADABLE, unreadable->text);
    } else {
        dispatch_settle(from, count, EVENT_HANDLED, NULL);
        run->handled += count;
        run->ended = run->others && atomic_load_explicit(run->others, memory_order_relaxed);
    }
    for (size_t i = 0; i < count; i++) {
        if (way->logged && !unreadable->status) event_log_handled(&events[i], from->base);
        if (events[i].envelope.name) envelope_free(&events[i].envelope);
    }
    if (chosen->descriptor) arena_reset(run->bodies);
}

static void call_batch_handler(handler_run *run) {
    if (run->gathered) call_handler(run, run->runner->batch->events, run->gathered);
    run->gathered = 0;
}

/* Makes room for one more event in the batch. */
static ncs_status grow_batch(runner *self, size_t used) {
    if (self->batch && used < self->batch->capacity) return NCS_OK;
    size_t capacity = self->batch ? 2 * self->batch->capacity : 16;
    event_array *grown =
        realloc(self->batch, sizeof *grown + capacity * (sizeof(ncs_event) + sizeof(void *)));
    if (!grown) return fail_memory();
    grown->capacity = capacity;
    grown->pointers = (const ncs_event **)(grown->events + capacity);
    for (size_t i = 0; i < capacity; i++) grown->pointers[i] = &grown->events[i];
    self->batch = grown;
    return NCS_OK;
}

/* The cause is in the last error. The events before it are handled first. */
static void drop_unreadable(handler_run *run) {
    failure cause = failure_keep(NCS_INVALID);
    call_batch_handler(run);
    dispatch_take(run->from);
    dispatch_settle(run->from, 1, EVENT_UNREADABLE, cause.text);
    arena_reset(run->bodies);
}

static void handle(handler_run *run, ncs_event *event) {
    const subscription *chosen = event->route->subscription;
    ncs_status status = chosen->descriptor ? event_unpack(event, &run->bodies->allocator) : NCS_OK;
    if (!status && !chosen->handler) status = grow_batch(run->runner, run->gathered);
    if (status) {
        drop_unreadable(run);
        return;
    }
    dispatch_take(run->from);
    if (chosen->handler) {
        call_handler(run, event, 1);
        return;
    }
    run->runner->batch->events[run->gathered++] = *event;
    if (run->gathered >= event->route->max_batch) call_batch_handler(run);
}

static void handle_turn(handler_run *run) {
    while (!run->ended) {
        ncs_event *event = dispatch_peek(run->from);
        const subscription *chosen = event ? event->route->subscription : NULL;
        if (run->gathered && chosen != run->runner->batch->events->route->subscription)
            call_batch_handler(run);
        else if (!event)
            return;
        else if (chosen->handler || chosen->batch_handler)
            handle(run, event);
        else
            run->ended = true;
    }
}

/* With the lock: handles events until there are none for now, or the run ends early. Returns
 * whether it did. `handled` may be NULL. */
static bool run_handlers(runner *self, const atomic_size_t *others, size_t *handled) {
    arena bodies;
    arena_init(&bodies);
    failure unreadable;
    handler_run run = {.runner = self,
                       .from = self->from,
                       .others = others,
                       .bodies = &bodies,
                       .unreadable = &unreadable};
    while (!run.ended && dispatch_begin(self->from)) {
        client_unlock(self->from->base->client);
        handle_turn(&run);
        client_lock(self->from->base->client);
        dispatch_end(self->from);
    }
    if (handled) *handled = run.handled;
    return run.ended;
}

/* For a poller */

size_t runner_call_once(runner *self, bool *no_handler) {
    static const atomic_size_t always = 1;
    size_t handled = 0;
    *no_handler = run_handlers(self, &always, &handled) && !handled;
    return handled;
}

/* On a thread of its own */

static void *run_alone(void *argument) {
    runner *self = argument;
    dispatch *from = self->from;
    ncs_client *client = from->base->client;
    client_lock(client);
    while (!from->stopping) {
        run_handlers(self, NULL, NULL);
        if (!from->stopping && !attachment_read_directly(from->base))
            pthread_cond_wait(&from->woken, &client->sync.lock);
    }
    self->thread.ended = true;
    attachment_release(from->base);
    client_thread_end(client);
    return NULL;
}

/* In a pool */

static bool work_in_order(pool_member *member) {
    runner *self = OWNER_OF(member, runner, member);
    client_lock(self->from->base->client);
    bool more = run_handlers(self, pool_waiting_count(member->pool), NULL);
    client_unlock(self->from->base->client);
    return more;
}

/* With a cap above 1, a thread holds one event and lets another thread come for the next. */
static bool work_on_one(pool_member *member) {
    dispatch *from = OWNER_OF(member, runner, member)->from;
    client_lock(from->base->client);
    const ncs_event *event = held_event_take(from, true);
    if (event) pool_member_wake(member);
    client_unlock(from->base->client);
    if (!event) return false;
    const subscription *chosen = event->route->subscription;
    if (chosen->handler)
        chosen->handler(event, chosen->user);
    else
        chosen->batch_handler(&event, 1, chosen->user);
    held_event_release(event);
    return true;
}

static void leave_pool(pool_member *member) {
    attachment *base = OWNER_OF(member, runner, member)->from->base;
    client_lock(base->client);
    attachment_leave(base);
}

/* Starting and stopping */

ncs_status runner_start(runner *self) {
    attachment *base = self->from->base;
    const ncs_consumer_options *options = self->from->options;
    if (options->polled) return NCS_OK;
    if (options->pool) {
        self->member = (pool_member){.work = options->pool_cap > 1 ? work_on_one : work_in_order,
                                     .release = leave_pool};
        pool_member_open(&self->member, options->pool, options->pool_cap);
        pool_member_wake(&self->member);
        attachment_retain(base);
        return NCS_OK;
    }
    ncs_status status = client_thread_start(base->client, &self->thread, run_alone, self);
    if (!status) base->references++;
    return status;
}

void runner_free(runner *self) {
    free(self->batch);
}

void runner_wake(runner *self) {
    dispatch *from = self->from;
    pthread_cond_broadcast(&from->woken);
    attachment_stop_reading(from->base);
    if (self->member.pool && !from->stopping) pool_member_wake(&self->member);
    attachment_wake_poller(from->base);
}

bool runner_is_current(const runner *self) {
    return held_events_in_handler(self->from, true) || dispatch_is_own_turn(self->from);
}

static bool runs_elsewhere(const dispatch *from) {
    return held_events_in_handler(from, false) || (from->in_turn && !dispatch_is_own_turn(from));
}

ncs_status runner_finish(runner *self, const call_deadline *deadline) {
    attachment *base = self->from->base;
    ncs_status status = client_thread_join(base->client, &self->thread, deadline);
    while (!status && runs_elsewhere(self->from)) status = client_wait(base->client, deadline);
    if (!self->member.pool) return status;
    if (pool_member_close(&self->member)) attachment_unretain(base);
    pool_member_disown(&self->member);
    return status;
}
