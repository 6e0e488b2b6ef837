/* Events that the program acknowledges later and in any order, as from ncs_receive or a pool. */
#include "clients/c/consumer/held_event.h"

#include <stdlib.h>

typedef struct held_event {
    ncs_event event;
    ack_hold hold;
    dispatch *from;
    list in_timed;
    int64_t limit; /* the time past which it is slow */

    /* What `event` points to. It also holds a reference to its batch. */
    route route;
    event_source source;
    char text[];
} held_event;

/* NULL on failure, with the cause in the last error. */
static held_event *copy(const ncs_event *event) {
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
    self->source.identity_text = event->source->identity_text;
    self->event.route = &self->route;
    self->event.delivery = NULL;
    self->event.source = &self->source;
    blob_retain(event->batch);
    self->limit = timing_limit_from_now(&self->route);
    return self;
}

static held_event *held_of(const ncs_event *event) {
    return OWNER_OF(event, held_event, event);
}

/* It returns with the lock. */
static held_event *take_readable(dispatch *from, held_choice *choice) {
    ncs_client *client = from->base->client;
    for (const ncs_event *event; (event = dispatch_peek(from));) {
        choice->refused =
            choice->takes && !choice->takes(event->route->subscription, choice->wanted);
        if (choice->refused) break;
        event_key key = event_key_of(event);
        dispatch_take(from);
        held_event *self = copy(event);
        client_lock(client);
        if (self) {
            dispatch_defer(from, &self->hold, &key);
            return self;
        }
        dispatch_fail(from, &key, &(verdict){NCS_OUTCOME_UNREADABLE, .reason = ncs_last_error()});
        client_unlock(client);
    }
    client_lock(client);
    return NULL;
}

static const ncs_event *take_own(dispatch *from, held_choice *choice) {
    attachment *base = from->base;
    held_event *self = NULL;
    choice->refused = false;
    while (!self && !choice->refused && dispatch_begin(from)) {
        client_unlock(base->client);
        self = take_readable(from, choice);
        dispatch_end(from);
    }
    if (!self) return NULL;
    self->from = from;
    if (choice->timed) list_append(&from->timed, &self->in_timed);
    attachment_retain(base);
    attachment_wake_poller(base);
    return &self->event;
}

const ncs_event *held_event_take(dispatch *from, held_choice *choice) {
    if (!from->is_parent) return take_own(from, choice);
    const ncs_event *event = NULL;
    for (dispatch *child; !event && (child = dispatch_next_child(from));) {
        event = take_own(child, choice);
        if (event) dispatch_queue_child(child, false);
        attachment_release(child->base);
    }
    if (event) attachment_wake_poller(from->base);
    return event;
}

void held_events_leave_subscription(const ncs_event *const *events, size_t count) {
    for (size_t i = 0; i < count; i++) {
        route *way = &held_of(events[i])->route;
        subscription_release((subscription *)way->subscription);
        way->subscription = NULL;
    }
}

void held_events_settle(const ncs_event *const *events, size_t count) {
    dispatch *from = held_of(*events)->from;
    bool acknowledge = false;
    for (size_t i = 0; i < count; i++) {
        held_event *self = held_of(events[i]);
        if (list_is_linked(&self->in_timed))
            timing_check_held(from->timing, &self->route, &self->limit, true);
        list_remove(&self->in_timed);
        acknowledge |= dispatch_settle_deferred(from, &self->hold, &self->event.verdict);
    }
    dispatch_end_deferred(from, acknowledge);
}

static void free_event(held_event *self) {
    ncs_event *event = &self->event;
    if (event->body) protobuf_c_message_free_unpacked((ProtobufCMessage *)event->body, NULL);
    envelope_free(&event->envelope);
    event_clear_verdict(event);
    subscription_release((subscription *)self->route.subscription);
    ncs_type_release(&self->route.type);
    blob_release(event->batch);
    free(self);
}

/* Gives up the lock. */
static void let_go(const ncs_event *const *events, size_t count) {
    attachment *base = held_of(*events)->from->base;
    for (size_t i = 1; i < count; i++) attachment_unretain(base);
    attachment_leave(base);
    for (size_t i = 0; i < count; i++) free_event(held_of(events[i]));
}

void held_events_release(const ncs_event *const *events, size_t count) {
    attachment *base = held_of(*events)->from->base;
    for (size_t i = 0; i < count; i++)
        if (events[i]->route->logged && !events[i]->verdict.outcome)
            event_log_handled(events[i], base);
    client_lock(base->client);
    held_events_settle(events, count);
    let_go(events, count);
}

void held_events_abandon(const ncs_event *const *events, size_t count) {
    client_lock(held_of(*events)->from->base->client);
    for (size_t i = 0; i < count; i++) list_remove(&held_of(events[i])->hold.in_acks);
    let_go(events, count);
}

void held_events_check_time(dispatch *from) {
    LIST_EACH (each, &from->timed, held_event, in_timed)
        timing_check_held(from->timing, &each->route, &each->limit, false);
}
