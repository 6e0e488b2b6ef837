/* Choosing the events of a history query from rows, and sending them as a page. */
#include "ncservice/engine/history_page.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "ncservice/engine/backlog/row.h"

typedef struct page_run {
    Ncs__HistoryRun run; /* it owns the offsets */
    blob *batch;         /* with a reference, or NULL */
} page_run;

static page_run *runs_of(const history_page *self, size_t *count) {
    *count = self->runs.size / sizeof(page_run);
    return (page_run *)(void *)self->runs.data;
}

ncs_status history_page_open(history_page *self, channel *home, const Ncs__HistoryQuery *query,
                             uint64_t from) {
    *self = (history_page){.channel = home, .query = query, .from = from};
    return event_page_open(&self->events, query->subscription);
}

static void free_run(page_run *old) {
    free(old->run.offsets);
    blob_release(old->batch);
}

void history_page_free(history_page *self) {
    size_t count = 0;
    page_run *all = runs_of(self, &count);
    for (size_t i = 0; i < count; i++) free_run(&all[i]);
    buffer_free(&self->runs);
    event_page_free(&self->events);
}

static bool is_in_window(const history_page *self, int64_t accepted) {
    return accepted >= history_from_time(self->query) && accepted < history_until_time(self->query);
}

/* Unlike a replay it keeps the events that have expired, as they too are part of what happened. */
static uint32_t choose(history_page *self, const entry *batch, const batch_map *map,
                       const type_match *types, bool *chosen) {
    uint64_t position = entry_public_position(batch), before = self->query->before;
    uint32_t count = 0;
    for (uint32_t i = 0; i < batch->count; i++) {
        event_record event = batch_record(batch->frame, map, i);
        chosen[i] = batch->position + i >= self->from && (!before || position + i < before) &&
                    !source_is_purged(batch->source, event.offer, batch->position) &&
                    event_page_wants(&self->events, types, &event, batch->accepted.utc);
        count += chosen[i];
    }
    self->seen += batch->count;
    return count;
}

static ncs_status add_run(history_page *self, const entry *batch, const batch_map *map,
                          const bool *chosen, uint32_t count) {
    page_run added = {NCS__HISTORY_RUN__INIT, NULL};
    Ncs__HistoryRun *run = &added.run;
    run->accepted = batch->accepted.utc;
    run->row = batch->position;
    run->position = entry_public_position(batch);
    run->count = count;
    bool is_whole = count == batch->count;
    if (!is_whole && !(run->offsets = calloc(count, sizeof *run->offsets))) return fail_memory();
    for (uint32_t i = 0; !is_whole && i < batch->count; i++)
        if (chosen[i]) run->offsets[run->n_offsets++] = i;

    ncs_status status = NCS_OK;
    if (!self->query->backward) {
        added.batch =
            is_whole ? blob_retain(batch->frame) : batch_select(batch->frame, map, chosen);
        status = added.batch ? event_page_describe(&self->events, batch->source) : fail_memory();
        if (!status) run->batch = (ProtobufCBinaryData){added.batch->size, added.batch->data};
        run->source = batch->source->id;
        self->sent += count;
    }
    if (!status) buffer_append(&self->runs, &added, sizeof added);
    if (!status && self->runs.failed) status = fail_memory();
    if (status) free_run(&added);
    return status;
}

/* With `withheld`, it may leave a large batch that the client does not need yet. */
static ncs_status add_entry(history_page *self, const entry *batch, const batch_map *map,
                            bool *withheld) {
    const type_match *types = event_page_types(&self->events, batch->source);
    if (!types) return fail_memory();
    bool chosen[BATCH_MAX_EVENTS];
    uint32_t count = choose(self, batch, map, types, chosen);
    const Ncs__HistoryQuery *query = self->query;
    if (count && withheld && !query->backward) {
        *withheld = event_page_is_full(&self->events) ||
                    (batch->frame->size > query->max_bytes && batch->accepted.utc > query->horizon);
        if (*withheld) return NCS_OK;
    }
    return count ? add_run(self, batch, map, chosen, count) : NCS_OK;
}

/* The cause is in the last error. It is logged only on the way forward, so as to be logged once. */
static void note_damage(history_page *self, uint64_t position, uint64_t count) {
    self->damaged += count;
    if (self->query->backward) return;
    log_write(self->channel->service->host.log, NCS_LOG_ERROR,
              "the stored batch at position %" PRIu64
              " of channel \"%s\" is damaged, and is missing from a history query: %s",
              position, self->channel->name, ncs_last_error());
}

static ncs_status add_stored(history_page *self, const Ncs__StoredBatch *head, blob *frame,
                             bool *withheld) {
    batch_map *map = &self->channel->service->map;
    entry *batch = NULL;
    ncs_status status = row_to_entry(&self->channel->backlog, head, frame, map, &batch);
    if (status == NCS_INVALID) note_damage(self, head->position, head->count);
    if (status) return status == NCS_INVALID ? NCS_OK : status;
    status = add_entry(self, batch, map, withheld);
    entry_release(batch);
    return status;
}

ncs_status history_page_add_row(history_page *self, const storage_row *row, history_row *found) {
    self->rows++;
    self->bytes += row->payload ? row->payload->size : 0;
    *found = (history_row){.end = row->key.id + 1};
    Ncs__StoredBatch *head = NULL;
    if (row_read_batch(row, &head) == NCS_NO_MEMORY) return NCS_NO_MEMORY;
    if (!head) {
        error_set("its description is unreadable");
        note_damage(self, row->key.id, 1);
        return NCS_OK;
    }
    found->end = row->key.id + head->count;
    found->accepted = head->repeat ? 0 : head->utc;
    bool is_wanted = !head->repeat && is_in_window(self, head->utc) && found->end > self->from;
    ncs_status status = is_wanted ? add_stored(self, head, row->payload, &found->withheld) : NCS_OK;
    ncs__stored_batch__free_unpacked(head, NULL);
    return status;
}

ncs_status history_page_add_kept(history_page *self, entry *kept) {
    if (!is_in_window(self, kept->accepted.utc)) return NCS_OK;
    self->rows++;
    self->bytes += kept->frame->size;
    batch_map *map = &self->channel->service->map;
    ncs_status status = batch_scan(kept->frame, map);
    return status ? status : add_entry(self, kept, map, NULL);
}

ncs_status history_page_send(history_page *self, Ncs__HistoryPage *answer, const connection *client,
                             uint32_t request_id) {
    page_run *all = runs_of(self, &answer->n_runs);
    answer->sources = event_page_sources(&self->events, &answer->n_sources);
    answer->runs = answer->sources ? calloc(answer->n_runs + 1, sizeof(void *)) : NULL;
    if (!answer->runs) return fail_memory();
    for (size_t i = 0; i < answer->n_runs; i++) answer->runs[i] = &all[i].run;
    answer->damaged += self->damaged;

    Ncs__Report report = NCS__REPORT__INIT;
    report.history = answer;
    report.filter_error = self->events.filter_error;
    Ncs__Response response = response_with(request_id, 0, NCS_OK);
    SET_RESPONSE(response, report, REPORT, &report);
    connection_respond(client, &response);
    free(answer->runs);
    return NCS_OK;
}
