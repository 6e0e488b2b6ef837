/* A schema in memory, checked and with its references resolved. It belongs to its type and never
 * changes. Every name but a JSON name is made of letters, digits, underscores and dots. */
#ifndef SCHEMAS_MODEL_H
#define SCHEMAS_MODEL_H

#include "schemas/pool.h"
#include "schemas/record.h"
#include "schemas/type_limits.h"

/* Numbered as in schema.proto. */
typedef enum field_type {
    FIELD_DOUBLE = 1,
    FIELD_FLOAT = 2,
    FIELD_INT64 = 3,
    FIELD_UINT64 = 4,
    FIELD_INT32 = 5,
    FIELD_FIXED64 = 6,
    FIELD_FIXED32 = 7,
    FIELD_BOOL = 8,
    FIELD_STRING = 9,
    FIELD_MESSAGE = 11,
    FIELD_BYTES = 12,
    FIELD_UINT32 = 13,
    FIELD_ENUM = 14,
    FIELD_SFIXED32 = 15,
    FIELD_SFIXED64 = 16,
    FIELD_SINT32 = 17,
    FIELD_SINT64 = 18,
} field_type;

/* Which member of a body_value holds a field's values. */
typedef enum field_holds {
    HOLDS_INTEGER, /* signed integers and enums */
    HOLDS_NATURAL, /* unsigned integers, and booleans as 0 or 1 */
    HOLDS_REAL,
    HOLDS_BYTES, /* strings, bytes and encoded messages */
} field_holds;

/* The messages of google.protobuf that have a JSON form of their own. One is recognised only if it
 * has the fields that go with its name. */
typedef enum well_known {
    KNOWN_NONE,
    KNOWN_TIMESTAMP,
    KNOWN_DURATION,
    KNOWN_FIELD_MASK,
    KNOWN_WRAPPER,
    KNOWN_STRUCT,
    KNOWN_LIST_VALUE,
    KNOWN_VALUE,
    KNOWN_ANY,
} well_known;

typedef struct model_name {
    const char *name;
    size_t index;
} model_name;

typedef struct model_label {
    const char *name;
    int32_t number;
} model_label;

typedef struct model_enum {
    const char *name, *short_name, *package;
    const model_label *labels; /* by number, and an alias after the label it repeats */
    const model_name *by_name;
    size_t label_count;
    bool is_null; /* google.protobuf.NullValue */
    bool closed;  /* known only if the model needs an edition */
} model_enum;

typedef struct model_message model_message;

typedef struct model_field {
    uint32_t number;
    field_type type;
    record_kind kind; /* of one value, not packed */
    field_holds holds;
    uint32_t oneof; /* a position in the message's oneofs, from 1; 0 outside any */
    bool repeated;  /* maps too */
    bool map;       /* `message` then has two fields, the key and the value */
    bool presence;  /* missing when absent from the wire, rather than zero or empty */
    bool optional;  /* declared so */
    bool required;
    bool packed;
    bool unchecked_utf8;           /* known only if the model needs an edition */
    const model_message *message;  /* for FIELD_MESSAGE, and otherwise NULL */
    const model_enum *enumeration; /* for FIELD_ENUM, and otherwise NULL */
    const char *name;
    const char *json_name;       /* NULL unless known to differ from the lowerCamelCase name */
    const char *default_literal; /* as in .proto source, or NULL */
} model_field;

struct model_message {
    const char *name, *short_name, *package;
    const model_field *fields; /* by number */
    const model_name *by_name;
    size_t field_count;
    const char *const *oneofs; /* "" where the name is not known */
    size_t oneof_count;
    well_known known;
    bool map_entry;
    bool proto2;
};

typedef struct type_model {
    const model_message *messages; /* the event's own comes first */
    size_t message_count;          /* 0 for an opaque type */
    const model_enum *enums;
    size_t enum_count;
    bool needs_edition; /* it mixes the features of proto2 and proto3 */
} type_model;

/* Decodes and checks an ncs.Schema. All it allocates, even when it fails, is in `pool`. */
ncs_status model_decode(memory_pool *pool, const uint8_t *schema, size_t size, type_model *model);

/* Each lookup gives NULL if there is no such thing. */

static inline const model_field *model_field_numbered(const model_message *message,
                                                      uint32_t number) {
    size_t low = 0, high = message->field_count, usual = (size_t)number - 1;
    if (usual < high && message->fields[usual].number == number) return &message->fields[usual];
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (message->fields[middle].number == number) return &message->fields[middle];
        if (message->fields[middle].number < number)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

const model_message *model_message_named(const type_model *model,
                                         const char *name); /* no map entry */
const model_field *model_field_named(const model_message *message, const char *name);
const model_label *model_label_numbered(const model_enum *enumeration, int32_t number);
const model_label *model_label_named(const model_enum *enumeration, const char *name);

/* The labels in the order to declare them in. Zero, if there is one, comes first and the negative
 * ones last, since the first is the value of a field that is not on the wire. */
const model_label *model_label_listed(const model_enum *enumeration, size_t position);

/* Whether it is a single value that an edition declares with implicit presence. */
static inline bool model_is_implicit(const model_message *owner, const model_field *field) {
    return !field->presence && !field->repeated && !owner->map_entry;
}

/* Whether it is a string that need not be UTF-8, or a map with one. */
static inline bool model_has_unchecked_utf8(const model_field *field) {
    if (!field->map) return field->unchecked_utf8;
    return field->message->fields[0].unchecked_utf8 || field->message->fields[1].unchecked_utf8;
}

/* Whether the record is a value of the field, or a packed run of them. As in protobuf's own
 * parsers, a record of the right number and the wrong kind counts as an unknown field. */
static inline bool model_field_takes(const model_field *field, const field_record *record) {
    return record->number == field->number &&
           (record->kind == field->kind || (field->repeated && record->kind == RECORD_BYTES));
}

/* What is true of every field of one type. */
typedef struct field_traits {
    const char *keyword;
    record_kind kind;
    field_holds holds;
    bool wide; /* a 64-bit number */
} field_traits;

/* NULL if the number is no field_type. */
const field_traits *model_traits(uint32_t type);

/* Whether a field of this type may be the key of a map. */
bool model_is_key_type(uint32_t type);

/* "sint32", or the full name of the field's message or enum. */
const char *model_type_name(const model_field *field);

/* Whether `camel` is `name` with each underscore dropped and the letter after it raised. */
bool model_is_camel_case(const char *camel, const char *name);

#endif
