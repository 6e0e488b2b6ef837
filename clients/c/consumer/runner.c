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
    bool
        ended; /* before the inbox did: for those others, or at an event that is not for this run */

    bool next_is_held; /* that event is for held_calls.h */
    arena *bodies;

} handler_run;

/* Calling handlers, without the lock */

/* With the lock. */
static void settle_as_said(dispatch *from, const ncs_event *events, size_t count) {
    for (size_t i = 0; i < count; i++) {
        event_key key = event_key_of(&events[i]);
        if (events[i].verdict.outcome || events[i].begin_by)
            dispatch_fail(from, &key, &events[i].verdict);
        else
            dispatch_settle(from, 1);
    }
}

/* It is inlined so that the compiler can drop the loops where `count` is 1. */
__attribute__((always_inline)) static inline void call_handler(handler_run *run, ncs_event *events,
                                                               size_t count) {
    dispatch *from = run->from;
    const route *way = events->route;
    const subscription *chosen = way->subscription;
    run->runner->calling = events;
    run->runner->calling_count = count;
    int64_t limit = timing_begin(from->timing, way);
    bool may_begin = event_may_begin(events);
    if (may_begin && chosen->handler)
        chosen->handler(events, chosen->user);
    else if (may_begin)
        chosen->batch_handler(run->runner->batch->pointers, count, chosen->user);
    timing_end(from->timing, way, limit);
    run->runner->calling = NULL;

    bool failed = events->begin_by; /* a request takes the same way, to be answered */
    for (size_t i = 0; i < count; i++) failed |= events[i].verdict.outcome != NCS_OUTCOME_HANDLED;
    if (failed) {
        client_lock(from->base->client);
        settle_as_said(from, events, count);
        client_unlock(from->base->client);
    } else {
        dispatch_settle(from, count);
    }
    run->handled += count;
    run->ended = run->others && atomic_load_explicit(run->others, memory_order_relaxed);
    for (size_t i = 0; i < count; i++) {
        if (way->logged && !events[i].verdict.outcome) event_log_handled(&events[i], from->base);
        if (failed) event_clear_verdict(&events[i]);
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
static void drop_unreadable(handler_run *run, const ncs_event *event) {
    failure cause = failure_keep(NCS_INVALID);
    dispatch *from = run->from;
    bool had_batch = run->gathered;
    call_batch_handler(run);
    arena_reset(run->bodies);
    /* That handler may have closed the consumer, or asked for a retry that this event must wait
     * for. */
    if (had_batch) return;
    event_key key = event_key_of(event);
    dispatch_take(from);
    client_lock(from->base->client);
    dispatch_fail(from, &key, &(verdict){NCS_OUTCOME_UNREADABLE, .reason = cause.text});
    client_unlock(from->base->client);
}

static void handle(handler_run *run, ncs_event *event) {
    const subscription *chosen = event->route->subscription;
    ncs_status status = chosen->descriptor ? event_unpack(event, &run->bodies->allocator) : NCS_OK;
    if (!status && !chosen->handler) status = grow_batch(run->runner, run->gathered);
    if (status) {
        drop_unreadable(run, event);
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
    bool is_explicit = run->from->options->explicit_ack;
    while (!run->ended) {
        ncs_event *event = dispatch_peek(run->from);
        const subscription *chosen = event ? event->route->subscription : NULL;
        if (run->gathered && chosen != run->runner->batch->events->route->subscription)
            call_batch_handler(run);
        else if (!chosen)
            return;
        else if ((chosen->max_wait || is_explicit) && held_calls_take(&run->runner->held, chosen))
            run->ended = run->next_is_held = true;
        else if (chosen->handler || chosen->batch_handler)
            handle(run, event);
        else
            run->ended = true;
    }
}

static void run_turns(handler_run *run) {
    while (!run->ended && dispatch_begin(run->from)) {
        client_unlock(run->from->base->client);
        handle_turn(run);
        client_lock(run->from->base->client);
        dispatch_end(run->from);
    }
}

/* Returns whether the run goes on with turns. */
static bool run_held(handler_run *run) {
    bool other_next = false;
    run->ended = run->next_is_held = false;
    for (size_t count; !run->ended && (count = held_calls_run(&run->runner->held, &other_next));) {
        run->handled += count;
        run->ended = run->others && atomic_load_explicit(run->others, memory_order_relaxed);
    }
    return other_next;
}

static bool run_own(runner *self, const atomic_size_t *others, size_t *handled) {
    arena bodies;
    arena_init(&bodies);
    handler_run run = {.runner = self, .from = self->from, .others = others, .bodies = &bodies};
    for (bool turns = !held_calls_gathered(&self->held) || run_held(&run); turns;) {
        run_turns(&run);
        turns = run.next_is_held && run_held(&run);
    }
    if (handled) *handled = run.handled;
    return run.ended;
}

static const atomic_size_t always = 1;

/* With the lock: handles events until there are none for now, or the run ends early. Returns
 * whether it did. `handled` may be NULL. A parent's children take turns after each handler call. */
static bool run_handlers(runner *self, const atomic_size_t *others, size_t *handled) {
    if (!self->from->is_parent) return run_own(self, others, handled);
    size_t count = 0;
    bool ended = false;
    for (dispatch *child; !ended && (child = dispatch_next_child(self->from));) {
        bool more = run_own(child->runner, others ? &always : &self->from->due_count, &count);
        if (more) dispatch_queue_child(child, false);
        attachment_release(child->base);
        ended = others && (more || count) && atomic_load(others);
    }
    if (handled) *handled = count;
    return ended;
}

/* For a poller */

size_t runner_call_once(runner *self, bool *no_handler) {
    size_t handled = 0;
    *no_handler = run_handlers(self, &always, &handled) && !handled;
    return handled;
}

static bool has_own_event(runner *self) {
    return dispatch_has_event(self->from) || held_calls_are_due(&self->held);
}

bool runner_has_event(runner *self) {
    if (!self->from->is_parent) return has_own_event(self);
    bool found = false;
    for (dispatch *child; !found && (child = dispatch_next_child(self->from));) {
        found = has_own_event(child->runner);
        if (found) dispatch_queue_child(child, true);
        attachment_release(child->base);
    }
    return found;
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
    runner *self = OWNER_OF(member, runner, member);
    dispatch *from = self->from;
    client_lock(from->base->client);
    const ncs_event *event =
        held_event_take(from, &(held_choice){.timed = !from->options->explicit_ack});
    if (event) {
        pool_member_wake(member);
        held_calls_run_one(&self->held, event);
    }
    client_unlock(from->base->client);
    return event != NULL;
}

static void leave_pool(pool_member *member) {
    attachment *base = OWNER_OF(member, runner, member)->from->base;
    client_lock(base->client);
    attachment_leave(base);
}

/* Starting and stopping */

void runner_init(runner *self, dispatch *from) {
    self->from = from;
    from->runner = self;
    held_calls_init(&self->held, from);
}

ncs_status runner_start(runner *self) {
    attachment *base = self->from->base;
    const ncs_consumer_options *options = self->from->options;
    if (options->polled || self->from->parent) return NCS_OK;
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
    buffer_free(&self->held.gathered);
}

void runner_wake(runner *self) {
    dispatch *from = self->from;
    if (from->parent) {
        dispatch_queue_child(from, false);
        self = from->parent->runner;
        from = self->from;
    }
    pthread_cond_broadcast(&from->woken);
    attachment_stop_reading(from->base);
    if (self->member.pool && !from->stopping) pool_member_wake(&self->member);
    attachment_wake_poller(from->base);
}

bool runner_is_current(const runner *self) {
    return held_calls_are_running(&self->held, true) || dispatch_is_own_turn(self->from);
}

void runner_settle_own(runner *self) {
    held_calls_settle_own(&self->held);
    if (dispatch_is_own_turn(self->from) && self->calling)
        settle_as_said(self->from, self->calling, self->calling_count);
}

static bool runs_elsewhere(const runner *self) {
    const dispatch *from = self->from;
    return held_calls_are_running(&self->held, false) ||
           (from->in_turn && !dispatch_is_own_turn(from));
}

ncs_status runner_finish(runner *self, const call_deadline *deadline) {
    attachment *base = self->from->base;
    ncs_status status = client_thread_join(base->client, &self->thread, deadline);
    while (!status && runs_elsewhere(self)) status = client_wait(base->client, deadline);
    if (!self->member.pool) return status;
    if (pool_member_close(&self->member)) attachment_unretain(base);
    pool_member_disown(&self->member);
    return status;
}
