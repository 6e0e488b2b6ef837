/* A group's life, and what it does each time that it is woken. */
#include "ncservice/engine/roles/group/group_role.h"

#include <string.h>

#include "ncservice/engine/channel/reading.h"
#include "ncservice/engine/roles/consumer/departure.h"
#include "ncservice/engine/roles/group/jobs.h"
#include "ncservice/engine/roles/group/run_control.h"
#include "ncservice/engine/roles/supplier.h"

enum { DEFAULT_MAX_DELIVERIES = 5, READ_BYTES = 256 * 1024 };

static void configure(group *self) {
    const settings *values = channel_settings(group_channel(self));
    const group_settings *own = NULL;
    for (size_t i = 0; i < values->group_count; i++)
        if (strcmp(values->groups[i].name, group_name(self)) == 0) own = &values->groups[i];
    self->configured = own;
    self->lax = own && own->lax;
    retries_set_limit(&self->consumer.retries,
                      own ? (uint32_t)own->max_deliveries : DEFAULT_MAX_DELIVERIES);
    group_review_lapse(self);
    variants_review(self);
    queue_wake(group_queue(self));
}

static ncs_status create(member *any) {
    group *self = group_of(consumer_of(any));
    consumer_init(&self->consumer, CONSUMER_GROUP);
    group_subscriber(self)->doubts.inherited = true;
    self->meter.since = any->channel->service->now.steady;
    list_init(&self->workers);
    list_init(&self->ready);
    set_aside_init(&self->set_aside, group_queue(self));
    list_append(&any->channel->groups, &self->in_channel);
    configure(self);
    return NCS_OK;
}

static uint64_t destroy(member *any, outcome reason) {
    group *self = group_of(consumer_of(any));
    uint64_t discarded = departure_record(&self->consumer, reason);
    for (worker *each; (each = LIST_FRONT(&self->workers, worker, in_group));)
        worker_leave(each, true);
    set_aside_recall_all(&self->set_aside);
    variants_free(self);
    /* The last worker's leaving has set it anew. */
    timer_cancel(&any->channel->service->timers, &any->lapse);
    list_remove(&self->in_channel);
    consumer_free(&self->consumer);
    return discarded;
}

ncs_status group_open(channel *home, const char *name, group **opened) {
    *opened = group_find(home, name);
    if (*opened) return NCS_OK;
    member_facts facts = {.name = name, .host = "", .durable = name};
    /* No client has this identity, so it need only differ from the other groups'. */
    put64(facts.identity.bytes, home->last_member);
    put64(facts.identity.bytes + 8, UINT64_MAX);
    member *added = NULL;
    ncs_status status = member_new(&group_role, home, &facts, &added);
    if (status) return status;
    *opened = group_of(consumer_of(added));
    departure_pass_to_group(consumer_of(added));
    subscriber_mark_changed(subscriber_of(added));
    return NCS_OK;
}

/* Until a worker says what it wants, the group wants everything. */
static ncs_status open_configured(channel *home, const char *name) {
    group *self = NULL;
    ncs_status status = group_open(home, name, &self);
    if (status || group_subscriber(self)->ready) return status;
    self->consumer.resumption.has_attached = true;
    return variant_add_everything(self, false);
}

void groups_configure(channel *home) {
    const settings *values = channel_settings(home);
    for (size_t i = 0; i < values->group_count; i++)
        if (open_configured(home, values->groups[i].name))
            log_write(home->service->host.log, NCS_LOG_ERROR,
                      "cannot create group \"%s\" of channel \"%s\": %s", values->groups[i].name,
                      home->name, ncs_last_error());
    LIST_EACH (each, &home->groups, group, in_channel) configure(each);
}

void group_kick(group *self, const char *reason) {
    channel *home = group_channel(self);
    for (worker *each; (each = LIST_FRONT(&self->workers, worker, in_group));) {
        worker_leave(each, true);
        member_shut_out(&each->consumer.base.member, reason);
        member_remove(&each->consumer.base.member, DISCARD_KICKED, NULL);
    }
    member_remove(&group_subscriber(self)->member, DISCARD_KICKED, "an operator kicked it");
    groups_configure(home);
}

/* Running */

static void tell_losses(const group *self) {
    LIST_EACH (each, &self->workers, worker, in_group) {
        if (!each->consumer.preferences.listening) continue;
        notices_assign_new(&each->consumer.notices);
        return;
    }
}

static void tell_suppliers_of_slots(group *self, uint64_t room) {
    const queue *own = group_queue(self);
    bool takes_none = group_subscriber(self)->dismisses || own->ranges.plain;
    uint64_t slots = takes_none ? 0 : room - MIN(room, own->sendable);
    if (slots == self->slots) return;
    self->slots = slots;
    LIST_EACH (each, &group_channel(self)->by_kind[KIND_SUPPLIER], supplier, member.in_channel)
        if (each->group && strcmp(each->group, group_name(self)) == 0) supplier_note_progress(each);
}

static void run(member *any) {
    group *self = group_of(consumer_of(any));
    subscriber *base = group_subscriber(self);
    dead_letters_run(&self->consumer.dead_letters);
    tell_losses(self);
    variants_drop_spent(self);
    jobs_assign(self);

    uint64_t room = 0;
    LIST_EACH (each, &self->ready, worker, in_ready) room += worker_room(each);
    if (self->lax && !room) jobs_dismiss(self);
    reading_run(base, self->lax ? UINT64_MAX : room, READ_BYTES);
    run_control_tell_stop(self);
    tell_suppliers_of_slots(self, room);

    LIST_EACH (each, &self->workers, worker, in_group) {
        consumer *one = &each->consumer;
        if (list_is_linked(&each->in_ready)) flight_pass_turn(&one->flight);
        if (one->drains.count) drains_answer(&one->drains, jobs_settled_position(each));
        if (base->has_warnings) subscriber_warn(&one->base);
    }
    if (!list_is_empty(&self->workers)) base->has_warnings = false;
}

const role group_role = {
    .kind = KIND_CONSUMER,
    .noun = "group",
    .size = sizeof(group),
    .create = create,
    .destroy = destroy,
    .run = run,
    .source_ended = consumer_source_ended,
};
