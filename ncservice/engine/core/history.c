/* Keeping and storing the list of a store's runs. */
#include "ncservice/engine/core/history.h"

#include <stdio.h>
#include <string.h>

#include "ncservice/engine/core/stored_message.h"
#include "schemas/stored.pb-c.h"

static void collect(store_client *writes, buffer *changes, bool partial) {
    (void)partial;
    store_history *self = OWNER_OF(writes, store_history, writes);
    Ncs__StoredHistory record = NCS__STORED_HISTORY__INIT;
    record.runs = self->runs;
    record.n_runs = self->count;
    record.told_in = self->told_in;
    changes_put(changes, history_key(HISTORY_RUN_LIST), &record.base, NULL);
    if (*self->evidence)
        changes_erase(changes, history_key(HISTORY_WENT_BACK), HISTORY_WENT_BACK + 1);
}

static void written(store_client *writes, bool succeeded, bool partial) {
    (void)partial;
    OWNER_OF(writes, store_history, writes)->is_stored |= succeeded;
}

void history_init(store_history *self, store_writer *durable) {
    static const store_client_calls calls = {.collect = collect, .written = written};
    *self = (store_history){.writer = durable, .writes.calls = &calls};
}

static void add_run(store_history *self, uint64_t run) {
    if (self->count == HISTORY_RUNS)
        memmove(self->runs, self->runs + 1, --self->count * sizeof *self->runs);
    self->runs[self->count++] = run;
}

ncs_status history_restore(store_history *self, const storage_row *row) {
    if (row->key.id == HISTORY_WENT_BACK) {
        snprintf(self->evidence, sizeof self->evidence, "%.*s", (int)row->value->size,
                 (const char *)row->value->data);
        return NCS_OK;
    }
    ncs_status status = NCS_OK;
    Ncs__StoredHistory *record = stored_message_unpack(&ncs__stored_history__descriptor,
                                                       row->value->data, row->value->size, &status);
    if (status) return status;
    for (size_t i = 0; i < record->n_runs; i++) add_run(self, record->runs[i]);
    self->told_in = record->told_in;
    ncs__stored_history__free_unpacked(record, NULL);
    return NCS_OK;
}

void history_begin_run(store_history *self) {
    if (self->current) return;
    uint64_t last = self->count ? self->runs[self->count - 1] : 0;
    self->current = MAX(last + 1, (uint64_t)MAX(0, self->writer->service->now.utc));
    add_run(self, self->current);
    store_writer_mark(self->writer, &self->writes, false);
}

bool history_lacks(const store_history *self, uint64_t run) {
    for (size_t i = 0; i < self->count; i++)
        if (self->runs[i] == run) return false;
    return run && (self->count < HISTORY_RUNS || run > self->runs[0]);
}

bool history_told_since(const store_history *self, uint64_t run) {
    return self->told_in && (self->told_in == self->current || (run && self->told_in > run));
}

void history_note_told(store_history *self) {
    history_begin_run(self);
    self->told_in = self->current;
    store_writer_mark(self->writer, &self->writes, true);
}
