/* Looks up fields and enum labels in a decoded schema. */
#include "schemas/model.h"

#include <stdlib.h>

#include "base/macros.h"

static int compare_to_name(const void *name, const void *entry) {
    return strcmp(name, ((const model_name *)entry)->name);
}

const model_message *model_message_named(const type_model *model, const char *name) {
    for (size_t i = 0; i < model->message_count; i++) {
        const model_message *message = &model->messages[i];
        if (!message->map_entry && strcmp(message->name, name) == 0) return message;
    }
    return NULL;
}

const model_field *model_field_named(const model_message *message, const char *name) {
    const model_name *found =
        bsearch(name, message->by_name, message->field_count, sizeof *found, compare_to_name);
    return found ? &message->fields[found->index] : NULL;
}

const model_label *model_label_named(const model_enum *enumeration, const char *name) {
    const model_name *found = bsearch(name, enumeration->by_name, enumeration->label_count,
                                      sizeof *found, compare_to_name);
    return found ? &enumeration->labels[found->index] : NULL;
}

const model_label *model_label_numbered(const model_enum *enumeration, int32_t number) {
    /* Not bsearch, which may stop at an alias. */
    size_t low = 0, high = enumeration->label_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (enumeration->labels[middle].number < number)
            low = middle + 1;
        else
            high = middle;
    }
    bool found = low < enumeration->label_count && enumeration->labels[low].number == number;
    return found ? &enumeration->labels[low] : NULL;
}

const model_label *model_label_listed(const model_enum *enumeration, size_t position) {
    const model_label *zero = model_label_numbered(enumeration, 0);
    size_t first = zero ? (size_t)(zero - enumeration->labels) : 0;
    return &enumeration->labels[(first + position) % enumeration->label_count];
}

const field_traits *model_traits(uint32_t type) {
    static const field_traits traits[] = {
        [FIELD_DOUBLE] = {"double", RECORD_FIXED64, HOLDS_REAL, true},
        [FIELD_FLOAT] = {"float", RECORD_FIXED32, HOLDS_REAL, false},
        [FIELD_INT64] = {"int64", RECORD_VARINT, HOLDS_INTEGER, true},
        [FIELD_UINT64] = {"uint64", RECORD_VARINT, HOLDS_NATURAL, true},
        [FIELD_INT32] = {"int32", RECORD_VARINT, HOLDS_INTEGER, false},
        [FIELD_FIXED64] = {"fixed64", RECORD_FIXED64, HOLDS_NATURAL, true},
        [FIELD_FIXED32] = {"fixed32", RECORD_FIXED32, HOLDS_NATURAL, false},
        [FIELD_BOOL] = {"bool", RECORD_VARINT, HOLDS_NATURAL, false},
        [FIELD_STRING] = {"string", RECORD_BYTES, HOLDS_BYTES, false},
        [FIELD_MESSAGE] = {"message", RECORD_BYTES, HOLDS_BYTES, false},
        [FIELD_BYTES] = {"bytes", RECORD_BYTES, HOLDS_BYTES, false},
        [FIELD_UINT32] = {"uint32", RECORD_VARINT, HOLDS_NATURAL, false},
        [FIELD_ENUM] = {"enum", RECORD_VARINT, HOLDS_INTEGER, false},
        [FIELD_SFIXED32] = {"sfixed32", RECORD_FIXED32, HOLDS_INTEGER, false},
        [FIELD_SFIXED64] = {"sfixed64", RECORD_FIXED64, HOLDS_INTEGER, true},
        [FIELD_SINT32] = {"sint32", RECORD_VARINT, HOLDS_INTEGER, false},
        [FIELD_SINT64] = {"sint64", RECORD_VARINT, HOLDS_INTEGER, true},
    };
    return type < COUNT_OF(traits) && traits[type].keyword ? &traits[type] : NULL;
}

bool model_is_key_type(uint32_t type) {
    const field_traits *traits = model_traits(type);
    if (!traits || type == FIELD_ENUM) return false;
    return type == FIELD_STRING || traits->holds == HOLDS_INTEGER || traits->holds == HOLDS_NATURAL;
}

const char *model_type_name(const model_field *field) {
    if (field->message) return field->message->name;
    return field->enumeration ? field->enumeration->name : model_traits(field->type)->keyword;
}

bool model_is_camel_case(const char *camel, const char *name) {
    for (bool raise = false; *name; name++) {
        int expected = raise && *name >= 'a' && *name <= 'z' ? *name - 'a' + 'A' : *name;
        raise = *name == '_';
        if (!raise && *camel++ != expected) return false;
    }
    return *camel == '\0';
}
