/* Encodes JSON as a protobuf body. Fields are written in the order of their numbers, as generated
 * code does. */
#include <stdlib.h>

#include "base/text.h"
#include "schemas/base64.h"
#include "schemas/json/any.h"
#include "schemas/json/document.h"
#include "schemas/json/json_scalar.h"
#include "schemas/json/well_known_text.h"
#include "schemas/type.h"

/* Where the message being written is, or the field's owner. */
typedef struct body_place {
    unsigned level;
    const any_scope *scope;
    const json_document *document;
} body_place;

static body_place deeper(body_place place) {
    place.level++;
    return place;
}

static ncs_status put_message(buffer *out, const model_message *message, json_t *value,
                              const field_path *path, body_place place);

static ncs_status fail_depth(void) {
    return fail(NCS_TOO_LARGE, "the body nests deeper than %d levels", TYPE_MAX_DEPTH);
}

static ncs_status put_payload(buffer *out, const model_field *field, json_t *value,
                              const field_path *path, body_place place) {
    if (field->message) return put_message(out, field->message, value, path, deeper(place));
    const char *text = json_string_value(value);
    size_t length = json_string_length(value);
    if (field->type == FIELD_BYTES)
        return text && base64_parse(out, text, length) ? NCS_OK
                                                       : fail_value(path, "a base64 string", value);
    if (!text) return fail_value(path, "a string", value);
    buffer_append(out, text, length);
    return NCS_OK;
}

static void put_number(buffer *out, const model_field *field, uint64_t bits) {
    record_put_tag(out, field->number, field->kind);
    record_put_number(out, field->kind, bits);
}

static ncs_status read_number(const model_field *field, const json_t *value, const field_path *path,
                              body_place place, uint64_t *bits) {
    const json_t *digits = document_digits(place.document, value);
    return digits && field->holds != HOLDS_REAL && field->type != FIELD_BOOL
               ? scalar_from_digits(field, json_string_value(digits), path, bits)
               : scalar_from_json(field, value, path, bits);
}

/* One record. A zero value is left out unless `always`. */
static ncs_status put_single(buffer *out, const model_field *field, json_t *value, bool always,
                             const field_path *path, body_place place) {
    if (field->kind != RECORD_BYTES) {
        uint64_t bits = 0;
        ncs_status status = read_number(field, value, path, place, &bits);
        if (bits || always) put_number(out, field, bits);
        return status;
    }
    if (!always && json_is_string(value) && !json_string_length(value)) return NCS_OK;
    size_t begun = record_begin(out, field->number);
    ncs_status status = put_payload(out, field, value, path, place);
    record_end(out, begun);
    return status;
}

static ncs_status put_list(buffer *out, const model_field *field, json_t *list,
                           const field_path *path, body_place place) {
    if (!json_is_array(list)) return fail_value(path, "a list", list);
    if (!json_array_size(list)) return NCS_OK;
    size_t begun = field->packed ? record_begin(out, field->number) : 0;
    ncs_status status = NCS_OK;
    for (size_t i = 0; i < json_array_size(list) && !status; i++) {
        field_path step = {.parent = path, .index = i};
        if (field->packed) {
            uint64_t bits = 0;
            status = read_number(field, json_array_get(list, i), &step, place, &bits);
            record_put_number(out, field->kind, bits);
        } else {
            status = put_single(out, field, json_array_get(list, i), true, &step, place);
        }
    }
    if (field->packed) record_end(out, begun);
    return status;
}

static ncs_status put_key(buffer *out, const model_field *field, const field_path *step) {
    if (field->type == FIELD_STRING) {
        size_t begun = record_begin(out, field->number);
        buffer_append(out, step->key, strlen(step->key));
        record_end(out, begun);
        return NCS_OK;
    }
    uint64_t bits = 0;
    ncs_status status = scalar_from_key(field, step->key, step, &bits);
    put_number(out, field, bits);
    return status;
}

static ncs_status put_map(buffer *out, const model_field *field, json_t *map,
                          const field_path *path, body_place place) {
    if (!json_is_object(map)) return fail_value(path, "an object", map);
    const model_field *parts = field->message->fields;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (map, key, value) {
        if (place.level == TYPE_MAX_DEPTH) return fail_depth();
        field_path step = {.parent = path, .key = key};
        size_t begun = record_begin(out, field->number);
        ncs_status status = put_key(out, &parts[0], &step);
        if (!status) status = put_single(out, &parts[1], value, true, &step, deeper(place));
        if (status) return status;
        record_end(out, begun);
    }
    return NCS_OK;
}

static ncs_status put_field(buffer *out, const model_field *field, json_t *value,
                            const field_path *path, body_place place) {
    if (field->map) return put_map(out, field, value, path, place);
    if (field->repeated) return put_list(out, field, value, path, place);
    return put_single(out, field, value, field->presence || field->message, path, place);
}

static const model_field *find_field(const model_message *message, const char *key) {
    const model_field *field = model_field_named(message, key);
    for (size_t i = 0; !field && i < message->field_count; i++) {
        const char *declared = message->fields[i].json_name;
        if (declared && strcmp(key, declared) == 0) field = &message->fields[i];
    }
    for (size_t i = 0; !field && i < message->field_count; i++)
        if (model_is_camel_case(key, message->fields[i].name)) field = &message->fields[i];
    return field;
}

static ncs_status fail_unknown(const model_message *message, const field_path *step) {
    spelling nearest = {.word = step->name};
    for (size_t i = 0; i < message->field_count; i++)
        spelling_offer(&nearest, message->fields[i].name);
    field_path_text path = field_path_format(step);
    if (message->known == KNOWN_ANY)
        return fail(NCS_INVALID,
                    "unknown field \"%s\" in %s; name the payload's type with \"@type\"", path.text,
                    message->name);
    if (nearest.best)
        return fail(NCS_INVALID, "unknown field \"%s\" in %s; did you mean \"%s\"?", path.text,
                    message->name, nearest.best);
    error_set("unknown field \"%s\" in %s, which has %s", path.text, message->name,
              message->field_count ? message->fields[0].name : "no fields");
    enum { MOST_LISTED = 12 };
    for (size_t i = 1; i < message->field_count && i <= MOST_LISTED; i++)
        error_set("%s, %s", ncs_last_error(), i < MOST_LISTED ? message->fields[i].name : "...");
    return NCS_INVALID;
}

/* Null leaves a field unset, unless null is a value that the field can hold. */
static bool is_set(const model_field *field, const json_t *value) {
    if (!json_is_null(value)) return value != NULL;
    return !field->repeated && ((field->message && field->message->known == KNOWN_VALUE) ||
                                (field->enumeration && field->enumeration->is_null));
}

/* Slot i serves both field i and the oneof at position i + 1, of which there are no more. */
typedef struct slot {
    json_t *value;
    const model_field *member;
} slot;

static ncs_status fill_slots(const model_message *message, json_t *object, const field_path *path,
                             slot *slots) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (object, key, value) {
        field_path step = {.parent = path, .name = key};
        const model_field *field = find_field(message, key);
        if (!field) return fail_unknown(message, &step);
        step.name = field->name;
        slot *own = &slots[field - message->fields];
        if (own->value)
            return fail(NCS_INVALID, "field %s is given twice, under two spellings",
                        field_path_format(&step).text);
        own->value = value;
        if (!field->oneof || !is_set(field, value)) continue;
        const model_field **member = &slots[field->oneof - 1].member;
        if (*member)
            return fail(NCS_INVALID, "field %s shares a oneof with %s; give only one of them",
                        field_path_format(&step).text, (*member)->name);
        *member = field;
    }
    return NCS_OK;
}

static ncs_status put_object(buffer *out, const model_message *message, json_t *object,
                             const field_path *path, body_place place) {
    if (!json_is_object(object)) return fail_value(path, "an object", object);
    slot *slots = calloc(message->field_count + 1, sizeof *slots);
    if (!slots) return fail_memory();
    ncs_status status = fill_slots(message, object, path, slots);
    for (size_t i = 0; i < message->field_count && !status; i++) {
        const model_field *field = &message->fields[i];
        field_path step = {.parent = path, .name = field->name};
        if (is_set(field, slots[i].value))
            status = put_field(out, field, slots[i].value, &step, place);
        else if (field->required)
            status = fail(NCS_INVALID, "field %s is required", field_path_format(&step).text);
    }
    free(slots);
    return status;
}

static ncs_status put_time(buffer *out, const model_message *message, const json_t *value,
                           const field_path *path) {
    bool stamp = message->known == KNOWN_TIMESTAMP;
    const char *text = json_string_value(value);
    known_time time = {0};
    if (!text || strlen(text) != json_string_length(value) ||
        !(stamp ? known_parse_timestamp(text, &time) : known_parse_duration(text, &time)))
        return fail_value(path,
                          stamp ? "an RFC 3339 time such as \"2026-03-01T12:00:00Z\""
                                : "a duration in seconds such as \"1.5s\"",
                          value);
    if (time.seconds) put_number(out, &message->fields[0], (uint64_t)time.seconds);
    if (time.nanos) put_number(out, &message->fields[1], (uint64_t)time.nanos);
    return NCS_OK;
}

static ncs_status put_mask(buffer *out, const json_t *value, const field_path *path) {
    const char *text = json_string_value(value);
    size_t length = json_string_length(value);
    bool valid = text != NULL;
    for (size_t at = 0; valid && length && at <= length;) {
        size_t part = strcspn(text + at, ","), begun = record_begin(out, 1);
        valid = known_parse_mask_path(out, text + at, part) &&
                (at + part == length || text[at + part] == ',');
        record_end(out, begun);
        at += part + 1;
    }
    return valid ? NCS_OK : fail_value(path, "lowerCamelCase paths such as \"a.fooBar,b\"", value);
}

/* `members` is what stands beside "@type". Some writers give Empty a "value" too. */
static ncs_status put_any_payload(buffer *out, const model_message *message, json_t *members,
                                  const field_path *path, body_place place) {
    json_t *value = json_object_get(members, "value");
    if (!message->known && !(value && strcmp(message->name, "google.protobuf.Empty") == 0))
        return put_message(out, message, members, path, place);
    field_path step = {.parent = path, .name = "value"};
    if (value && json_object_size(members) == 1)
        return put_message(out, message, value, &step, place);
    return fail(NCS_INVALID, "field %s must hold the %s, and be the only key beside \"@type\"",
                field_path_format(&step).text, message->name);
}

static ncs_status put_any(buffer *out, const model_message *any, json_t *object,
                          const field_path *path, body_place place) {
    json_t *url = json_object_get(object, "@type");
    field_path step = {.parent = path, .name = "@type"};
    ncs_status status = put_single(out, &any->fields[0], url, true, &step, place);
    if (status) return status;
    any_scope scope;
    const model_message *message =
        any_find(place.scope, json_string_value(url), json_string_length(url), &scope);
    if (!message)
        return fail(NCS_INVALID,
                    "field %s: no schema at hand defines \"%.200s\"; %swrite the Any as "
                    "{\"type_url\": URL, \"value\": BASE64}",
                    field_path_format(&step).text, json_string_value(url),
                    place.scope->finder ? "give its full name and its file with --proto, or " : "");
    json_object_del(object, "@type");
    place.scope = &scope;
    size_t before = out->size, begun = record_begin(out, any->fields[1].number);
    status = put_any_payload(out, message, object, path, deeper(place));
    if (out->size == begun)
        out->size = before;
    else
        record_end(out, begun);
    return status;
}

/* The member of google.protobuf.Value that holds this sort of JSON. */
static const model_field *value_member(const model_message *message, const json_t *value) {
    static const unsigned members[] = {
        [JSON_NULL] = 0, [JSON_INTEGER] = 1, [JSON_REAL] = 1,   [JSON_STRING] = 2,
        [JSON_TRUE] = 3, [JSON_FALSE] = 3,   [JSON_OBJECT] = 4, [JSON_ARRAY] = 5,
    };
    return &message->fields[members[json_typeof(value)]];
}

static ncs_status put_message(buffer *out, const model_message *message, json_t *value,
                              const field_path *path, body_place place) {
    if (place.level > TYPE_MAX_DEPTH) return fail_depth();
    switch (message->known) {
    case KNOWN_TIMESTAMP:
    case KNOWN_DURATION:
        if (!json_is_object(value)) return put_time(out, message, value, path);
        break;
    case KNOWN_FIELD_MASK:
        if (!json_is_object(value)) return put_mask(out, value, path);
        break;
    case KNOWN_WRAPPER:
    case KNOWN_STRUCT:
    case KNOWN_LIST_VALUE:
        return put_field(out, &message->fields[0], value, path, place);
    case KNOWN_ANY:
        if (json_object_get(value, "@type")) return put_any(out, message, value, path, place);
        break;
    case KNOWN_VALUE:
        return put_field(out, value_member(message, value), value, path, place);
    default:
        break;
    }
    return put_object(out, message, value, path, place);
}

static ncs_status put_opaque(buffer *out, const ncs_type *type, const json_t *value) {
    if (json_is_object(value) && !json_object_size(value)) return NCS_OK;
    const char *text = json_string_value(value);
    if (text && base64_parse(out, text, json_string_length(value))) return NCS_OK;
    return fail(NCS_INVALID, "type %s has no schema, so its body is {} or a base64 string",
                ncs_type_name(type));
}

static ncs_status fail_syntax(const json_error_t *error, const char *text, size_t length) {
    enum json_error_code code = json_error_code(error);
    /* jansson leaves the text empty on some of its failed allocations. */
    if (code == json_error_out_of_memory || !*error->text) return fail_memory();
    if (code == json_error_stack_overflow) return fail_depth();
    const char *remedy = json_syntax_remedy(error, text, length);
    if (error->line > 1)
        return fail(NCS_INVALID, "malformed JSON at line %d, column %d: %s%s", error->line,
                    error->column, error->text, remedy);
    return fail(NCS_INVALID, "malformed JSON at column %d: %s%s", error->column, error->text,
                remedy);
}

ncs_status body_from_json(const ncs_type *type, const type_finder *finder, const char *json,
                          size_t length, void **body, size_t *size) {
    if (!type || !json || !body || !size)
        return fail(NCS_INVALID, "ncs_body_from_json needs a type, text and places for the body");
    *body = NULL;
    *size = 0;
    size_t mark = length >= 3 && memcmp(json, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    json_error_t error;
    json_document document;
    if (!document_parse(&document, json + mark, length - mark, &error)) {
        document_free(&document);
        return fail_syntax(&error, json + mark, length - mark);
    }
    any_scope scope = {type_model_of(type), finder, NULL};
    body_place top = {1, &scope, &document};
    buffer out = {0};
    ncs_status status = type_root(type)
                            ? put_message(&out, type_root(type), document.root, NULL, top)
                            : put_opaque(&out, type, document.root);
    document_free(&document);
    char *bytes = NULL;
    if (!status) status = buffer_finish(&out, &bytes, size);
    buffer_free(&out);
    *body = bytes;
    return status;
}

ncs_status ncs_body_from_json(const ncs_type *type, const char *json, size_t length, void **body,
                              size_t *size) {
    return body_from_json(type, NULL, json, length, body, size);
}
