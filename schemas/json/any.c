/* Finds the schema of an Any's payload, and checks the payload against it. */
#include "schemas/json/any.h"

#include <unistr.h>

#include "schemas/json/well_known_model.h"
#include "schemas/type.h"

static const model_message *find_in_scope(const any_scope *scope, const char *name) {
    const model_message *found = scope->outer ? find_in_scope(scope->outer, name) : NULL;
    return found ? found : model_message_named(scope->model, name);
}

const model_message *any_find(const any_scope *scope, const char *url, size_t length,
                              any_scope *inner) {
    if (!length || memchr(url, '\0', length) || u8_check((const uint8_t *)url, length)) return NULL;
    const char *slash = memrchr(url, '/', length), *start = slash ? slash + 1 : url;
    size_t name_length = length - (size_t)(start - url);
    char name[TYPE_MAX_NAME + 1] = "";
    if (name_length > TYPE_MAX_NAME) return NULL;
    memcpy(name, start, name_length);

    *inner = *scope;
    const model_message *found = find_in_scope(scope, name);
    if (!found) found = model_message_named(&well_known_model, name);
    if (found || !scope->finder) return found;
    const ncs_type *type = scope->finder->find(scope->finder->user, name);
    if (!type) return NULL;
    *inner = (any_scope){type_model_of(type), scope->finder, scope};
    return model_message_named(inner->model, name);
}

static bool has_record(const uint8_t *at, const uint8_t *end, uint32_t number) {
    for (field_record record; record_read(&at, end, &record);)
        if (record.number == number) return true;
    return false;
}

static bool record_fits(const model_field *field, const field_record *record, unsigned level) {
    if (!field || !model_field_takes(field, record)) return false;
    if (field->message) return any_fits(field->message, record->data, record->bits, level + 1);
    return field->type != FIELD_STRING || !u8_check(record->data, record->bits);
}

bool any_fits(const model_message *message, const uint8_t *payload, size_t size, unsigned level) {
    if (level > TYPE_MAX_DEPTH) return false;
    const uint8_t *end = payload + size;
    for (const uint8_t *at = payload; at < end;) {
        field_record record;
        if (!record_read(&at, end, &record) ||
            !record_fits(model_field_numbered(message, record.number), &record, level))
            return false;
    }
    for (size_t i = 0; i < message->field_count; i++)
        if (message->fields[i].required && !has_record(payload, end, message->fields[i].number))
            return false;
    return true;
}
