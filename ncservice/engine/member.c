/* What suppliers and consumers have in common. */
#include "ncservice/engine/member.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/units.h"
#include "ncservice/engine/channel.h"
#include "ncservice/engine/connection.h"
#include "ncservice/engine/supplier.h"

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

static void on_lapse(timer *fired) {
    member *self = OWNER_OF(fired, member, lapse);
    error_set("it did not return within %s",
              format_duration(self->channel->engine->options.grace).text);
    member_remove(self, self->fleeting ? "its connection broke" : ncs_last_error());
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

void member_remove(member *self, const char *reason) {
    channel *home = self->channel;
    if (reason)
        log_write(home->engine->host.log, NCS_LOG_INFO, "removed %s from channel \"%s\": %s",
                  member_describe(self).text, home->name, reason);
    member_go_away(self);
    timer_cancel(&home->engine->timers, &self->lapse);
    list_remove(&self->in_channel);
    home->counts[self->role->index]--;
    self->role->destroy(self);
    free_member(self);
}

/* Banishment */

enum { BANISHMENTS_KEPT = 4 * MAX_CONNECTIONS };

typedef struct banishment {
    table_node in_table;
    identity identity;
    char reason[];
} banishment;

static void forget_oldest(engine *owner) {
    banishment *oldest = table_first(&owner->banished);
    table_remove(&owner->banished, &oldest->in_table);
    free(oldest);
}

void member_shut_out(member *self, const char *reason) {
    engine *owner = self->channel->engine;
    supplier_catch_up(self);
    Ncs__Response notice = NCS__RESPONSE__INIT;
    notice.status = NCS_CLOSED;
    notice.error = WIRE_TEXT(reason);
    member_respond(self, &notice);

    /* It may be away, or lose the notice with its connection. */
    size_t size = strlen(reason) + 1;
    banishment *added = calloc(1, sizeof *added + size);
    if (added) {
        added->identity = self->identity;
        memcpy(added->reason, reason, size);
        if (!table_add(&owner->banished, &added->in_table, added, &added->identity,
                       sizeof added->identity))
            free(added);
    }
    if (table_count(&owner->banished) > BANISHMENTS_KEPT) forget_oldest(owner);
    member_go_away(self);
}

void member_banish(member *self, const char *reason) {
    member_shut_out(self, reason);
    member_remove(self, NULL);
}

ncs_status banishment_check(const engine *owner, const identity *id) {
    banishment *found = table_find(&owner->banished, id, sizeof *id);
    return found ? fail(NCS_CLOSED, "%s", found->reason) : NCS_OK;
}

void banishments_free(engine *owner) {
    while (table_count(&owner->banished)) forget_oldest(owner);
}
