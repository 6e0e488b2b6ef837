/* A member's life: joining a channel, losing and regaining its connection, and being removed. */
#include "ncservice/engine/channel/member.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "ncservice/engine/channel/mark.h"

member_label member_describe(const member *self) {
    member_label label;
    if (!*self->host) {
        snprintf(label.text, sizeof label.text, "%s \"%s\"", self->role->noun, self->name);
        return label;
    }
    snprintf(label.text, sizeof label.text, "%s \"%s\" (%s, pid %u)", self->role->noun, self->name,
             self->host, self->pid);
    return label;
}

bool member_has_name_or_id(const member *self, const char *wanted) {
    char number[24];
    snprintf(number, sizeof number, "%" PRIu64, self->number);
    return strcmp(self->name, wanted) == 0 || strcmp(number, wanted) == 0 ||
           (self->durable && strcmp(self->durable, wanted) == 0);
}

member *member_by_handle(const connection *client, uint32_t handle) {
    return table_find(&client->members, &handle, sizeof handle);
}

/* Sending */

void member_await_write(member *self) {
    self->awaited = store_writer_hurry(&self->channel->backlog.shared->durable);
}

void member_respond(const member *self, Ncs__Response *response) {
    response->handle = self->handle;
    if (!self->connection) return;
    if (member_is_awaiting(self))
        store_writer_defer_reply(&self->channel->backlog.shared->durable, self->awaited,
                                 self->connection, response);
    else
        connection_respond(self->connection, response);
}

void member_flush(member *self) {
    if (self->role->flush) self->role->flush(self);
}

/* Quotas */

uint64_t member_weight(const role *kind) {
    return kind->size + KIB; /* with its names, and what it keeps elsewhere */
}

void member_weigh(member *self, uint64_t weight) {
    quota_set(self->channel->service, &self->charge, member_weight(self->role) + weight);
}

ncs_status member_check_quota(const member *self, uint64_t bytes) {
    return quota_check(self->channel->service, self->charge.payer, bytes);
}

/* Coming */

static void on_lapse(timer *fired) {
    member *self = OWNER_OF(fired, member, lapse);
    runtime *service = self->channel->service;
    if (self->role->no_grace) {
        member_remove(self, DISCARD_LAPSED, "its connection broke");
    } else if (!runtime_extend_grace(service, fired)) {
        failure cause = failure_keep(fail(NCS_UNREACHABLE, "it did not return within %s",
                                          format_duration(service->options.grace).text));
        member_lapse(self, DISCARD_LAPSED, cause.text);
    }
}

static void free_member(member *self) {
    quota_set(self->channel->service, &self->charge, 0);
    table_remove(&self->channel->members, &self->by_identity);
    free(self->name);
    free(self->host);
    free(self->durable);
    free(self);
}

ncs_status member_rename(member *self, const member_facts *facts) {
    table *members = &self->channel->members;
    char *name = strdup(facts->name), *host = strdup(facts->host);
    if (name && host) {
        table_remove(members, &self->by_identity);
        self->identity = facts->identity;
    }
    if (!name || !host ||
        !table_add(members, &self->by_identity, self, &self->identity, sizeof self->identity)) {
        free(name);
        free(host);
        return fail_memory();
    }
    free(self->name);
    free(self->host);
    self->name = name;
    self->host = host;
    self->pid = facts->pid;
    self->attempt = 0;
    self->session = runtime_new_session(self->channel->service);
    return NCS_OK;
}

ncs_status member_new(const role *kind, channel *home, const member_facts *facts, member **made) {
    member *self = calloc(1, kind->size);
    if (!self) return fail_memory();
    *self = (member){.role = kind,
                     .channel = home,
                     .number = facts->number ? facts->number : home->last_member + 1,
                     .durable = facts->durable ? strdup(facts->durable) : NULL,
                     .lapse.fire = on_lapse};
    home->last_member = MAX(home->last_member, self->number);
    ncs_status status =
        facts->durable && !self->durable ? fail_memory() : member_rename(self, facts);
    if (!status) status = kind->create(self);
    if (status) {
        free_member(self);
        return status;
    }
    list_append(&home->by_kind[kind->kind], &self->in_channel);
    home->counts[kind->kind]++;
    member_weigh(self, 0);
    *made = self;
    return NCS_OK;
}

ncs_status member_connect(member *self, connection *client, uint32_t handle) {
    member_go_away(self);
    self->handle = handle;
    if (!table_add(&client->members, &self->by_handle, self, &self->handle, sizeof handle))
        return fail_memory();
    self->connection = client;
    quota_move(&self->charge, &client->quota);
    timer_cancel(&client->service->timers, &self->lapse);
    return NCS_OK;
}

ncs_status member_confirm_attach(const member *self, const Ncs__Request *request,
                                 Ncs__Attached *attached) {
    attached->created = self->channel->created;
    attached->session = self->session;
    attached->generation = self->channel->directory->tombstones.generation;
    Ncs__Mark mark = mark_now(self->channel, member_is_awaiting(self));
    attached->mark = &mark;
    Ncs__Creation creation = NCS__CREATION__INIT;
    if (!request->attach->session && identity_equal(&self->identity, &self->channel->creator)) {
        creation.configured = cdb_is_configured(self->channel->service->tree, self->channel->name);
        creation.near = self->channel->near.text;
        attached->creation = &creation;
    }
    attached->settings = channel_client_settings(self->channel);
    if (!attached->settings) return fail_memory();
    Ncs__Response response = response_with(request->id, 0, NCS_OK);
    SET_RESPONSE(response, attached, ATTACHED, attached);
    member_respond(self, &response);
    free(attached->settings);
    return NCS_OK;
}

/* Going */

void member_await_return(member *self) {
    runtime *service = self->channel->service;
    int64_t grace = self->role->no_grace ? 0 : service->options.grace;
    runtime_set_timer(service, &self->lapse, self->durable ? NEVER : grace);
}

void member_go_away(member *self) {
    if (!self->connection) return;
    table_remove(&self->connection->members, &self->by_handle);
    self->role->disconnect(self);
    self->connection = NULL;
    quota_move(&self->charge, NULL);
    /* A return that is refused does not renew the grace period. */
    if (self->admitted || self->durable)
        member_await_return(self);
    else
        timer_set(&self->channel->service->timers, &self->lapse, self->lapse.at);
    self->admitted = false;
}

/* What a supplier had yet to send is unknown. A worker's jobs go to the others. */
static void list_as_lost(const member *self, outcome reason) {
    lost_consumer facts = {.number = self->number,
                           .pid = self->pid,
                           .role = self->role->noun,
                           .time = self->channel->service->now.utc,
                           .reason = reason,
                           .events = self->role->kind == KIND_SUPPLIER ? UNKNOWN_COUNT : 0};
    lost_add(&self->channel->lost_others, &facts, self->name, self->host);
}

void member_remove(member *self, outcome reason, const char *cause) {
    channel *home = self->channel;
    member_label label = member_describe(self);
    member_go_away(self);
    timer_cancel(&home->service->timers, &self->lapse);
    list_remove(&self->in_channel);
    home->counts[self->role->kind]--;
    home->has_dropped_member |= reason != DISCARD_CLOSED;
    if (self->role->is_missed && reason != DISCARD_CLOSED) list_as_lost(self, reason);
    uint64_t discarded = self->role->destroy(self, reason);
    free_member(self);
    if (cause && discarded)
        log_write(home->service->host.log, NCS_LOG_WARNING,
                  "removed %s from channel \"%s\": %s; discarded %" PRIu64
                  " pending event%s, with the reason \"%s\"",
                  label.text, home->name, cause, discarded, discarded == 1 ? "" : "s",
                  outcome_name(reason));
    else if (cause)
        log_write(home->service->host.log, NCS_LOG_INFO, "removed %s from channel \"%s\": %s",
                  label.text, home->name, cause);
}

void member_lapse(member *self, outcome reason, const char *cause) {
    if (self->role->lapse)
        self->role->lapse(self, reason, cause);
    else
        member_remove(self, reason, cause);
}

void member_shut_out(member *self, const char *reason) {
    member_flush(self);
    Ncs__Response notice = NCS__RESPONSE__INIT;
    notice.status = NCS_CLOSED;
    notice.error = WIRE_TEXT(reason);
    member_respond(self, &notice);
    /* It may be away, or lose the notice with its connection. */
    tombstones_add_client(&self->channel->directory->tombstones, &self->identity, reason);
    member_go_away(self);
}
