/* Gathering held events into batches, and calling their handlers. */
#include "clients/c/consumer/held_calls.h"

typedef struct held_call {
    list in_calls;
    pthread_t thread;
    const ncs_event *const *events;
    size_t count;
} held_call;

void held_calls_init(held_calls *self, dispatch *from) {
    *self = (held_calls){.from = from};
    list_init(&self->calls);
}

static bool is_explicit(const held_calls *self) {
    return self->from->options->explicit_ack;
}

/* Calling */

/* The program may release the events during the call, so nothing of them is used after it. */
static void call_handler(held_calls *self, const ncs_event *const *events, size_t count,
                         timing *times) {
    ncs_client *client = self->from->base->client;
    held_call running = {.thread = pthread_self(), .events = events, .count = count};
    route way = *events[0]->route;
    const subscription *chosen = way.subscription;
    way.type = ncs_type_retain(way.type);
    subscription_retain(chosen);
    if (is_explicit(self)) held_events_leave_subscription(events, count);
    list_append(&self->calls, &running.in_calls);
    client_unlock(client);

    int64_t limit = times ? timing_begin(times, &way) : NEVER;
    bool may_begin = event_may_begin(*events);
    if (may_begin && chosen->handler)
        chosen->handler(*events, chosen->user);
    else if (may_begin)
        chosen->batch_handler(events, count, chosen->user);
    if (times) timing_end(times, &way, limit);
    if (!is_explicit(self) || !may_begin) held_events_release(events, count);

    client_lock(client);
    list_remove(&running.in_calls);
    if (self->from->stopping) client_broadcast(client);
    client_unlock(client);
    subscription_release((subscription *)chosen);
    ncs_type_release(&way.type);
    client_lock(client);
}

void held_calls_run_one(held_calls *self, const ncs_event *event) {
    call_handler(self, &event, 1, NULL);
}

/* Gathering */

static bool has_handler(const subscription *next, const subscription *wanted) {
    (void)wanted;
    return next->handler || next->batch_handler;
}

static bool waits(const subscription *next, const subscription *wanted) {
    (void)wanted;
    return next->batch_handler && next->max_wait;
}

static bool is_same(const subscription *next, const subscription *wanted) {
    return next == wanted;
}

bool held_calls_take(const held_calls *self, const subscription *chosen) {
    return is_explicit(self) ? has_handler(chosen, NULL) : waits(chosen, NULL);
}

static const ncs_event *const *gathered_events(const held_calls *self) {
    return (const ncs_event *const *)(const void *)self->gathered.data;
}

static bool may_call(const held_calls *self) {
    return held_calls_gathered(self) && !self->from->stopping && !self->from->selection->suspended;
}

bool held_calls_are_due(const held_calls *self) {
    return may_call(self) && clock_steady() >= self->due;
}

/* Returns whether no more events can join those gathered. */
static bool gather(held_calls *self, bool *other_next) {
    for (;;) {
        size_t count = held_calls_gathered(self);
        const route *first = count ? gathered_events(self)[0]->route : NULL;
        if (first && (first->subscription->handler || count >= first->max_batch)) return true;
        /* The room is made first, as an event cannot be put back once it is held. */
        self->gathered.failed = false;
        if (!buffer_extend(&self->gathered, sizeof(void *))) return true;
        self->gathered.size -= sizeof(void *);

        held_choice choice = {.takes = first               ? is_same
                                       : is_explicit(self) ? has_handler
                                                           : waits,
                              .wanted = first ? first->subscription : NULL};
        const ncs_event *event = held_event_take(self->from, &choice);
        *other_next = choice.refused && !first;
        if (!event) return choice.refused;
        if (!first) self->due = clock_steady() + event->route->subscription->max_wait;
        buffer_append(&self->gathered, (const void *)&event, sizeof(void *));
    }
}

size_t held_calls_run(held_calls *self, bool *other_next) {
    *other_next = false;
    bool is_complete = gather(self, other_next);
    if (is_complete ? !may_call(self) : !held_calls_are_due(self)) return 0;
    size_t count = held_calls_gathered(self);
    buffer batch = self->gathered;
    self->gathered = (buffer){0};
    call_handler(self, (const ncs_event *const *)(const void *)batch.data, count,
                 self->from->timing);
    buffer_free(&batch);
    return count;
}

/* Closing */

bool held_calls_are_running(const held_calls *self, bool on_this_thread) {
    LIST_EACH (each, &self->calls, held_call, in_calls)
        if (pthread_equal(each->thread, pthread_self()) ? on_this_thread : !on_this_thread)
            return true;
    return false;
}

void held_calls_settle_own(const held_calls *self) {
    LIST_EACH (each, &self->calls, held_call, in_calls)
        if (!is_explicit(self) && pthread_equal(each->thread, pthread_self()))
            held_events_settle(each->events, each->count);
}

void held_calls_free_gathered(held_calls *self) {
    size_t count = held_calls_gathered(self);
    buffer batch = self->gathered;
    self->gathered = (buffer){0};
    client_unlock(self->from->base->client);
    if (count) held_events_abandon((const ncs_event *const *)(const void *)batch.data, count);
    buffer_free(&batch);
    client_lock(self->from->base->client);
}
