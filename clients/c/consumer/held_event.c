/* Tickets, and receiving events one by one. */
#include "clients/c/consumer/held_event.h"

#include <stdlib.h>

#include "clients/c/consumer/timing.h"

ncs_status ticket_new(const ncs_event *event, const letter *delivery, ticket **made) {
    size_t domain_size = strlen(event->route->domain) + 1,
           name_size = strlen(event->origin->name) + 1;
    ticket *self = calloc(1, sizeof *self + domain_size + name_size);
    if (!self) return fail_memory();
    self->event = *event;
    ncs_status status = event_unpack(&self->event, NULL);
    if (status) {
        free(self);
        return status;
    }
    self->route = *event->route;
    self->route.domain = memcpy(self->text, event->route->domain, domain_size);
    self->route.type = ncs_type_retain(event->route->type);
    handling_retain(self->route.handling);
    self->origin.name = memcpy(self->text + domain_size, event->origin->name, name_size);
    self->event.route = &self->route;
    self->event.origin = &self->origin;
    self->batch = blob_retain(delivery->batch);
    self->urgent = delivery->header.flags & DELIVERY_ACK_SOON;
    self->limit = watch_limit_from_now(&self->route);
    *made = self;
    return NCS_OK;
}

void ticket_issue(ncs_consumer *owner, ticket *self, uint64_t number) {
    self->consumer = owner;
    self->number = number;
    memcpy(self->dropped, owner->dropped, sizeof self->dropped);
    list_append(&owner->tickets, &self->in_consumer);
    owner->base.references++;
    owner->base.client->sync.references++;
    receiving_start_ticking(owner);
}

void ticket_settle(ticket *self) {
    ncs_consumer *owner = self->consumer;
    if (!list_is_linked(&self->in_consumer)) return;
    list_remove(&self->in_consumer);
    owner->tickets_handled++;
    ticket *oldest = LIST_FRONT(&owner->tickets, ticket, in_consumer);
    if (oldest && oldest->number < self->number)
        oldest->urgent |= self->urgent;
    else if (self->urgent || owner->drains)
        receiving_acknowledge(owner);
    if (owner->stopping) client_broadcast(owner->base.client);
}

void ticket_finish(ticket *self) {
    ncs_consumer *owner = self->consumer;
    if (self->route.logged) event_log_handled(&self->event, &owner->base);
    client_lock(owner->base.client);
    watch_look_at(self, "took");
    ticket_settle(self);
    attachment_leave(&owner->base);
    if (self->event.body)
        protobuf_c_message_free_unpacked((ProtobufCMessage *)self->event.body, NULL);
    envelope_free(&self->event.envelope);
    handling_release((handling *)self->route.handling);
    ncs_type_release(&self->route.type);
    blob_release(self->batch);
    free(self);
}

static ncs_status receive(ncs_consumer *self, int timeout_ms, const ncs_event **event) {
    if (!self->options.polled)
        return fail(NCS_INVALID, "only a consumer opened with `polled` can receive");
    call_deadline deadline = client_deadline(self->base.client, timeout_ms);
    for (;;) {
        turn mine = {.mode = TURN_TAKE};
        letters_take_turn(self, &mine);
        if (mine.ticket) {
            *event = &mine.ticket->event;
            return NCS_OK;
        }
        ncs_status status = receiving_await(self, &deadline);
        if (status) return status;
    }
}

ncs_status ncs_receive(ncs_consumer *consumer, int timeout_ms, const ncs_event **event) {
    REQUIRE(event);
    *event = NULL;
    REQUIRE(consumer);
    attachment_enter(&consumer->base);
    ncs_status status = receive(consumer, timeout_ms, event);
    attachment_leave(&consumer->base);
    return status;
}

void ncs_event_release(const ncs_event **event) {
    if (!event || !*event) return;
    ticket *held = OWNER_OF(*event, ticket, event);
    *event = NULL;
    ticket_finish(held);
}
