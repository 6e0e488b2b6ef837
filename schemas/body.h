/* Reads fields straight from a body's bytes, with protobuf's meaning: the last value of a scalar
 * wins, the pieces of a message merge, a oneof keeps its last member, a list may be packed or not,
 * and the last of a map's equal keys wins. Unknown fields and groups are passed over.
 *
 * Views, lists and values borrow the bytes. Each call scans only the message it is asked about, so
 * malformed bytes deeper down go unnoticed until they are entered. No call sets the thread's error,
 * and none allocates. */
#ifndef SCHEMAS_BODY_H
#define SCHEMAS_BODY_H

#include "schemas/model.h"

typedef enum body_result {
    BODY_FOUND,
    BODY_MISSING,   /* an unset field, an absent key, or the end of a list */
    BODY_MALFORMED, /* or nested past TYPE_MAX_DEPTH */
} body_result;

/* The field's `holds` says which member is set. A float is widened. */
typedef union body_value {
    int64_t integer;
    uint64_t natural;
    double real;
    struct {
        const uint8_t *data;
        size_t size;
    } bytes;
} body_value;

/* The work of reading, for a caller that has to bound it. A step is about the work of passing over
 * one field. The calls below only count, and each makes at most one pass over a message. */
typedef struct body_work {
    uint64_t steps, limit;
} body_work;

enum { BODY_BYTES_PER_STEP = 8 }; /* of a key or a string that is compared */

/* `work` may be NULL. */
static inline void body_work_add(body_work *work, uint64_t steps) {
    if (work) work->steps += steps;
}

static inline bool body_work_is_over_limit(const body_work *work) {
    return work && work->steps > work->limit;
}

/* record_skip_group and record_read, counted. */
const uint8_t *body_skip_group(body_work *work, const uint8_t *at, const uint8_t *end,
                               uint32_t number);

static inline bool body_read_record(body_work *work, const uint8_t **at, const uint8_t *end,
                                    field_record *record) {
    body_work_add(work, 1);
    if (!record_read_flat(at, end, record) || record->kind == RECORD_GROUP_END) return false;
    if (record->kind != RECORD_GROUP) return true;
    const uint8_t *after = body_skip_group(work, *at, end, record->number);
    if (after) *at = after;
    return after != NULL;
}

/* One message within a body. It is usually just the bytes from `start` to `end`. One that came in
 * several pieces is all that the field numbers in `path` lead to from those bytes, leaving out what
 * lies before `from`: a oneof forgets the pieces that came before another of its members. */
typedef struct body_view {
    const model_message *message;
    const uint8_t *start, *end, *from;
    body_work *work; /* NULL unless the caller sets it, after body_open */
    unsigned level;  /* 1 for the body itself */
    unsigned path_length;
    uint32_t path[TYPE_MAX_DEPTH];
} body_view;

/* A position among the records of a view, which must stay as it is meanwhile. */
typedef struct body_cursor {
    const body_view *view;
    const uint8_t *at, *end;
    unsigned depth;
    const uint8_t *outer_ends[TYPE_MAX_DEPTH];
} body_cursor;

/* A position among the elements of a repeated field. */
typedef struct body_list {
    const model_field *field;
    const uint8_t *packed, *packed_end;
    body_cursor cursor;
} body_list;

static inline void body_open(body_view *view, const model_message *message, const uint8_t *data,
                             size_t size) {
    view->message = message;
    view->start = view->from = size ? data : (const uint8_t *)"";
    view->end = view->start + size;
    view->work = NULL;
    view->level = 1;
    view->path_length = 0;
}

static inline void body_cursor_open(body_cursor *cursor, const body_view *view) {
    cursor->view = view;
    cursor->at = view->start;
    cursor->end = view->end;
    cursor->depth = 0;
}

/* Moves on to the next piece of a merged message that holds a record. */
body_result body_cursor_seek(body_cursor *cursor);

static inline body_result body_cursor_next(body_cursor *cursor, field_record *record) {
    if (cursor->at == cursor->end || cursor->depth < cursor->view->path_length) {
        body_result result = cursor->view->path_length ? body_cursor_seek(cursor) : BODY_MISSING;
        if (result) return result;
    }
    return body_read_record(cursor->view->work, &cursor->at, cursor->end, record) ? BODY_FOUND
                                                                                  : BODY_MALFORMED;
}

/* What a record's `bits` and `data` mean for the field. 0 and "" give its zero value. */
static inline body_value body_decode(const model_field *field, uint64_t bits, const uint8_t *data) {
    uint32_t low = (uint32_t)bits;
    switch (field->type) {
    case FIELD_FLOAT: {
        float narrow = 0;
        memcpy(&narrow, &low, sizeof narrow);
        return (body_value){.real = narrow};
    }
    case FIELD_INT32:
    case FIELD_SFIXED32:
    case FIELD_ENUM:
        return (body_value){.integer = (int32_t)low};
    case FIELD_UINT32:
        return (body_value){.natural = low};
    case FIELD_SINT32:
        return (body_value){.integer = (int32_t)((low >> 1) ^ -(low & 1))};
    case FIELD_SINT64:
        return (body_value){.natural = (bits >> 1) ^ -(bits & 1)};
    case FIELD_BOOL:
        return (body_value){.natural = bits != 0};
    case FIELD_STRING:
    case FIELD_BYTES:
    case FIELD_MESSAGE:
        return (body_value){.bytes = {data, (size_t)bits}};
    default: /* the bits are the value, a double's too */
        return (body_value){.natural = bits};
    }
}

/* Whether the record sets another member of the field's oneof, and so clears the field. */
static inline bool body_clears(const model_message *message, const model_field *field,
                               const field_record *record) {
    if (!field->oneof) return false;
    const model_field *other = model_field_numbered(message, record->number);
    return other && other != field && other->oneof == field->oneof && other->kind == record->kind;
}

/* The value of a field that is neither repeated nor a message. A field without presence is found
 * even when absent, with its zero value. */
static inline body_result body_get(const body_view *view, const model_field *field,
                                   body_value *value) {
    body_cursor cursor;
    body_cursor_open(&cursor, view);
    field_record record = {0}, last = {.data = view->start};
    body_result result;
    while ((result = body_cursor_next(&cursor, &record)) == BODY_FOUND) {
        if (model_field_takes(field, &record))
            last = record;
        else if (last.number && body_clears(view->message, field, &record))
            last.number = 0;
    }
    if (result != BODY_MISSING || (!last.number && field->presence)) return result;
    *value = body_decode(field, last.bits, last.data);
    return BODY_FOUND;
}

/* Moves the view into a message field that is not repeated. These three calls leave the view as it
 * was unless they return BODY_FOUND. */
body_result body_enter(body_view *view, const model_field *field);

/* Moves the view into an element that body_list_next gave for a repeated message field. */
body_result body_enter_element(body_view *view, const model_field *field,
                               const body_value *element);

/* Moves the view into the entry of a map that has this key, held as the key field holds it. The
 * value is then the field view->message->fields[1], for body_get or body_enter. */
body_result body_enter_entry(body_view *view, const model_field *field, const body_value *key);

static inline void body_list_open(body_list *list, const body_view *view,
                                  const model_field *field) {
    list->field = field;
    list->packed = list->packed_end = NULL;
    body_cursor_open(&list->cursor, view);
}

/* The next element. A map gives its entries as they lie, those with equal keys too. */
static inline body_result body_list_next(body_list *list, body_value *element) {
    const model_field *field = list->field;
    field_record record = {0};
    while (list->packed == list->packed_end) {
        body_result result = body_cursor_next(&list->cursor, &record);
        if (result) return result;
        if (!model_field_takes(field, &record)) continue;
        if (record.kind == field->kind) {
            *element = body_decode(field, record.bits, record.data);
            return BODY_FOUND;
        }
        list->packed = record.data;
        list->packed_end = record.data + record.bits;
    }
    body_work_add(list->cursor.view->work, 1);
    if (!record_read_number(&list->packed, list->packed_end, field->kind, &record.bits))
        return BODY_MALFORMED;
    *element = body_decode(field, record.bits, list->packed);
    return BODY_FOUND;
}

/* One entry of a map: its key and its encoded bytes. */
typedef struct body_entry {
    body_value key, encoded;
} body_entry;

/* Reads the key of an entry that body_list_next gave. */
body_result body_read_entry(const model_field *field, const body_value *element, body_entry *entry);

/* The same, counted as work on the list's view. */
body_result body_list_read_entry(const body_list *list, const body_value *element,
                                 body_entry *entry);

/* Sorts the entries of one map by key, keeps the last of equal keys, and returns how many stay. */
size_t body_sort_entries(const model_field *field, body_entry *entries, size_t count);

#endif
