/* The well-known types, written out as model_decode would build them. */
#include "schemas/json/well_known_model.h"

#include "base/macros.h"

#define GOOGLE "google.protobuf"

enum { STRUCT, STRUCT_ENTRY, VALUE, LIST_VALUE, MESSAGE_COUNT = 18 };

static const model_message messages[MESSAGE_COUNT];

static const model_enum null_value = {
    .name = GOOGLE ".NullValue",
    .short_name = "NullValue",
    .package = GOOGLE,
    .labels = &(const model_label){"NULL_VALUE", 0},
    .by_name = &(const model_name){"NULL_VALUE", 0},
    .label_count = 1,
    .is_null = true,
};

/* clang-format off */
#define FIELD(n, called, of, wire, held) \
    .number = (n), .name = (called), .type = FIELD_##of, .kind = RECORD_##wire, .holds = HOLDS_##held
#define STRING(n, called) FIELD(n, called, STRING, BYTES, BYTES)
#define NESTED(n, called, index) FIELD(n, called, MESSAGE, BYTES, BYTES), .message = &messages[index]
#define MEMBER .oneof = 1, .presence = true

#define MESSAGE(called, as) \
    .name = GOOGLE "." called, .short_name = (called), .package = GOOGLE, .known = (as)
#define FIELDS(...) \
    .fields = (const model_field[]){__VA_ARGS__}, \
    .field_count = sizeof((const model_field[]){__VA_ARGS__}) / sizeof(model_field)
#define BY_NAME(...) .by_name = (const model_name[]){__VA_ARGS__}

#define TIME(called, as) \
    {MESSAGE(called, as), BY_NAME({"nanos", 1}, {"seconds", 0}), \
     FIELDS({FIELD(1, "seconds", INT64, VARINT, INTEGER)}, {FIELD(2, "nanos", INT32, VARINT, INTEGER)})}
#define WRAPPER(called, of, wire, held) \
    {MESSAGE(called, KNOWN_WRAPPER), BY_NAME({"value", 0}), FIELDS({FIELD(1, "value", of, wire, held)})}

static const model_message messages[MESSAGE_COUNT] = {
    [STRUCT] = {MESSAGE("Struct", KNOWN_STRUCT), BY_NAME({"fields", 0}),
        FIELDS({NESTED(1, "fields", STRUCT_ENTRY), .repeated = true, .map = true})},
    [STRUCT_ENTRY] = {MESSAGE("Struct.FieldsEntry", KNOWN_NONE), .map_entry = true,
        BY_NAME({"key", 0}, {"value", 1}), FIELDS({STRING(1, "key")}, {NESTED(2, "value", VALUE)})},
    [VALUE] = {MESSAGE("Value", KNOWN_VALUE), .oneofs = (const char *const[]){"kind"}, .oneof_count = 1,
        BY_NAME({"bool_value", 3}, {"list_value", 5}, {"null_value", 0}, {"number_value", 1},
                {"string_value", 2}, {"struct_value", 4}),
        FIELDS({FIELD(1, "null_value", ENUM, VARINT, INTEGER), MEMBER, .enumeration = &null_value},
               {FIELD(2, "number_value", DOUBLE, FIXED64, REAL), MEMBER},
               {STRING(3, "string_value"), MEMBER},
               {FIELD(4, "bool_value", BOOL, VARINT, NATURAL), MEMBER},
               {NESTED(5, "struct_value", STRUCT), MEMBER},
               {NESTED(6, "list_value", LIST_VALUE), MEMBER})},
    [LIST_VALUE] = {MESSAGE("ListValue", KNOWN_LIST_VALUE), BY_NAME({"values", 0}),
        FIELDS({NESTED(1, "values", VALUE), .repeated = true})},
    {MESSAGE("Any", KNOWN_ANY), BY_NAME({"type_url", 0}, {"value", 1}),
        FIELDS({STRING(1, "type_url")}, {FIELD(2, "value", BYTES, BYTES, BYTES)})},
    {MESSAGE("FieldMask", KNOWN_FIELD_MASK), BY_NAME({"paths", 0}),
        FIELDS({STRING(1, "paths"), .repeated = true})},
    /* Its arrays hold nothing, but may not be NULL. */
    {MESSAGE("Empty", KNOWN_NONE), BY_NAME({"", 0}), .fields = &(const model_field){0}},
    TIME("Timestamp", KNOWN_TIMESTAMP),
    TIME("Duration", KNOWN_DURATION),
    WRAPPER("DoubleValue", DOUBLE, FIXED64, REAL),
    WRAPPER("FloatValue", FLOAT, FIXED32, REAL),
    WRAPPER("Int64Value", INT64, VARINT, INTEGER),
    WRAPPER("UInt64Value", UINT64, VARINT, NATURAL),
    WRAPPER("Int32Value", INT32, VARINT, INTEGER),
    WRAPPER("UInt32Value", UINT32, VARINT, NATURAL),
    WRAPPER("BoolValue", BOOL, VARINT, NATURAL),
    WRAPPER("StringValue", STRING, BYTES, BYTES),
    WRAPPER("BytesValue", BYTES, BYTES, BYTES),
};
/* clang-format on */

const type_model well_known_model = {.messages = messages,
                                     .message_count = COUNT_OF(messages),
                                     .enums = &null_value,
                                     .enum_count = 1};
