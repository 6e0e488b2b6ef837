/* KeepLast. */
#include "ncservice/engine/channel/keep_last.h"

#include <stdio.h>
#include <stdlib.h>

#include "ncservice/engine/backlog/row.h"
#include "ncservice/engine/backlog/source.h"
#include "ncservice/engine/channel/back_pressure.h"
#include "schemas/record.h"

/* These stay in memory, so past either limit the least recently renewed makes way. */
enum { MAX_KEPT = 65536, BUDGET_FRACTION = 4 };

enum { ENVELOPE_NAME = 1 };

typedef struct kept {
    table_node in_table;
    list in_changed;
    uint64_t number; /* the id of its row */
    entry *event;
    const ncs_type *type; /* its source's */
    uint64_t pass;        /* the end of the batch that last renewed it, or that replaces it */
    list in_replaced;
    char key[];
} kept;

typedef struct event_key {
    char text[3 * (NAME_MAX_WORD + 1)];
} event_key;

static event_key key_of(const source *from, const event_record *event) {
    field_record name = {.data = event->envelope}, field;
    for (const uint8_t *at = event->envelope; record_read(&at, event->body, &field);)
        if (field.number == ENVELOPE_NAME && field.kind == RECORD_BYTES) name = field;
    const offer *offered = &from->offers[event->offer];
    event_key key;
    snprintf(key.text, sizeof key.text, "%s %s %.*s", offered->domain, ncs_type_name(offered->type),
             (int)MIN(name.bits, NAME_MAX_WORD), (const char *)name.data);
    return key;
}

static size_t footprint(const kept *one) {
    return sizeof *one + strlen(one->key) + entry_footprint(one->event);
}

static void mark(channel *home, kept *one) {
    if (home->keeps_events) list_append(&home->last.changed, &one->in_changed);
}

static void erase_row(channel *home, uint64_t number) {
    archive_erase(&home->engine->archives[ARCHIVE_DURABLE],
                  (storage_key){home->id, STORAGE_LAST, number, 0}, number + 1);
}

/* With `erase` its row goes too. */
static void drop(channel *home, kept *old, bool erase) {
    if (erase && home->keeps_events && !home->closing) erase_row(home, old->number);
    home->engine->kept_bytes -= footprint(old);
    table_remove(&home->last.by_key, &old->in_table);
    list_remove(&old->in_changed);
    list_remove(&old->in_replaced);
    entry_release(old->event);
    free(old);
}

/* Takes over the event, which is NULL if memory ran out. A stale one never stays. */
static kept *put(channel *home, const char *key, entry *event, uint64_t number) {
    kept *old = table_find_text(&home->last.by_key, key);
    size_t length = strlen(key);
    kept *added = event ? calloc(1, sizeof *added + length + 1) : NULL;
    if (!number) number = old ? old->number : ++home->last.last_number;
    if (added) {
        memcpy(added->key, key, length + 1);
        added->number = number;
        added->event = event;
        event_record only = {0};
        const blob *frame = event->frame;
        batch_read_record(frame->data + BATCH_HEADER_SIZE, frame->data + frame->size, &only);
        added->type = event->source->offers[only.offer].type;
    }
    bool listed =
        added && table_add(&home->last.by_key, &added->in_table, added, added->key, length);
    if (old) drop(home, old, !listed || old->number != number);
    if (listed) {
        home->engine->kept_bytes += footprint(added);
        return added;
    }
    if (event) entry_release(event);
    free(added);
    return NULL;
}

static void keep_within_limits(channel *home) {
    const engine *owner = home->engine;
    table *all = &home->last.by_key;
    while (table_count(all) > MAX_KEPT ||
           (table_count(all) > 1 && owner->kept_bytes > owner->options.memory / BUDGET_FRACTION)) {
        if (!home->last.overflowed)
            log_write(owner->host.log, NCS_LOG_WARNING,
                      "channel \"%s\" has more kinds of event than KeepLast can hold, and forgets "
                      "the stalest",
                      home->name);
        home->last.overflowed = true;
        drop(home, table_first(all), true);
    }
}

static entry *copy_of(const entry *batch, blob *frame, batch_map *map, uint64_t position) {
    entry *copy =
        frame && !batch_scan(frame, map) ? entry_new(batch->source, frame, map, position) : NULL;
    if (!copy) return NULL;
    copy->accepted = batch->accepted;
    copy->priority = batch->priority;
    copy->timeout = batch->timeout;
    copy->repeat = true;
    return copy;
}

/* It stays the newest accepted event of its kind until that position is stored. */
static void set_aside(channel *home, kept *old, uint64_t until) {
    table_remove(&home->last.by_key, &old->in_table);
    list_remove(&old->in_changed);
    old->pass = until;
    list_append(&home->last.replaced, &old->in_replaced);
}

void keep_last_note_accepted(channel *home) {
    LIST_EACH (each, &home->last.replaced, kept, in_replaced) {
        if (each->pass > home->committed) break;
        drop(home, each, false);
    }
}

void keep_last_note(const entry *batch, const batch_map *map) {
    channel *home = batch->source->channel;
    bool all_alike = map->one_offer && !map->has_envelopes;
    for (uint32_t i = batch->count; i-- > (all_alike ? batch->count - 1 : 0);) {
        event_record event = batch_record(batch->frame, map, i);
        event_key key = key_of(batch->source, &event);
        kept *old = table_find_text(&home->last.by_key, key.text);
        if (old && old->pass == entry_end(batch)) continue;
        uint64_t number = old ? old->number : 0;
        if (old && home->keeps_events) set_aside(home, old, entry_end(batch));
        bool keep[BATCH_MAX_EVENTS] = {false};
        keep[i] = true;
        batch_map own;
        blob *frame = batch_select(batch->frame, map, keep);
        kept *added = put(home, key.text, copy_of(batch, frame, &own, batch->position + i), number);
        blob_release(frame);
        if (!added && number && home->keeps_events) erase_row(home, number);
        if (!added) continue;
        added->pass = entry_end(batch);
        mark(home, added);
    }
    keep_within_limits(home);
}

static int compare_positions(const void *one, const void *other) {
    uint64_t a = (*(entry *const *)one)->position, b = (*(entry *const *)other)->position;
    return (a > b) - (a < b);
}

static ncs_status repeat_for(queue *joiner, const entry *earlier) {
    channel *home = joiner->channel;
    batch_map *map = &home->engine->map;
    entry *copy = copy_of(earlier, earlier->frame, map, home->position);
    return copy ? channel_take(copy, map, joiner) : fail_memory();
}

ncs_status keep_last_repeat(queue *joiner) {
    channel *home = joiner->channel;
    size_t count = 0;
    size_t most = table_count(&home->last.by_key) + 1;
    LIST_EACH (each, &home->last.replaced, kept, in_replaced) most++;
    entry **order = calloc(most, sizeof(void *));
    if (!order) return fail_memory();
    joiner->rematch_from = home->position;
    TABLE_EACH (each, &home->last.by_key, kept, in_table)
        if (each->event->position < home->committed) order[count++] = each->event;
    LIST_EACH (each, &home->last.replaced, kept, in_replaced)
        if (each->event->position < home->committed) order[count++] = each->event;
    qsort(order, count, sizeof(void *), compare_positions);
    ncs_status status = NCS_OK;
    for (size_t i = 0; i < count && !status; i++) status = repeat_for(joiner, order[i]);
    free(order);

    const list *unstored[] = {&home->shelf.writing, &home->shelf.outgoing};
    for (size_t i = 0; i < COUNT_OF(unstored) && home->keeps_events; i++)
        LIST_EACH (each, unstored[i], entry, in_line)
            if (!status && !each->repeat) status = repeat_for(joiner, each);
    return status;
}

void keep_last_collect(channel *home, buffer *changes) {
    for (kept *each; (each = LIST_POP(&home->last.changed, kept, in_changed));)
        row_put_batch(changes, (storage_key){home->id, STORAGE_LAST, each->number, 0}, each->event);
}

void keep_last_mark_all(channel *home) {
    TABLE_EACH (each, &home->last.by_key, kept, in_table) mark(home, each);
}

ncs_status keep_last_restore(channel *home, const storage_row *row) {
    batch_map *map = &home->engine->map;
    home->last.last_number = MAX(home->last.last_number, row->key.id);
    Ncs__StoredBatch *head = row_read_batch(row);
    if (!head) return fail(NCS_INVALID, "its checksum is wrong");
    /* This is from a write that was reported as failed, and was never accepted. */
    if (home->position_restored && head->position >= home->position) {
        archive_erase(&home->engine->archives[ARCHIVE_DURABLE], row->key, row->key.id + 1);
        ncs__stored_batch__free_unpacked(head, NULL);
        return NCS_OK;
    }
    ncs_status status = row_check(home, head, row->payload, map);
    entry *event = status ? NULL : row_to_entry(home, head, row->payload, map);
    ncs__stored_batch__free_unpacked(head, NULL);
    if (!event) return status ? status : fail_memory();
    event_record first = batch_record(event->frame, map, 0);
    return put(home, key_of(event->source, &first).text, event, row->key.id) ? NCS_OK
                                                                             : fail_memory();
}

void keep_last_init(channel *home) {
    list_init(&home->last.changed);
    list_init(&home->last.replaced);
}

void keep_last_visit(const channel *home, void (*visit)(const ncs_type *type, void *user),
                     void *user) {
    TABLE_EACH (each, &home->last.by_key, kept, in_table) visit(each->type, user);
}

uint64_t keep_last_forget(channel *home, bool (*choose)(const ncs_type *type, void *user),
                          void *user) {
    uint64_t count = 0;
    LIST_EACH (each, &home->last.replaced, kept, in_replaced)
        if (!choose || choose(each->type, user)) drop(home, each, false);
    TABLE_EACH (each, &home->last.by_key, kept, in_table) {
        if (choose && !choose(each->type, user)) continue;
        drop(home, each, true);
        count++;
    }
    return count;
}
