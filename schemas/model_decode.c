/* Decodes an ncs.Schema into the model of model.h. The bytes may come from any peer, so this checks
 * everything that the model's users rely on. */
#include <stdlib.h>

#include "base/macros.h"
#include "base/name.h"
#include "schemas/model.h"
#include "schemas/schema.pb-c.h"

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

static ncs_status copy_text(memory_pool *pool, const char *text, const char **copy) {
    *copy = pool_text(pool, text, strlen(text));
    return *copy ? NCS_OK : fail_memory();
}

static ncs_status copy_name(memory_pool *pool, const char *name, bool dotted, const char **copy) {
    size_t length = strspn(name, dotted ? NAME_CHARACTERS "." : NAME_CHARACTERS);
    if (!length || name[length] || *name == '.' || name[length - 1] == '.' || strstr(name, ".."))
        return fail(NCS_INVALID, "\"%.80s\" is not a protobuf name", name);
    if (length > TYPE_MAX_NAME)
        return fail(NCS_INVALID, "the name \"%.40s...\" is longer than %d bytes", name,
                    TYPE_MAX_NAME);
    return copy_text(pool, name, copy);
}

static ncs_status copy_package(memory_pool *pool, const char *package, const char *name,
                               const char **copy) {
    size_t length = strlen(package);
    if (length && (strncmp(name, package, length) != 0 || name[length] != '.'))
        return fail(NCS_INVALID, "%s is not in its package \"%.80s\"", name, package);
    return copy_text(pool, package, copy);
}

static int compare_names(const void *one, const void *other) {
    return strcmp(((const model_name *)one)->name, ((const model_name *)other)->name);
}

static ncs_status sort_names(model_name *names, size_t count, const char *owner) {
    qsort(names, count, sizeof *names, compare_names);
    for (size_t i = 1; i < count; i++)
        if (strcmp(names[i - 1].name, names[i].name) == 0)
            return fail(NCS_INVALID, "%s declares %s twice", owner, names[i].name);
    return NCS_OK;
}

typedef struct ranked_label {
    model_label label;
    size_t position;
} ranked_label;

static int compare_labels(const void *left, const void *right) {
    const ranked_label *one = left, *other = right;
    if (one->label.number != other->label.number)
        return one->label.number < other->label.number ? -1 : 1;
    return (one->position > other->position) - (one->position < other->position);
}

static ncs_status decode_labels(memory_pool *pool, const Ncs__Schema__Enum *source,
                                model_enum *enumeration) {
    size_t count = source->n_labels;
    if (!count) return fail(NCS_INVALID, "the enum %s has no labels", enumeration->name);
    model_label *labels = pool_array(pool, count, sizeof *labels);
    model_name *names = pool_array(pool, count, sizeof *names);
    ranked_label *ranked = labels && names ? calloc(count, sizeof *ranked) : NULL;
    if (!ranked) return fail_memory();
    for (size_t i = 0; i < count; i++)
        ranked[i] = (ranked_label){{source->labels[i]->name, source->labels[i]->number}, i};
    qsort(ranked, count, sizeof *ranked, compare_labels);
    ncs_status status = NCS_OK;
    for (size_t i = 0; i < count && !status; i++) {
        labels[i].number = ranked[i].label.number;
        status = copy_name(pool, ranked[i].label.name, false, &labels[i].name);
        names[i] = (model_name){labels[i].name, i};
    }
    free(ranked);
    enumeration->labels = labels;
    enumeration->by_name = names;
    enumeration->label_count = count;
    return status ? status : sort_names(names, count, enumeration->name);
}

static ncs_status decode_enum(memory_pool *pool, const Ncs__Schema__Enum *source,
                              model_enum *enumeration) {
    ncs_status status = copy_name(pool, source->name, true, &enumeration->name);
    if (!status) status = copy_package(pool, source->package, source->name, &enumeration->package);
    if (status) return status;
    enumeration->short_name = name_last_part(enumeration->name);
    enumeration->closed = source->closed;
    enumeration->is_null = strcmp(source->name, "google.protobuf.NullValue") == 0;
    return decode_labels(pool, source, enumeration);
}

static const char *field_flaw(const Ncs__Schema *schema, const Ncs__Schema__Message *owner,
                              const Ncs__Schema__Field *field) {
    uint32_t type = field->type, cardinality = field->cardinality;
    if (field->number < 1 || field->number > RECORD_MAX_NUMBER) return "has a number out of range";
    if (!model_traits(type)) return "has an unknown type";
    if (cardinality > NCS__SCHEMA__FIELD__CARDINALITY__REPEATED)
        return "has an unknown cardinality";
    if ((type == FIELD_MESSAGE && field->target >= schema->n_messages) ||
        (type == FIELD_ENUM && field->target >= schema->n_enums))
        return "has a type that the schema lacks";
    if (type == FIELD_MESSAGE && schema->messages[field->target]->map_entry &&
        cardinality != NCS__SCHEMA__FIELD__CARDINALITY__REPEATED)
        return "is a map that is not repeated";
    if (field->oneof > owner->n_oneofs) return "is in a oneof that the message lacks";
    if (cardinality && (field->oneof || owner->map_entry))
        return "must be plain, being part of a oneof or of a map's entry";
    for (const char *next = field->default_literal; *next; next++)
        if (*next < ' ' || *next > '~') return "has a default that is not printable ASCII";
    return NULL;
}

static ncs_status decode_field(memory_pool *pool, const Ncs__Schema *schema,
                               const Ncs__Schema__Message *owner, const Ncs__Schema__Field *source,
                               const type_model *model, model_field *field) {
    ncs_status status = copy_name(pool, source->name, false, &field->name);
    if (status) return status;
    const char *flaw = field_flaw(schema, owner, source);
    if (flaw) return fail(NCS_INVALID, "the field %s.%s %s", owner->name, source->name, flaw);

    const field_traits *traits = model_traits(source->type);
    field->number = source->number;
    field->type = (field_type)source->type;
    field->kind = traits->kind;
    field->holds = traits->holds;
    field->oneof = source->oneof;
    field->repeated = source->cardinality == NCS__SCHEMA__FIELD__CARDINALITY__REPEATED;
    field->optional = source->cardinality == NCS__SCHEMA__FIELD__CARDINALITY__OPTIONAL;
    field->required = source->cardinality == NCS__SCHEMA__FIELD__CARDINALITY__REQUIRED;
    field->packed = source->packed && field->repeated && field->kind != RECORD_BYTES;
    field->unchecked_utf8 = source->unchecked_utf8 && field->type == FIELD_STRING;
    if (field->type == FIELD_ENUM) field->enumeration = &model->enums[source->target];
    if (field->type == FIELD_MESSAGE) {
        field->message = &model->messages[source->target];
        field->map = schema->messages[source->target]->map_entry;
    }
    field->presence = !field->repeated && !owner->map_entry &&
                      (field->optional || field->required || field->oneof || field->message);
    if (*source->json_name) status = copy_text(pool, source->json_name, &field->json_name);
    if (!status && *source->default_literal)
        status = copy_text(pool, source->default_literal, &field->default_literal);
    return status;
}

static int compare_fields(const void *left, const void *right) {
    uint32_t one = ((const model_field *)left)->number;
    uint32_t other = ((const model_field *)right)->number;
    return (one > other) - (one < other);
}

static ncs_status decode_fields(memory_pool *pool, const Ncs__Schema *schema,
                                const Ncs__Schema__Message *source, const type_model *model,
                                model_message *message) {
    size_t count = source->n_fields;
    model_field *fields = pool_array(pool, count, sizeof *fields);
    model_name *names = pool_array(pool, count, sizeof *names);
    if (!fields || !names) return fail_memory();
    for (size_t i = 0; i < count; i++) {
        ncs_status status =
            decode_field(pool, schema, source, source->fields[i], model, &fields[i]);
        if (status) return status;
    }
    qsort(fields, count, sizeof *fields, compare_fields);
    for (size_t i = 0; i < count; i++) {
        if (i && fields[i - 1].number == fields[i].number)
            return fail(NCS_INVALID, "%s uses the number %u twice", source->name, fields[i].number);
        names[i] = (model_name){fields[i].name, i};
    }
    if (source->map_entry && (count != 2 || fields[1].number != 2 || source->n_oneofs ||
                              !model_is_key_type(fields[0].type)))
        return fail(NCS_INVALID, "%s is not the key and value of a map", source->name);
    message->fields = fields;
    message->by_name = names;
    message->field_count = count;
    return sort_names(names, count, source->name);
}

static ncs_status decode_message(memory_pool *pool, const Ncs__Schema *schema,
                                 const Ncs__Schema__Message *source, const type_model *model,
                                 model_message *message) {
    ncs_status status = copy_name(pool, source->name, true, &message->name);
    if (!status) status = copy_package(pool, source->package, source->name, &message->package);
    if (status) return status;
    if (source->n_oneofs > source->n_fields)
        return fail(NCS_INVALID, "%s has more oneofs than fields", source->name);
    const char **oneofs = pool_array(pool, source->n_oneofs, sizeof *oneofs);
    if (!oneofs) return fail_memory();
    for (size_t i = 0; i < source->n_oneofs && !status; i++) {
        oneofs[i] = "";
        if (*source->oneofs[i]) status = copy_name(pool, source->oneofs[i], false, &oneofs[i]);
    }
    message->short_name = name_last_part(message->name);
    message->oneofs = oneofs;
    message->oneof_count = source->n_oneofs;
    message->map_entry = source->map_entry;
    message->proto2 = source->proto2;
    return status ? status : decode_fields(pool, schema, source, model, message);
}

enum { MOST_KNOWN_FIELDS = 6 };

static const struct known_shape {
    const char *name;
    well_known known;
    const char *fields[MOST_KNOWN_FIELDS]; /* the types of the fields numbered from 1 */
} known_shapes[] = {
    {"Any", KNOWN_ANY, {"string", "bytes"}},
    {"Timestamp", KNOWN_TIMESTAMP, {"int64", "int32"}},
    {"Duration", KNOWN_DURATION, {"int64", "int32"}},
    {"FieldMask", KNOWN_FIELD_MASK, {"string"}},
    {"DoubleValue", KNOWN_WRAPPER, {"double"}},
    {"FloatValue", KNOWN_WRAPPER, {"float"}},
    {"Int64Value", KNOWN_WRAPPER, {"int64"}},
    {"UInt64Value", KNOWN_WRAPPER, {"uint64"}},
    {"Int32Value", KNOWN_WRAPPER, {"int32"}},
    {"UInt32Value", KNOWN_WRAPPER, {"uint32"}},
    {"BoolValue", KNOWN_WRAPPER, {"bool"}},
    {"StringValue", KNOWN_WRAPPER, {"string"}},
    {"BytesValue", KNOWN_WRAPPER, {"bytes"}},
    {"Struct", KNOWN_STRUCT, {"message"}},
    {"ListValue", KNOWN_LIST_VALUE, {"message"}},
    {"Value", KNOWN_VALUE, {"enum", "double", "string", "bool", "message", "message"}},
};

static bool has_shape(const model_message *message, const struct known_shape *shape) {
    size_t count = 0;
    while (count < MOST_KNOWN_FIELDS && shape->fields[count]) count++;
    if (message->field_count != count) return false;
    bool map = shape->known == KNOWN_STRUCT, oneof = shape->known == KNOWN_VALUE;
    bool repeated = map || shape->known == KNOWN_LIST_VALUE || shape->known == KNOWN_FIELD_MASK;
    for (size_t i = 0; i < count; i++) {
        const model_field *field = &message->fields[i];
        if (field->number != i + 1 || field->repeated != repeated || field->map != map ||
            field->oneof != (uint32_t)oneof || field->presence != oneof ||
            strcmp(model_traits(field->type)->keyword, shape->fields[i]) != 0)
            return false;
    }
    return true;
}

static well_known recognise(const model_message *message) {
    static const char prefix[] = "google.protobuf.";
    if (strncmp(message->name, prefix, strlen(prefix)) != 0 || message->map_entry)
        return KNOWN_NONE;
    for (size_t i = 0; i < COUNT_OF(known_shapes); i++)
        if (strcmp(message->name + strlen(prefix), known_shapes[i].name) == 0 &&
            has_shape(message, &known_shapes[i]))
            return known_shapes[i].known;
    return KNOWN_NONE;
}

/* JSON tells a Value's members apart by their forms, so each must have the usual one. */
static bool has_usual_members(const model_message *value) {
    return value->fields[0].enumeration->is_null &&
           value->fields[4].message->known == KNOWN_STRUCT &&
           value->fields[5].message->known == KNOWN_LIST_VALUE;
}

static ncs_status decode_schema(memory_pool *pool, const Ncs__Schema *schema, type_model *model) {
    if (!schema->n_messages) return fail(NCS_INVALID, "it holds no message");
    model_message *messages = pool_array(pool, schema->n_messages, sizeof *messages);
    model_enum *enums = pool_array(pool, schema->n_enums, sizeof *enums);
    if (!messages || !enums) return fail_memory();
    *model =
        (type_model){messages, schema->n_messages, enums, schema->n_enums, schema->needs_edition};
    ncs_status status = NCS_OK;
    for (size_t i = 0; i < schema->n_enums && !status; i++) {
        status = decode_enum(pool, schema->enums[i], &enums[i]);
        /* An open enum always has a zero. */
        if (!status && schema->needs_edition)
            enums[i].closed |= !model_label_numbered(&enums[i], 0);
    }
    for (size_t i = 0; i < schema->n_messages && !status; i++) {
        status = decode_message(pool, schema, schema->messages[i], model, &messages[i]);
        if (!status) messages[i].known = recognise(&messages[i]);
    }
    for (size_t i = 0; i < schema->n_messages && !status; i++)
        if (messages[i].known == KNOWN_VALUE && !has_usual_members(&messages[i]))
            messages[i].known = KNOWN_NONE;
    return status;
}

ncs_status model_decode(memory_pool *pool, const uint8_t *schema, size_t size, type_model *model) {
    Ncs__Schema *unpacked = ncs__schema__unpack(NULL, size, schema);
    if (!unpacked) return fail(NCS_INVALID, "it is not an encoded ncs.Schema");
    ncs_status status = decode_schema(pool, unpacked, model);
    ncs__schema__free_unpacked(unpacked, NULL);
    return status;
}
