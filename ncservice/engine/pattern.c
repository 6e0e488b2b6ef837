/* A pattern's life, its row in the store, and its line in reports. */
#include "ncservice/engine/pattern.h"

#include <stdlib.h>

#include "cdb/channel_list.h"
#include "ncservice/engine/channel/subscribe.h"
#include "ncservice/engine/core/stored_message.h"

static store_writer *writer_of(const pattern *self) {
    return &self->directory->backlogs.durable;
}

static storage_key row_key(const pattern *self) {
    return (storage_key){0, STORAGE_PATTERN, self->number, 0};
}

/* Life */

static void disconnect(pattern *self) {
    list_remove(&self->in_connection);
    self->connection = NULL;
    self->probe.sent = false;
    quota_move(&self->charge, NULL);
}

static void free_pattern(pattern *self) {
    runtime *service = self->directory->service;
    disconnect(self);
    quota_set(service, &self->charge, 0);
    timer_cancel(&service->timers, &self->lapse);
    list_remove(&self->in_directory);
    if (self->interest) ncs__interest__free_unpacked(self->interest, NULL);
    free(self->durable);
    free(self->channels);
    free(self->name);
    free(self->host);
    free(self->asked);
    free(self);
}

void pattern_remove(pattern *self) {
    if (self->durable && self->interest)
        store_writer_erase(writer_of(self), row_key(self), self->number + 1);
    free_pattern(self);
}

static void on_lapse(timer *fired) {
    pattern *self = OWNER_OF(fired, pattern, lapse);
    if (runtime_extend_grace(self->directory->service, fired)) return;
    self->listening = false;
    if (!self->durable || !self->interest) pattern_remove(self);
}

ncs_status pattern_new(directory *all, const char *durable, pattern **made) {
    pattern *self = malloc(sizeof *self);
    if (!self) return fail_memory();
    *self = (pattern){.directory = all,
                      .number = ++all->last_pattern,
                      .durable = *durable ? strdup(durable) : NULL,
                      .lapse.fire = on_lapse};
    if (*durable && !self->durable) {
        free(self);
        return fail_memory();
    }
    list_append(&all->patterns, &self->in_directory);
    *made = self;
    return NCS_OK;
}

static ncs_status weigh(pattern *self, const char *asked, const Ncs__Interest *wanted) {
    runtime *service = self->directory->service;
    uint64_t weight = sizeof *self + KIB + 2 * strlen(asked);
    /* Unpacked, an interest is several times its size on the wire. */
    if (wanted) weight += 8 * ncs__interest__get_packed_size(wanted);
    ncs_status status =
        quota_check(service, self->charge.payer, weight - MIN(weight, self->charge.bytes));
    if (!status) quota_set(service, &self->charge, weight);
    return status;
}

static void replace(char **text, char *next) {
    free(*text);
    *text = next;
}

ncs_status pattern_set_program(pattern *self, const member_facts *facts, const char *asked) {
    char *name = strdup(facts->name), *host = strdup(facts->host), *channels = strdup(asked);
    ncs_status status =
        name && host && channels ? weigh(self, asked, self->interest) : fail_memory();
    if (status) {
        free(name);
        free(host);
        free(channels);
        return status;
    }
    replace(&self->name, name);
    replace(&self->host, host);
    replace(&self->asked, channels);
    self->identity = facts->identity;
    self->pid = facts->pid;
    self->session = runtime_new_session(self->directory->service);
    self->inherited = self->interest;
    self->listening = false;
    return NCS_OK;
}

ncs_status pattern_set_interest(pattern *self, const Ncs__Interest *sent) {
    blob *packed = subscribe_pack(sent);
    Ncs__Interest *copy = packed ? ncs__interest__unpack(NULL, packed->size, packed->data) : NULL;
    blob_release(packed);
    char *channels = strdup(self->asked);
    ncs_status status = copy && channels ? weigh(self, channels, copy) : fail_memory();
    if (status) {
        if (copy) ncs__interest__free_unpacked(copy, NULL);
        free(channels);
        return status;
    }
    if (self->interest) ncs__interest__free_unpacked(self->interest, NULL);
    replace(&self->channels, channels);
    self->interest = copy;
    copy->ready_for = 0;
    return NCS_OK;
}

/* Its client */

void pattern_connect(pattern *self, connection *client, uint32_t handle) {
    disconnect(self);
    self->connection = client;
    self->handle = handle;
    self->key = key_from(connection_key(client));
    self->released = false;
    list_append(&client->patterns, &self->in_connection);
    quota_move(&self->charge, &client->quota);
    timer_cancel(&client->service->timers, &self->lapse);
}

void pattern_go_away(pattern *self) {
    runtime *service = self->directory->service;
    disconnect(self);
    runtime_set_timer(service, &self->lapse, service->options.grace);
}

void pattern_respond(const pattern *self, Ncs__Response *response) {
    response->handle = self->handle;
    if (!self->connection) return;
    if (self->awaited > writer_of(self)->finished)
        store_writer_defer_reply(writer_of(self), self->awaited, self->connection, response);
    else
        connection_respond(self->connection, response);
}

void pattern_shut_out(pattern *self, const char *reason) {
    Ncs__Response notice = NCS__RESPONSE__INIT;
    notice.status = NCS_CLOSED;
    notice.error = WIRE_TEXT(reason);
    pattern_respond(self, &notice);
    tombstones_add_client(&self->directory->tombstones, &self->identity, reason);
    pattern_go_away(self);
}

/* Storing */

void pattern_store(pattern *self) {
    if (!self->durable || !self->interest) return;
    self->changed = true;
    store_writer_mark(writer_of(self), &self->directory->pattern_writes, true);
    self->awaited = store_writer_hurry(writer_of(self));
}

static void collect(store_client *writes, buffer *changes, bool partial) {
    (void)partial;
    PATTERN_EACH (each, OWNER_OF(writes, directory, pattern_writes)) {
        if (!each->changed) continue;
        each->changed = false;
        Ncs__StoredPattern record = NCS__STORED_PATTERN__INIT;
        record.channels = each->channels;
        record.durable = each->durable;
        record.interest = each->interest;
        record.identity = WIRE_IDENTITY(each->identity);
        record.name = each->name;
        record.host = each->host;
        record.pid = each->pid;
        record.key = each->key.text;
        record.released = each->released;
        record.inherited = each->inherited;
        changes_put(changes, row_key(each), &record.base, NULL);
    }
}

static void written(store_client *writes, bool succeeded, bool partial) {
    (void)partial;
    PATTERN_EACH (each, OWNER_OF(writes, directory, pattern_writes))
        each->changed |= !succeeded && each->durable && each->interest;
}

static ncs_status restore(directory *all, uint64_t number, const Ncs__StoredPattern *record) {
    member_facts facts = {.name = record->name, .host = record->host, .pid = record->pid};
    if (!record->interest || !*record->durable ||
        !identity_read(&facts.identity, record->identity.data, record->identity.len))
        return fail(NCS_INVALID, "it is malformed");
    pattern *self = NULL;
    ncs_status status = pattern_new(all, record->durable, &self);
    if (status) return status;
    all->last_pattern = MAX(all->last_pattern, number);
    self->number = number;
    status = pattern_set_program(self, &facts, record->channels);
    if (!status) status = pattern_set_interest(self, record->interest);
    self->key = key_from(record->key);
    self->released = record->released;
    self->inherited = record->inherited;
    if (status) free_pattern(self);
    return status;
}

ncs_status patterns_restore(directory *all, const storage_row *row) {
    ncs_status status = NCS_OK;
    Ncs__StoredPattern *record = stored_message_unpack(&ncs__stored_pattern__descriptor,
                                                       row->value->data, row->value->size, &status);
    if (status) return status;
    status = restore(all, row->key.id, record);
    ncs__stored_pattern__free_unpacked(record, NULL);
    return status;
}

void patterns_init(directory *all) {
    static const store_client_calls calls = {collect, written};
    list_init(&all->patterns);
    all->pattern_writes.calls = &calls;
}

void patterns_free(directory *all) {
    store_writer_forget(&all->pattern_writes);
    PATTERN_EACH (each, all) free_pattern(each);
}

/* For operators */

static const char *channels_of(const pattern *self) {
    return self->channels ? self->channels : self->asked;
}

ncs_status pattern_check_right(const pattern *self, const connection *client, right rights) {
    ncs_status status = NCS_OK;
    channel_item item;
    for (const char *rest = channels_of(self); !status && channel_list_next(&rest, &item);)
        if (item.is_pattern) status = connection_check_right(client, rights, item.text);
    return status;
}

json_t *patterns_report(const directory *all, const connection *client) {
    json_t *rows = json_array();
    PATTERN_EACH (each, all) {
        if (pattern_check_right(each, client, RIGHT_ANY)) continue;
        json_t *row =
            json_pack("{ss ss ss sI ss? ss? sb sb}", "channels", channels_of(each), "name",
                      each->name, "host", each->host, "pid", (json_int_t)each->pid, "durable",
                      each->durable, "key", cdb_key_name(all->service->tree, each->key.text),
                      "connected", each->connection != NULL, "ready", each->interest != NULL);
        if (json_array_append_new(rows, row) == 0) continue;
        json_decref(rows);
        return NULL;
    }
    return rows;
}
