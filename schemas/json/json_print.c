/* A body as JSON. Asking body.h for each field in turn would scan a message once a field, so this
 * gathers a message's records once and sorts them by field. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"
#include "schemas/base64.h"
#include "schemas/body.h"
#include "schemas/json/any.h"
#include "schemas/json/well_known_text.h"
#include "schemas/json_text.h"
#include "schemas/type.h"

/* Defaults are printed, so two bytes of a body can stand for a great deal of text. */
#define LONGEST_JSON (256 * MIB)

/* The records of one message, or of one of its fields, in the order of fields and then of bytes. */
typedef struct record_run {
    field_record *records;
    size_t count;
} record_run;

static int compare_records(const void *left, const void *right) {
    const field_record *one = left, *other = right;
    if (one->number != other->number) return one->number < other->number ? -1 : 1;
    return (one->data > other->data) - (one->data < other->data);
}

/* Walks back from the end: a oneof keeps the records of its last member, up to one of another. */
static ncs_status drop_cleared(const model_message *message, record_run *run) {
    uint32_t *members = calloc(message->oneof_count + 1, sizeof *members);
    if (!members) return fail_memory();
    size_t first = run->count;
    for (size_t i = run->count; i-- > 0;) {
        field_record record = run->records[i];
        uint32_t oneof = model_field_numbered(message, record.number)->oneof;
        if (oneof) {
            bool stands = !members[oneof] || members[oneof] == record.number;
            members[oneof] = stands ? record.number : UINT32_MAX;
            if (!stands) continue;
        }
        run->records[--first] = record;
    }
    run->count -= first;
    memmove(run->records, run->records + first, run->count * sizeof *run->records);
    free(members);
    return NCS_OK;
}

/* The caller frees run->records, whatever the result. */
static ncs_status gather(const model_message *message, record_run pieces, record_run *run) {
    buffer found = {0};
    bool sorted = true, malformed = false;
    uint32_t previous = 0;
    for (size_t i = 0; i < pieces.count && !malformed; i++) {
        const uint8_t *at = pieces.records[i].data, *end = at + pieces.records[i].bits;
        while (at < end && !malformed) {
            field_record record;
            malformed = !record_read(&at, end, &record);
            const model_field *field =
                malformed ? NULL : model_field_numbered(message, record.number);
            if (!field || !model_field_takes(field, &record)) continue;
            buffer_append(&found, &record, sizeof record);
            sorted = sorted && record.number >= previous;
            previous = record.number;
        }
    }
    *run = (record_run){(field_record *)(void *)found.data, found.size / sizeof(field_record)};
    if (malformed) return NCS_INVALID;
    if (found.failed) return fail_memory();
    if (run->count < 2) return NCS_OK;
    ncs_status status = message->oneof_count ? drop_cleared(message, run) : NCS_OK;
    if (!sorted) qsort(run->records, run->count, sizeof *run->records, compare_records);
    return status;
}

/* Takes the field's records off the front of `rest`. Fields must be asked for in order. */
static record_run take_field(record_run *rest, const model_field *field) {
    record_run own = {rest->records, 0};
    while (own.count < rest->count && own.records[own.count].number == field->number) own.count++;
    if (own.count) *rest = (record_run){rest->records + own.count, rest->count - own.count};
    return own;
}

static body_value last_value(const model_field *field, record_run run) {
    if (!run.count) return body_decode(field, 0, (const uint8_t *)"");
    return body_decode(field, run.records[run.count - 1].bits, run.records[run.count - 1].data);
}

static void put_integer(buffer *out, const model_field *field, body_value value, bool quoted) {
    char text[32];
    if (field->type == FIELD_BOOL)
        snprintf(text, sizeof text, "%s", value.natural ? "true" : "false");
    else if (field->holds == HOLDS_INTEGER)
        snprintf(text, sizeof text, "%" PRId64, value.integer);
    else
        snprintf(text, sizeof text, "%" PRIu64, value.natural);
    buffer_append(out, "\"", quoted);
    json_put_raw(out, text);
    buffer_append(out, "\"", quoted);
}

static void put_bytes(buffer *out, const uint8_t *bytes, size_t size) {
    json_put_raw(out, "\"");
    base64_put(out, bytes, size);
    json_put_raw(out, "\"");
}

static void put_enum(buffer *out, const model_field *field, body_value value) {
    const model_label *label = model_label_numbered(field->enumeration, (int32_t)value.integer);
    if (field->enumeration->is_null)
        json_put_raw(out, "null");
    else if (!label)
        put_integer(out, field, value, false);
    else
        json_put_string(out, label->name, strlen(label->name));
}

static void put_scalar(buffer *out, const model_field *field, body_value value) {
    if (field->type == FIELD_STRING)
        json_put_string(out, (const char *)value.bytes.data, value.bytes.size);
    else if (field->type == FIELD_BYTES)
        put_bytes(out, value.bytes.data, value.bytes.size);
    else if (field->type == FIELD_DOUBLE)
        json_put_double(out, value.real);
    else if (field->type == FIELD_FLOAT)
        json_put_float(out, (float)value.real);
    else if (field->enumeration)
        put_enum(out, field, value);
    else
        put_integer(out, field, value, model_traits(field->type)->wide);
}

/* A comma, unless the list or object has only just been opened. */
static void put_separator(buffer *out) {
    if (!out->failed && out->size && !strchr("[{", out->data[out->size - 1]))
        json_put_raw(out, ",");
}

/* Where the message being printed is, or the field's owner. */
typedef struct body_place {
    unsigned level;
    const any_scope *scope;
} body_place;

static body_place deeper(body_place place) {
    place.level++;
    return place;
}

static ncs_status put_message(buffer *out, const model_message *message, record_run pieces,
                              body_place place);

static ncs_status put_single(buffer *out, const model_field *field, record_run run,
                             body_place place) {
    if (out->size > LONGEST_JSON) return NCS_LIMIT;
    if (field->message) return put_message(out, field->message, run, deeper(place));
    put_scalar(out, field, last_value(field, run));
    return NCS_OK;
}

static ncs_status put_packed(buffer *out, const model_field *field, const field_record *record,
                             body_place place) {
    ncs_status status = NCS_OK;
    for (const uint8_t *at = record->data, *end = at + record->bits; at < end && !status;) {
        field_record element = {.data = at};
        if (!record_read_number(&at, end, field->kind, &element.bits)) return NCS_INVALID;
        put_separator(out);
        status = put_single(out, field, (record_run){&element, 1}, place);
    }
    return status;
}

static ncs_status put_list(buffer *out, const model_field *field, record_run run,
                           body_place place) {
    ncs_status status = NCS_OK;
    json_put_raw(out, "[");
    for (size_t i = 0; i < run.count && !status; i++) {
        if (run.records[i].kind != field->kind) {
            status = put_packed(out, field, &run.records[i], place);
        } else {
            put_separator(out);
            status = put_single(out, field, (record_run){&run.records[i], 1}, place);
        }
    }
    json_put_raw(out, "]");
    return status;
}

static ncs_status put_entry(buffer *out, const model_message *message, const body_entry *entry,
                            body_place place) {
    if (place.level > TYPE_MAX_DEPTH) return NCS_TOO_LARGE;
    const model_field *key = &message->fields[0], *value = &message->fields[1];
    put_separator(out);
    if (key->type == FIELD_STRING)
        put_scalar(out, key, entry->key);
    else
        put_integer(out, key, entry->key, true);
    json_put_raw(out, ":");
    field_record piece = {.bits = entry->encoded.bytes.size, .data = entry->encoded.bytes.data};
    record_run all;
    ncs_status status = gather(message, (record_run){&piece, 1}, &all);
    if (!status) {
        record_run rest = all;
        take_field(&rest, key);
        status = put_single(out, value, rest, place);
    }
    free(all.records);
    return status;
}

static ncs_status put_map(buffer *out, const model_field *field, record_run run, body_place place) {
    body_entry *entries = calloc(run.count + 1, sizeof *entries);
    if (!entries) return fail_memory();
    ncs_status status = NCS_OK;
    for (size_t i = 0; i < run.count && !status; i++) {
        body_value element = {.bytes = {run.records[i].data, run.records[i].bits}};
        if (body_read_entry(field, &element, &entries[i])) status = NCS_INVALID;
    }
    size_t count = status ? 0 : body_sort_entries(field, entries, run.count);
    json_put_raw(out, "{");
    for (size_t i = 0; i < count && !status; i++)
        status = put_entry(out, field->message, &entries[i], deeper(place));
    json_put_raw(out, "}");
    free(entries);
    return status;
}

static ncs_status put_field(buffer *out, const model_field *field, record_run run,
                            body_place place) {
    if (field->map) return put_map(out, field, run, place);
    return field->repeated ? put_list(out, field, run, place) : put_single(out, field, run, place);
}

static ncs_status put_members(buffer *out, const model_message *message, record_run rest,
                              body_place place) {
    ncs_status status = NCS_OK;
    for (size_t i = 0; i < message->field_count && !status; i++) {
        const model_field *field = &message->fields[i];
        record_run own = take_field(&rest, field);
        if (!own.count && field->presence) continue;
        put_separator(out);
        json_put_string(out, field->name, strlen(field->name));
        json_put_raw(out, ":");
        status = put_field(out, field, own, place);
    }
    return status;
}

static ncs_status put_object(buffer *out, const model_message *message, record_run run,
                             body_place place) {
    json_put_raw(out, "{");
    ncs_status status = put_members(out, message, run, place);
    json_put_raw(out, "}");
    return status;
}

static bool put_mask(buffer *out, record_run paths) {
    for (size_t i = 0; i < paths.count; i++) {
        buffer_append(out, ",", i > 0);
        if (!known_put_mask_path(out, paths.records[i].data, paths.records[i].bits)) return false;
    }
    return true;
}

static bool put_time(buffer *out, const model_message *message, record_run rest) {
    const model_field *seconds = &message->fields[0], *nanos = &message->fields[1];
    known_time time = {.seconds = last_value(seconds, take_field(&rest, seconds)).integer};
    time.nanos = last_value(nanos, rest).integer;
    return message->known == KNOWN_TIMESTAMP ? known_put_timestamp(out, time)
                                             : known_put_duration(out, time);
}

/* A value that has no string, such as a time past the year 9999, is shown as a plain message rather
 * than making its whole event unreadable. */
static ncs_status put_known_string(buffer *out, const model_message *message, record_run run,
                                   body_place place) {
    size_t before = out->size;
    json_put_raw(out, "\"");
    if (message->known == KNOWN_FIELD_MASK ? put_mask(out, run) : put_time(out, message, run)) {
        json_put_raw(out, "\"");
        return NCS_OK;
    }
    out->size = before;
    return put_object(out, message, run, place);
}

/* A payload that has a JSON form of its own goes under "value". */
static ncs_status put_payload(buffer *out, const model_message *message, field_record payload,
                              body_place place) {
    if (message->known) {
        json_put_raw(out, ",\"value\":");
        return put_message(out, message, (record_run){&payload, 1}, place);
    }
    record_run run;
    ncs_status status = gather(message, (record_run){&payload, 1}, &run);
    if (!status) status = put_members(out, message, run, place);
    free(run.records);
    return status;
}

/* A payload that no schema at hand can show in full is kept as bytes, so that nothing is lost. */
static ncs_status put_any(buffer *out, const model_message *any, record_run run, body_place place) {
    record_run rest = run;
    body_value url = last_value(&any->fields[0], take_field(&rest, &any->fields[0]));
    body_value value = last_value(&any->fields[1], rest);
    if (!url.bytes.size && !value.bytes.size) {
        json_put_raw(out, "{}");
        return NCS_OK;
    }
    any_scope scope;
    body_place inside = {place.level + 1, &scope};
    const model_message *message =
        any_find(place.scope, (const char *)url.bytes.data, url.bytes.size, &scope);
    if (message && any_fits(message, value.bytes.data, value.bytes.size, inside.level)) {
        size_t before = out->size;
        json_put_raw(out, "{\"@type\":");
        put_scalar(out, &any->fields[0], url);
        field_record payload = {.bits = value.bytes.size, .data = value.bytes.data};
        ncs_status status = put_payload(out, message, payload, inside);
        json_put_raw(out, "}");
        if (status != NCS_INVALID && status != NCS_TOO_LARGE) return status;
        out->size = before;
    }
    return put_object(out, any, run, place);
}

static ncs_status put_gathered(buffer *out, const model_message *message, record_run run,
                               body_place place) {
    switch (message->known) {
    case KNOWN_TIMESTAMP:
    case KNOWN_DURATION:
    case KNOWN_FIELD_MASK:
        return put_known_string(out, message, run, place);
    case KNOWN_WRAPPER:
    case KNOWN_STRUCT:
    case KNOWN_LIST_VALUE:
        return put_field(out, &message->fields[0], run, place);
    case KNOWN_ANY:
        return put_any(out, message, run, place);
    case KNOWN_VALUE:
        if (run.count)
            return put_single(out, &message->fields[run.records->number - 1], run, place);
        json_put_raw(out, "null");
        return NCS_OK;
    default:
        return put_object(out, message, run, place);
    }
}

static ncs_status put_message(buffer *out, const model_message *message, record_run pieces,
                              body_place place) {
    if (place.level > TYPE_MAX_DEPTH) return NCS_TOO_LARGE;
    if (out->failed) return fail_memory();
    record_run run;
    ncs_status status = gather(message, pieces, &run);
    if (!status) status = put_gathered(out, message, run, place);
    free(run.records);
    return status;
}

ncs_status body_to_json(const ncs_type *type, const type_finder *finder, const void *body,
                        size_t size, char **json) {
    if (json) *json = NULL;
    if (!type || !json || (!body && size))
        return fail(NCS_INVALID, "ncs_body_to_json needs a type, a body and a place for the text");
    buffer out = {0};
    any_scope scope = {type_model_of(type), finder, NULL};
    field_record piece = {.bits = size, .data = body};
    ncs_status status = NCS_OK;
    if (type_root(type))
        status = put_message(&out, type_root(type), (record_run){&piece, size > 0},
                             (body_place){1, &scope});
    else if (size)
        put_bytes(&out, body, size);
    else
        json_put_raw(&out, "{}");
    if (!status) return buffer_finish(&out, json, NULL);

    buffer_free(&out);
    const char *name = ncs_type_name(type);
    if (status == NCS_INVALID) return fail(status, "the %s body is not well-formed protobuf", name);
    if (status == NCS_TOO_LARGE)
        return fail(status, "the %s body nests deeper than %d levels", name, TYPE_MAX_DEPTH);
    if (status == NCS_LIMIT)
        return fail(NCS_TOO_LARGE, "the %s body would take over %zu MiB as JSON", name,
                    LONGEST_JSON / MIB);
    return status;
}

ncs_status ncs_body_to_json(const ncs_type *type, const void *body, size_t size, char **json) {
    return body_to_json(type, NULL, body, size, json);
}
