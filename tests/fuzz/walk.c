/* Copies a body field by field through the walker. The copy must print as the original does. */
#include "tests/fuzz/walk.h"

#include <stdlib.h>

#include "schemas/body.h"
#include "schemas/type.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/body_count.h"

/* Each of these gives false if the walker met malformed bytes. */
static bool copy_message(buffer *out, const body_view *view);

static bool copy_inner(buffer *out, const model_field *field, const body_view *inner) {
    size_t begun = record_begin(out, field->number);
    bool sound = copy_message(out, inner);
    record_end(out, begun);
    return sound;
}

static void copy_scalar(buffer *out, const model_field *field, body_value value) {
    if (field->kind == RECORD_BYTES) {
        size_t begun = record_begin(out, field->number);
        buffer_append(out, value.bytes.data, value.bytes.size);
        record_end(out, begun);
        return;
    }
    uint64_t bits = value.natural;
    if (field->type == FIELD_SINT32 || field->type == FIELD_SINT64)
        bits = bits << 1 ^ -(bits >> 63);
    if (field->type == FIELD_FLOAT) memcpy(&bits, &(float){(float)value.real}, sizeof(float));
    record_put_tag(out, field->number, field->kind);
    record_put_number(out, field->kind, bits);
}

static bool copy_single(buffer *out, const body_view *view, const model_field *field) {
    body_view inner = *view;
    body_value value;
    body_result result = field->message ? body_enter(&inner, field) : body_get(view, field, &value);
    if (result) return result == BODY_MISSING;
    if (field->message) return copy_inner(out, field, &inner);
    copy_scalar(out, field, value);
    return true;
}

static bool copy_entries(buffer *out, const body_view *view, const model_field *field,
                         buffer *found, size_t count) {
    body_entry *entries = (body_entry *)(void *)found->data;
    require(body_sort_entries(field, entries, found->size / sizeof *entries) == count);
    for (size_t i = 0; i < count; i++) {
        body_view inner = *view;
        body_result result = body_enter_entry(&inner, field, &entries[i].key);
        require(result != BODY_MISSING);
        if (result || !copy_inner(out, field, &inner)) return false;
    }
    return true;
}

static bool copy_repeated(buffer *out, const body_view *view, const model_field *field) {
    size_t count = 0, seen = 0;
    if (body_count(view, field, &count)) return false;
    body_list list;
    body_list_open(&list, view, field);
    buffer entries = {0};
    for (body_value element; body_list_next(&list, &element) == BODY_FOUND; seen++) {
        body_view inner = *view;
        body_entry entry;
        if (field->map) {
            require(!body_read_entry(field, &element, &entry));
            buffer_append(&entries, &entry, sizeof entry);
        } else if (!field->message) {
            copy_scalar(out, field, element);
        } else if (body_enter_element(&inner, field, &element) || !copy_inner(out, field, &inner)) {
            return false;
        }
    }
    require(field->map || seen == count);
    bool sound = !field->map || copy_entries(out, view, field, &entries, count);
    buffer_free(&entries);
    return sound;
}

static bool copy_message(buffer *out, const body_view *view) {
    for (size_t i = 0; i < view->message->field_count; i++) {
        const model_field *field = &view->message->fields[i];
        if (!(field->repeated ? copy_repeated : copy_single)(out, view, field)) return false;
    }
    return true;
}

/* What prints may still not read back: the printer shows what is there, and jansson takes no NUL in
 * a key. Two keys that are not UTF-8 may print alike. */
static bool has_excuse(const char *printed) {
    const char *error = ncs_last_error();
    return strstr(error, "is required") || strstr(error, "NUL byte in object key") ||
           (strstr(error, "duplicate object key") && strstr(printed, "\xef\xbf\xbd"));
}

void check_body(const ncs_type *type, const uint8_t *body, size_t size) {
    body_view view;
    body_open(&view, type_root(type), body, size);
    buffer copy = {0};
    bool sound = copy_message(&copy, &view);
    refused(type_check_depth(type, body, size));
    char *printed = NULL, *again = NULL;
    if (!refused(ncs_body_to_json(type, body, size, &printed))) {
        require(sound);
        require(!type_check_depth(type, copy.data, copy.size));
        require(!ncs_body_to_json(type, copy.data, copy.size, &again));
        require(strcmp(printed, again) == 0);
        require(json_reads_back(type, printed) || has_excuse(printed));
    }
    ncs_free(printed);
    ncs_free(again);
    buffer_free(&copy);
}
