/* The engine's life, and the order in which it does what is due. */
#include "ncservice/engine/engine.h"

#include <stdlib.h>

#include "ncservice/engine/access.h"
#include "ncservice/engine/backlog/spill.h"
#include "ncservice/engine/channel/channel.h"
#include "ncservice/engine/channel/reading.h"
#include "ncservice/engine/requests.h"
#include "ncservice/engine/roles/consumer/consumer.h"
#include "ncservice/engine/roles/consumer/delivery.h"
#include "ncservice/engine/roles/supplier.h"

engine *engine_new(const engine_options *options, const engine_host *host) {
    engine *self = calloc(1, sizeof *self);
    if (!self) return NULL;
    self->options = *options;
    self->host = *host;
    self->first_session = self->next_session = get64(options->instance.bytes) / 2 + 1;
    timers_init(&self->timers);
    tombstones_init(self);
    list_init(&self->connections);
    list_init(&self->consumers_due);
    list_init(&self->suppliers_due);
    list_init(&self->starved);
    list_init(&self->unstored);
    list_init(&self->stored);
    archive_init(&self->archives[ARCHIVE_DURABLE], self, host->durable);
    archive_init(&self->archives[ARCHIVE_SCRATCH], self, host->scratch);
    return self;
}

void engine_free(engine **self) {
    engine *old = *self;
    if (!old) return;
    LIST_EACH (each, &old->connections, connection, in_engine) connection_free(each);
    while (table_count(&old->channels)) channel_free(table_first(&old->channels));
    tombstones_free(old);
    for (int i = 0; i < ARCHIVE_COUNT; i++) archive_free(&old->archives[i]);
    free(old);
    *self = NULL;
}

ncs_status engine_configure(engine *self, const cdb *tree, moment now) {
    self->now = now;
    TABLE_EACH (each, &self->channels, channel, in_table) {
        ncs_status status = channel_check_settings(each, tree);
        if (status) return status;
    }
    if (!self->tree) self->started = now.utc;
    self->tree = tree;
    access_revoke(self);
    TABLE_EACH (each, &self->channels, channel, in_table) channel_reconfigure(each);
    return NCS_OK;
}

connection *engine_receive(engine *self, void *peer, connection *from, blob *frame, moment now) {
    self->now = now;
    connection *added = NULL;
    ncs_status status =
        from ? connection_receive(from, frame) : connection_open(self, peer, frame, &added);
    if (!status) return added;
    if (from) {
        log_write(self->host.log, NCS_LOG_WARNING, "dropped the client on %s, pid %u: %s",
                  from->host, from->pid, ncs_last_error());
    } else {
        log_write(self->host.log, NCS_LOG_WARNING, "dropped a client: %s", ncs_last_error());
    }
    self->host.dismiss(peer, status);
    if (from) connection_free(from);
    return NULL;
}

uint64_t engine_in_flight(const connection *to) {
    uint64_t bytes = 0;
    TABLE_EACH (each, &to->members, member, by_handle)
        if (each->role == &consumer_role) bytes += consumer_of(each)->flight_bytes;
    return bytes;
}

void engine_disconnect(engine *self, connection *gone, moment now) {
    self->now = now;
    connection_free(gone);
}

void engine_dismiss_all(engine *self, ncs_status status) {
    failure cause = failure_keep(status);
    LIST_EACH (each, &self->connections, connection, in_engine) {
        self->host.dismiss(each->peer, failure_restore(&cause));
        connection_free(each);
    }
}

void engine_set_findable(engine *self, bool findable, moment now) {
    if (!findable)
        self->findable_since = NEVER;
    else if (self->findable_since == NEVER)
        self->findable_since = now.steady;
}

void engine_finish_job(engine *self, storage_job *job, moment now) {
    self->now = now;
    for (int i = 0; i < ARCHIVE_COUNT; i++) {
        if (job != &self->archives[i].job) continue;
        archive_finish(&self->archives[i]);
        return;
    }
    reading_finish(self, job);
}

void engine_stop(engine *self) {
    self->stopping = true;
    LIST_EACH (each, &self->connections, connection, in_engine)
        TABLE_EACH (one, &each->members, member, by_handle) supplier_catch_up(one);
    if (self->host.durable) archive_hurry(&self->archives[ARCHIVE_DURABLE]);
}

/* Each kind of work can make more of another. Deliveries go first, as they are in a hurry, and so
 * that what was just read back is sent before memory is freed again. */
static bool work(engine *self) {
    consumer *reader = LIST_POP(&self->consumers_due, consumer, in_due);
    if (reader) {
        delivery_run(reader);
        return true;
    }
    spill_run(self);
    if (self->room_was_made) {
        self->room_was_made = false;
        LIST_EACH (each, &self->starved, supplier, in_starved) supplier_wake(each);
    }
    supplier *writer = LIST_POP(&self->suppliers_due, supplier, in_due);
    if (writer) {
        supplier_run(writer);
        return true;
    }
    for (int i = 0; i < ARCHIVE_COUNT; i++) archive_run(&self->archives[i]);
    return self->room_was_made || !list_is_empty(&self->consumers_due);
}

int64_t engine_advance(engine *self, moment now) {
    self->now = now;
    timers_run(&self->timers, now.steady);
    while (work(self)) {
    }
    return timers_next(&self->timers);
}

void engine_list_channels(const engine *self, buffer *bindings) {
    TABLE_EACH (each, &self->channels, channel, in_table) {
        Ncs__Binding binding = NCS__BINDING__INIT;
        binding.channel = each->name;
        binding.created = each->created;
        buffer_append(bindings, &binding, sizeof binding);
    }
}
