/* The engine's entry points, and its scheduler: timers first, then deliveries, spilling, suppliers
 * and writes to disk. */
#include "ncservice/engine/engine.h"

#include <stdlib.h>

#include "ncservice/engine/access.h"
#include "ncservice/engine/backlog/spill.h"
#include "ncservice/engine/going_back.h"
#include "ncservice/engine/history_queries.h"
#include "ncservice/engine/lifecycle.h"
#include "ncservice/engine/pattern_places.h"
#include "ncservice/engine/requests.h"
#include "ncservice/engine/roles/consumer/consumer.h"
#include "ncservice/engine/roles/supplier.h"
#include "ncservice/engine/state.h"

engine *engine_new(const engine_options *options, const engine_host *host) {
    engine *self = calloc(1, sizeof *self);
    if (!self) return NULL;
    runtime_init(&self->service, options, host);
    directory_init(&self->directory, &self->service);
    patterns_init(&self->directory);
    history_queries_init(&self->directory);
    self->recovery.directory = self->stopping.directory = &self->directory;
    return self;
}

void engine_free(engine **self) {
    engine *old = *self;
    if (!old) return;
    LIST_EACH (each, &old->service.connections, connection, in_runtime) requests_end(each);
    while (table_count(&old->directory.channels))
        lifecycle_free(table_first(&old->directory.channels));
    patterns_free(&old->directory);
    history_queries_free(&old->directory);
    directory_free(&old->directory);
    unread_bytes_release(old->service.transfers.unread);
    free(old);
    *self = NULL;
}

ncs_status engine_configure(engine *self, const cdb *tree, moment now) {
    runtime *service = &self->service;
    service->now = now;
    TABLE_EACH (each, &self->directory.channels, channel, in_directory) {
        ncs_status status = channel_check_settings(each, tree);
        if (status) return status;
    }
    if (!service->tree) service->started = now.utc;
    const cdb *earlier = service->tree;
    service->tree = tree;
    LIST_EACH (each, &service->connections, connection, in_runtime)
        if (!access_recheck(each)) requests_end(each);
    TABLE_EACH (each, &self->directory.channels, channel, in_directory) lifecycle_reconfigure(each);
    patterns_cover_granted(&self->directory, earlier);
    return NCS_OK;
}

ncs_status engine_restore(engine *self, const storage_row *row, moment now) {
    self->service.now = now;
    return recovery_restore_row(&self->recovery, row);
}

bool engine_wants_saved(const engine *self) {
    return self->recovery.wants_scratch;
}

void engine_set_scratch(engine *self, storage *scratch, uint64_t used) {
    self->directory.backlogs.scratch.storage = scratch;
    self->directory.backlogs.scratch.used = used;
    self->directory.backlogs.scratch.freeing = scratch && scratch->starts_freeing;
}

bool engine_is_persistent_channel(const storage_row *row) {
    return recovery_is_persistent_channel(row);
}

void engine_restore_saved(engine *self, const storage_row *row) {
    recovery_restore_saved_row(&self->recovery, row);
}

void engine_restored(engine *self, uint64_t used) {
    recovery_finish(&self->recovery, used);
    const char *evidence = self->directory.history.evidence;
    if (*evidence) going_back_tell(&self->directory, evidence);
}

void engine_reopen_if_expected(engine *self, const char *name) {
    const runtime *service = &self->service;
    channel *home = NULL;
    if (strcmp(cdb_service(service->tree, name), service->options.name) != 0) return;
    ncs_status status = cdb_prepare(service->tree, name);
    if (!status && silence_is_configured(cdb_settings(service->tree, name)))
        status = lifecycle_open(&self->directory, name, &home);
    if (status)
        log_write(service->host.log, NCS_LOG_WARNING, "cannot watch channel \"%s\" for silence: %s",
                  name, ncs_last_error());
}

void engine_went_back(engine *self, const char *evidence) {
    /* Otherwise engine_restored has told them. */
    if (!*self->directory.history.evidence) going_back_tell(&self->directory, evidence);
}

/* Connections */

connection *engine_receive(engine *self, void *peer, connection *from, blob *frame, moment now) {
    runtime *service = &self->service;
    service->now = now;
    connection *added = NULL;
    ncs_status status = from ? requests_receive(&self->directory, from, frame)
                             : requests_greet(service, peer, frame, &added);
    if (!status) return added;
    if (from) {
        log_write(service->host.log, NCS_LOG_WARNING, "dropped the client on %s, pid %u: %s",
                  from->host, from->pid, ncs_last_error());
    } else {
        log_write(service->host.log, NCS_LOG_WARNING, "dropped a client: %s", ncs_last_error());
    }
    service->host.dismiss(peer, status);
    if (from) requests_end(from);
    return NULL;
}

void engine_note_progress(engine *self, connection *from, moment now) {
    self->service.now = now;
    from->last_progress = now.steady;
    requests_note_heard(from);
}

uint64_t engine_in_flight(const connection *to) {
    uint64_t bytes = 0;
    TABLE_EACH (each, &to->members, member, by_handle)
        if (each->role->kind == KIND_CONSUMER) bytes += consumer_of(each)->flight.bytes;
    return bytes;
}

size_t engine_largest_credit(const connection *from) {
    return from->largest_credit;
}

void engine_disconnect(engine *self, connection *gone, moment now) {
    self->service.now = now;
    requests_end(gone);
}

void engine_dismiss_all(engine *self, ncs_status status) {
    failure cause = failure_keep(status);
    LIST_EACH (each, &self->service.connections, connection, in_runtime) {
        self->service.host.dismiss(each->peer, failure_restore(&cause));
        requests_end(each);
    }
}

void engine_set_findable(engine *self, bool findable, moment now) {
    if (!findable)
        self->service.findable_since = NEVER;
    else if (self->service.findable_since == NEVER)
        self->service.findable_since = now.steady;
}

/* Running */

void engine_finish_job(engine *self, storage_job *job, moment now) {
    backlogs *all = &self->directory.backlogs;
    self->service.now = now;
    engine_read *read = OWNER_OF(job, engine_read, job);
    if (job == &all->durable.job)
        store_writer_finish(&all->durable);
    else if (job == &all->scratch.job)
        store_writer_finish(&all->scratch);
    else
        read->finish(read);
}

/* Each kind of work can make more of another. Deliveries go first, as they are in a hurry, and so
 * that what was just read back is sent before memory is freed again. */
static bool work(engine *self) {
    directory *all = &self->directory;
    memory_budget *memory = &self->service.memory;
    subscriber *reader = LIST_POP(&all->backlogs.queues_due, subscriber, queue.in_due);
    if (reader) {
        reader->member.role->run(&reader->member);
        return true;
    }
    spill_run(&all->backlogs);
    if (memory->room_was_made) {
        memory->room_was_made = false;
        memory->refused = 0;
        LIST_EACH (each, &all->suppliers_waiting, supplier, in_waiting) supplier_wake(each);
    }
    supplier *writer = LIST_POP(&all->suppliers_due, supplier, in_due);
    if (writer) {
        writer->member.role->run(&writer->member);
        return true;
    }
    store_writer_run(&all->backlogs.durable);
    store_writer_run(&all->backlogs.scratch);
    return memory->room_was_made || !list_is_empty(&all->backlogs.queues_due);
}

int64_t engine_advance(engine *self, moment now) {
    self->service.now = now;
    timers_run(&self->service.timers, now.steady);
    while (work(self)) {
    }
    return timers_next(&self->service.timers);
}

void engine_list_channels(const engine *self, buffer *bindings) {
    TABLE_EACH (each, &self->directory.channels, channel, in_directory) {
        Ncs__Binding binding = NCS__BINDING__INIT;
        binding.channel = each->name;
        binding.created = each->created;
        buffer_append(bindings, &binding, sizeof binding);
    }
}

/* Stopping */

void engine_begin_stop(engine *self, bool hands_over) {
    stopping_begin(&self->stopping, hands_over);
}

int64_t engine_stop_due(engine *self) {
    return stopping_due(&self->stopping);
}

void engine_stop(engine *self) {
    stopping_stop(&self->stopping);
}

uint64_t engine_save(engine *self) {
    return stopping_save(&self->stopping);
}

bool engine_is_saved(const engine *self) {
    return stopping_is_saved(&self->stopping);
}

void engine_report_stop(const engine *self, bool kept) {
    stopping_report(&self->stopping, kept);
}
