/* What suppliers and consumers have in common. */
#include "ncservice/engine/channel/member.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/units.h"
#include "ncservice/engine/channel/channel.h"
#include "ncservice/engine/requests.h"
#include "ncservice/engine/roles/consumer/returning.h"
#include "ncservice/engine/roles/supplier.h"

member_label member_describe(const member *self) {
    member_label label;
    if (!*self->host) {
        snprintf(label.text, sizeof label.text, "%s \"%s\"", self->noun, self->name);
        return label;
    }
    snprintf(label.text, sizeof label.text, "%s \"%s\" (%s, pid %u)", self->noun, self->name,
             self->host, self->pid);
    return label;
}

member *member_by_handle(const connection *client, uint32_t handle) {
    return table_find(&client->members, &handle, sizeof handle);
}

bool member_is_awaiting(const member *self) {
    return self->awaited > self->channel->engine->archives[ARCHIVE_DURABLE].finished;
}

void member_respond(const member *self, Ncs__Response *response) {
    response->handle = self->handle;
    if (!self->connection) return;
    if (member_is_awaiting(self))
        archive_promise(&self->channel->engine->archives[ARCHIVE_DURABLE], self->awaited,
                        self->connection, response);
    else
        connection_respond(self->connection, response);
}

bool grace_goes_on(engine *owner, timer *fired) {
    int64_t now = owner->now.steady, grace = owner->options.grace, since = owner->findable_since;
    if (!since || now >= clock_after(since, grace)) return false;
    timer_set(&owner->timers, fired,
              since == NEVER ? clock_after(now, MAX(grace, 100 * MILLISECOND))
                             : clock_after(since, grace));
    return true;
}

static void on_lapse(timer *fired) {
    member *self = OWNER_OF(fired, member, lapse);
    engine *owner = self->channel->engine;
    if (self->fleeting) {
        member_remove(self, DISCARD_LAPSED, "its connection broke");
    } else if (!grace_goes_on(owner, fired)) {
        failure cause = failure_keep(fail(NCS_UNREACHABLE, "it did not return within %s",
                                          format_duration(owner->options.grace).text));
        member_lapse(self, DISCARD_LAPSED, cause.text);
    }
}

uint64_t member_weight(const role *kind) {
    return kind->size + KIB; /* with its names, and what it keeps elsewhere */
}

void member_weigh(member *self, uint64_t interest) {
    quota_set(self->channel->engine, &self->stake, member_weight(self->role) + interest);
}

static void free_member(member *self) {
    quota_set(self->channel->engine, &self->stake, 0);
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
    self->session = self->channel->engine->next_session++;
    return NCS_OK;
}

ncs_status member_new(const role *kind, channel *home, const member_facts *facts, member **made) {
    member *self = calloc(1, kind->size);
    if (!self) return fail_memory();
    *self = (member){.role = kind,
                     .noun = kind->noun,
                     .channel = home,
                     .number = ++home->last_member,
                     .durable = facts->durable ? strdup(facts->durable) : NULL,
                     .lapse.fire = on_lapse};
    ncs_status status =
        facts->durable && !self->durable ? fail_memory() : member_rename(self, facts);
    if (!status) status = kind->create(self);
    if (status) {
        free_member(self);
        return status;
    }
    list_append(&home->roles[kind->index], &self->in_channel);
    home->counts[kind->index]++;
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
    quota_move(&self->stake, client);
    timer_cancel(&client->engine->timers, &self->lapse);
    return NCS_OK;
}

void member_await_return(member *self) {
    engine *owner = self->channel->engine;
    timer_set(&owner->timers, &self->lapse,
              self->durable
                  ? NEVER
                  : clock_after(owner->now.steady, self->fleeting ? 0 : owner->options.grace));
}

void member_go_away(member *self) {
    if (!self->connection) return;
    engine *owner = self->channel->engine;
    table_remove(&self->connection->members, &self->by_handle);
    self->role->disconnect(self);
    self->connection = NULL;
    quota_move(&self->stake, NULL);
    /* A return that is refused does not renew the grace period. */
    if (self->admitted || self->durable)
        member_await_return(self);
    else
        timer_set(&owner->timers, &self->lapse, self->lapse.at);
    self->admitted = false;
}

void member_remove(member *self, outcome reason, const char *cause) {
    channel *home = self->channel;
    member_label label = member_describe(self);
    member_go_away(self);
    timer_cancel(&home->engine->timers, &self->lapse);
    list_remove(&self->in_channel);
    home->counts[self->role->index]--;
    uint64_t discarded = self->role->destroy(self, reason);
    free_member(self);
    if (cause && discarded)
        log_write(home->engine->host.log, NCS_LOG_WARNING,
                  "removed %s from channel \"%s\": %s; discarded %" PRIu64
                  " pending event%s, with the reason \"%s\"",
                  label.text, home->name, cause, discarded, discarded == 1 ? "" : "s",
                  outcome_name(reason));
    else if (cause)
        log_write(home->engine->host.log, NCS_LOG_INFO, "removed %s from channel \"%s\": %s",
                  label.text, home->name, cause);
}

void member_lapse(member *self, outcome reason, const char *cause) {
    if (self->role->index == ROLE_CONSUMER)
        returning_lapse(self, reason, cause);
    else
        member_remove(self, reason, cause);
}

void member_shut_out(member *self, const char *reason) {
    supplier_catch_up(self);
    Ncs__Response notice = NCS__RESPONSE__INIT;
    notice.status = NCS_CLOSED;
    notice.error = WIRE_TEXT(reason);
    member_respond(self, &notice);
    /* It may be away, or lose the notice with its connection. */
    tombstone_add_client(self, reason);
    member_go_away(self);
}
