/* Events that the program acknowledges later and in any order, as from ncs_receive or a pool. */
#include "clients/c/consumer/held_event.h"

#include <stdlib.h>

typedef struct held_event {
    ncs_event event;
    ack_hold hold;
    dispatch *from;
    bool in_handler;
    pthread_t thread; /* that took it */
    int64_t limit;    /* the time past which it is slow */

    /* What `event` points to. */
    blob *batch;
    route route;
    event_source source;
    char text[];
} held_event;

/* NULL on failure, with the cause in the last error. */
static held_event *copy(const ncs_event *event, blob *batch) {
    size_t domain_size = strlen(event->route->domain) + 1,
           name_size = strlen(event->source->name) + 1;
    held_event *self = calloc(1, sizeof *self + domain_size + name_size);
    if (self) self->event = *event;
    if (self ? event_unpack(&self->event, NULL) : fail_memory()) {
        free(self);
        return NULL;
    }
    self->route = *event->route;
    self->route.domain = memcpy(self->text, event->route->domain, domain_size);
    self->route.type = ncs_type_retain(event->route->type);
    subscription_retain(self->route.subscription);
    self->source.name = memcpy(self->text + domain_size, event->source->name, name_size);
    self->event.route = &self->route;
    self->event.source = &self->source;
    self->batch = blob_retain(batch);
    self->limit = timing_limit_from_now(&self->route);
    return self;
}

static held_event *take_readable(dispatch *from) {
    for (const ncs_event *event; (event = dispatch_peek(from));) {
        dispatch_take(from);
        held_event *self = copy(event, from->turn.delivery->batch);
        if (self) return self;
        dispatch_settle(from, 1, EVENT_UNREADABLE, ncs_last_error());
    }
    return NULL;
}

const ncs_event *held_event_take(dispatch *from, bool for_handler) {
    attachment *base = from->base;
    held_event *self = NULL;
    while (!self && dispatch_begin(from)) {
        client_unlock(base->client);
        self = take_readable(from);
        client_lock(base->client);
        if (self) dispatch_defer(from, &self->hold);
        dispatch_end(from);
    }
    if (!self) return NULL;
    self->from = from;
    self->in_handler = for_handler;
    self->thread = pthread_self();
    attachment_retain(base);
    attachment_wake_poller(base);
    return &self->event;
}

void held_event_release(const ncs_event *event) {
    held_event *self = OWNER_OF(event, held_event, event);
    dispatch *from = self->from;
    if (self->route.logged) event_log_handled(event, from->base);
    client_lock(from->base->client);
    timing_check_held(from->timing, &self->route, &self->limit, true);
    dispatch_settle_deferred(from, &self->hold);
    attachment_leave(from->base);
    if (event->body) protobuf_c_message_free_unpacked((ProtobufCMessage *)event->body, NULL);
    envelope_free(&self->event.envelope);
    subscription_release((subscription *)self->route.subscription);
    ncs_type_release(&self->route.type);
    blob_release(self->batch);
    free(self);
}

void held_events_check_time(dispatch *from) {
    LIST_EACH (each, &from->acks->holds, held_event, hold.in_acks)
        timing_check_held(from->timing, &each->route, &each->limit, false);
}

static bool runs_here(const held_event *self) {
    return self->in_handler && pthread_equal(self->thread, pthread_self());
}

bool held_events_in_handler(const dispatch *from, bool on_this_thread) {
    LIST_EACH (each, &from->acks->holds, held_event, hold.in_acks)
        if (on_this_thread ? runs_here(each) : each->in_handler) return true;
    return false;
}

void held_events_settle_own(dispatch *from) {
    LIST_EACH (each, &from->acks->holds, held_event, hold.in_acks)
        if (runs_here(each)) dispatch_settle_deferred(from, &each->hold);
}
