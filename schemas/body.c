/* Reads fields straight from a body's bytes, in the harder cases: merged messages and maps. */
#include "schemas/body.h"

#include <stdlib.h>

#include "base/macros.h"

const uint8_t *body_skip_group(body_work *work, const uint8_t *at, const uint8_t *end,
                               uint32_t number) {
    const uint8_t *after = record_skip_group(at, end, number);
    body_work_add(work, (uint64_t)((after ? after : end) - at)); /* each byte may be a record */
    return after;
}

/* A piece ends where its parent's next record starts, so one position serves every depth. */
body_result body_cursor_seek(body_cursor *cursor) {
    const body_view *view = cursor->view;
    for (;;) {
        if (cursor->at == cursor->end) {
            if (!cursor->depth) return BODY_MISSING;
            cursor->end = cursor->outer_ends[--cursor->depth];
            continue;
        }
        if (cursor->depth == view->path_length) return BODY_FOUND;
        field_record record = {0};
        if (!body_read_record(view->work, &cursor->at, cursor->end, &record)) return BODY_MALFORMED;
        if (record.number != view->path[cursor->depth] || record.kind != RECORD_BYTES ||
            cursor->at <= view->from)
            continue;
        cursor->outer_ends[cursor->depth++] = cursor->end;
        cursor->end = cursor->at;
        cursor->at = record.data;
    }
}

body_result body_enter_element(body_view *view, const model_field *field,
                               const body_value *element) {
    unsigned level = view->level;
    body_work *work = view->work;
    if (level == TYPE_MAX_DEPTH) return BODY_MALFORMED;
    body_open(view, field->message, element->bytes.data, element->bytes.size);
    view->work = work;
    view->level = level + 1;
    return BODY_FOUND;
}

body_result body_enter(body_view *view, const model_field *field) {
    body_cursor cursor;
    body_cursor_open(&cursor, view);
    body_value first = {.bytes = {NULL, 0}};
    size_t pieces = 0;
    field_record record = {0};
    body_result result;
    while ((result = body_cursor_next(&cursor, &record)) == BODY_FOUND) {
        if (model_field_takes(field, &record)) {
            if (!pieces++) first = body_decode(field, record.bits, record.data);
        } else if (pieces && body_clears(view->message, field, &record)) {
            pieces = 0;
        }
    }
    if (result != BODY_MISSING || (!pieces && field->presence)) return result;
    if (pieces < 2) return body_enter_element(view, field, &first);
    if (view->level == TYPE_MAX_DEPTH) return BODY_MALFORMED;
    view->message = field->message;
    view->from = first.bytes.data;
    view->level++;
    view->path[view->path_length++] = field->number;
    return BODY_FOUND;
}

static int compare_keys(field_holds holds, const body_value *one, const body_value *other) {
    if (holds == HOLDS_INTEGER)
        return (one->integer > other->integer) - (one->integer < other->integer);
    if (holds == HOLDS_NATURAL)
        return (one->natural > other->natural) - (one->natural < other->natural);
    size_t shared = MIN(one->bytes.size, other->bytes.size);
    int order = shared ? memcmp(one->bytes.data, other->bytes.data, shared) : 0;
    if (order) return order;
    return (one->bytes.size > other->bytes.size) - (one->bytes.size < other->bytes.size);
}

static body_result read_entry(const model_field *field, const body_value *element,
                              body_entry *entry, body_work *work) {
    const model_field *key = &field->message->fields[0];
    body_view view;
    body_open(&view, field->message, element->bytes.data, element->bytes.size);
    view.work = work;
    entry->encoded = *element;
    body_result result = body_get(&view, key, &entry->key);
    bool has_text = !result && key->holds == HOLDS_BYTES;
    body_work_add(work, 1 + (has_text ? entry->key.bytes.size / BODY_BYTES_PER_STEP : 0));
    return result;
}

body_result body_read_entry(const model_field *field, const body_value *element,
                            body_entry *entry) {
    return read_entry(field, element, entry, NULL);
}

body_result body_list_read_entry(const body_list *list, const body_value *element,
                                 body_entry *entry) {
    return read_entry(list->field, element, entry, list->cursor.view->work);
}

body_result body_enter_entry(body_view *view, const model_field *field, const body_value *key) {
    body_list list;
    body_list_open(&list, view, field);
    body_value element, last = {.bytes = {NULL, 0}};
    body_result result;
    while ((result = body_list_next(&list, &element)) == BODY_FOUND) {
        body_entry entry;
        if (body_list_read_entry(&list, &element, &entry)) return BODY_MALFORMED;
        if (compare_keys(field->message->fields[0].holds, &entry.key, key) == 0) last = element;
    }
    if (result != BODY_MISSING || !last.bytes.data) return result;
    return body_enter_element(view, field, &last);
}

static int compare_entries(const void *left, const void *right, void *holds) {
    const body_entry *one = left, *other = right;
    int order = compare_keys(*(const field_holds *)holds, &one->key, &other->key);
    const uint8_t *place = one->encoded.bytes.data, *other_place = other->encoded.bytes.data;
    return order ? order : (place > other_place) - (place < other_place);
}

size_t body_sort_entries(const model_field *field, body_entry *entries, size_t count) {
    field_holds holds = field->message->fields[0].holds;
    if (count > 1) qsort_r(entries, count, sizeof *entries, compare_entries, &holds);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (i + 1 == count || compare_keys(holds, &entries[i].key, &entries[i + 1].key) != 0)
            entries[kept++] = entries[i];
    return kept;
}
