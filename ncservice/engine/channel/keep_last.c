/* Keeping and storing the newest event of each kind. */
#include "ncservice/engine/channel/keep_last.h"

#include <stdlib.h>
#include <string.h>

#include "ncservice/engine/backlog/row.h"

/* These stay in memory, so past either limit the least recently renewed makes way. */
enum { MAX_KEPT = 65536, BUDGET_FRACTION = 4 };

typedef struct kept {
    table_node in_table;
    list in_changed, in_replaced;
    uint64_t number; /* the id of its row */
    entry *event;
    const ncs_type *type; /* its source's */
    uint64_t batch_end;   /* of the batch that last renewed it, or that replaces it */
    char key[];
} kept;

static size_t footprint(const kept *one) {
    return sizeof *one + strlen(one->key) + entry_footprint(one->event);
}

static void mark(last_events *self, kept *one) {
    if (backlog_stores_events(self->backlog)) list_append(&self->changed, &one->in_changed);
}

static void erase_row(last_events *self, uint64_t number) {
    if (self->backlog->keeps_events) backlog_erase_record(self->backlog, STORAGE_LAST, number);
}

/* With `erase` its row goes too. */
static void drop(last_events *self, kept *old, bool erase) {
    if (erase) erase_row(self, old->number);
    self->backlog->service->memory.kept -= footprint(old);
    self->backlog->memory.kept -= entry_footprint(old->event);
    table_remove(&self->by_key, &old->in_table);
    list_remove(&old->in_changed);
    list_remove(&old->in_replaced);
    entry_release(old->event);
    free(old);
}

/* Takes over the event, which is NULL if memory ran out. The one that it replaces goes even then.
 */
static kept *put(last_events *self, const char *key, entry *event, uint64_t number) {
    kept *old = table_find_text(&self->by_key, key);
    size_t length = strlen(key);
    kept *added = event ? calloc(1, sizeof *added + length + 1) : NULL;
    if (!number) number = old ? old->number : ++self->last_number;
    if (added) {
        memcpy(added->key, key, length + 1);
        added->number = number;
        added->event = event;
        event_record only = {0};
        const blob *frame = event->frame;
        batch_read_record(frame->data + BATCH_HEADER_SIZE, frame->data + frame->size, &only);
        added->type = offer_type(&event->source->offers[only.offer]);
    }
    bool listed = added && table_add(&self->by_key, &added->in_table, added, added->key, length);
    if (old) drop(self, old, !listed || old->number != number);
    if (listed) {
        self->backlog->service->memory.kept += footprint(added);
        self->backlog->memory.kept += entry_footprint(event);
        return added;
    }
    if (event) entry_release(event);
    free(added);
    return NULL;
}

static void keep_within_limits(last_events *self) {
    const runtime *service = self->backlog->service;
    table *all = &self->by_key;
    while (
        table_count(all) > MAX_KEPT ||
        (table_count(all) > 1 && service->memory.kept > service->memory.size / BUDGET_FRACTION)) {
        if (!self->overflowed)
            log_write(service->host.log, NCS_LOG_WARNING,
                      "channel \"%s\" has more kinds of event than KeepLast can hold, and forgets "
                      "the stalest",
                      self->channel_name);
        self->overflowed = true;
        drop(self, table_first(all), true);
    }
}

/* `frame` has the events of `batch` from the index `first`. */
static entry *copy_of(const entry *batch, uint32_t first, blob *frame, batch_map *map,
                      uint64_t position) {
    entry *copy =
        frame && !batch_scan(frame, map) ? entry_new(batch->source, frame, map, position) : NULL;
    if (!copy) return NULL;
    copy->accepted = batch->accepted;
    copy->defaults = batch->defaults;
    copy->repeat = true;
    copy->original = entry_public_position(batch) + first;
    return copy;
}

/* It stays the newest accepted event of its kind until that position is stored. */
static void set_aside(last_events *self, kept *old, uint64_t until) {
    table_remove(&self->by_key, &old->in_table);
    list_remove(&old->in_changed);
    old->batch_end = until;
    list_append(&self->replaced, &old->in_replaced);
}

void keep_last_note_accepted(last_events *self) {
    LIST_EACH (each, &self->replaced, kept, in_replaced) {
        if (each->batch_end > self->backlog->committed) break;
        drop(self, each, false);
    }
}

void keep_last_note(last_events *self, const entry *batch, const batch_map *map) {
    bool all_alike = map->one_offer && !map->has_envelopes;
    for (uint32_t i = batch->count; i-- > (all_alike ? batch->count - 1 : 0);) {
        event_record event = batch_record(batch->frame, map, i);
        key_buffer text;
        const char *key = source_key_of(batch->source, &event, &text);
        kept *old = table_find_text(&self->by_key, key);
        if (old && old->batch_end == entry_end(batch)) continue;
        uint64_t number = old ? old->number : 0;
        if (old && self->backlog->keeps_events) set_aside(self, old, entry_end(batch));

        bool keep[BATCH_MAX_EVENTS] = {false};
        keep[i] = true;
        batch_map own;
        blob *frame =
            batch->count == 1 ? blob_retain(batch->frame) : batch_select(batch->frame, map, keep);
        kept *added = put(self, key, copy_of(batch, i, frame, &own, batch->position + i), number);
        blob_release(frame);
        if (!added && number) erase_row(self, number);
        if (!added) continue;
        added->batch_end = entry_end(batch);
        mark(self, added);
    }
    keep_within_limits(self);
}

/* Reading */

static int compare_positions(const void *one, const void *other) {
    return COMPARE((*(entry *const *)one)->position, (*(entry *const *)other)->position);
}

entry **keep_last_list(const last_events *self, size_t *count) {
    size_t most = table_count(&self->by_key) + 1;
    LIST_EACH (each, &self->replaced, kept, in_replaced) most++;
    entry **all = calloc(most, sizeof(void *));
    *count = 0;
    if (!all) return NULL;
    uint64_t committed = self->backlog->committed;
    TABLE_EACH (each, &self->by_key, kept, in_table)
        if (each->event->position < committed) all[(*count)++] = each->event;
    LIST_EACH (each, &self->replaced, kept, in_replaced)
        if (each->event->position < committed) all[(*count)++] = each->event;
    qsort(all, *count, sizeof(void *), compare_positions);
    return all;
}

entry *keep_last_repeat(const entry *earlier, uint64_t position, batch_map *map) {
    return copy_of(earlier, 0, earlier->frame, map, position);
}

void keep_last_visit(const last_events *self, void (*visit)(const ncs_type *type, void *user),
                     void *user) {
    TABLE_EACH (each, &self->by_key, kept, in_table) visit(each->type, user);
}

/* Storing */

void keep_last_collect(last_events *self, buffer *changes) {
    for (kept *each; (each = LIST_POP(&self->changed, kept, in_changed));)
        row_put_batch(changes, backlog_key(self->backlog, STORAGE_LAST, each->number), each->event);
}

void keep_last_mark_all(last_events *self) {
    TABLE_EACH (each, &self->by_key, kept, in_table) mark(self, each);
}

ncs_status keep_last_restore(last_events *self, const storage_row *row, uint64_t end) {
    backlog *home = self->backlog;
    batch_map *map = &home->service->map;
    self->last_number = MAX(self->last_number, row->key.id);
    Ncs__StoredBatch *head = NULL;
    ncs_status status = row_read_batch(row, &head);
    if (status) return status;
    if (head->position >= end) {
        backlog_erase_record(home, STORAGE_LAST, row->key.id);
        ncs__stored_batch__free_unpacked(head, NULL);
        return NCS_OK;
    }
    entry *event = NULL;
    status = row_to_entry(home, head, row->payload, map, &event);
    ncs__stored_batch__free_unpacked(head, NULL);
    if (status) return status;
    event_record first = batch_record(event->frame, map, 0);
    key_buffer text;
    const char *key = source_key_of(event->source, &first, &text);
    return put(self, key, event, row->key.id) ? NCS_OK : fail_memory();
}

/* Life */

void keep_last_init(last_events *self, backlog *home, const char *channel_name) {
    *self = (last_events){.backlog = home, .channel_name = channel_name};
    list_init(&self->changed);
    list_init(&self->replaced);
}

uint64_t keep_last_forget(last_events *self, bool (*choose)(const ncs_type *type, void *user),
                          void *user) {
    uint64_t count = 0;
    LIST_EACH (each, &self->replaced, kept, in_replaced)
        if (!choose || choose(each->type, user)) drop(self, each, false);
    TABLE_EACH (each, &self->by_key, kept, in_table) count += !choose || choose(each->type, user);
    bool all = count == table_count(&self->by_key);
    TABLE_EACH (each, &self->by_key, kept, in_table)
        if (!choose || choose(each->type, user)) drop(self, each, !all);
    /* As one range, which the storage can delete in slices. */
    backlog *home = self->backlog;
    if (count && all && home->keeps_events && !home->closing)
        store_writer_erase(&home->shared->durable, backlog_key(home, STORAGE_LAST, 0),
                           self->last_number + 1);
    return count;
}
