/* Writes a schema as a serialized FileDescriptorSet. Fields and labels keep the order in which they
 * were declared wherever protobuf allows it, so that reading the set gives the same schema. */
#include <stdio.h>

#include "schemas/defaults.h"
#include "schemas/descriptor_proto.h"
#include "schemas/editions.h"
#include "schemas/export/schema_files.h"
#include "schemas/schema.pb-c.h"
#include "schemas/type.h"

typedef struct set_writer {
    buffer out;
    memory_pool pool;
    const type_model *model;
    const Ncs__Schema *declared; /* the same schema, before the model sorted it */
    bool *is_map_value;          /* for each enum */
    const schema_file *file;
    size_t next; /* the file's first definition that is not yet written */
} set_writer;

static void put_number(buffer *out, uint32_t number, int64_t value) {
    record_put_tag(out, number, RECORD_VARINT);
    record_put_number(out, RECORD_VARINT, (uint64_t)value);
}

static void put_bytes(buffer *out, uint32_t number, const void *bytes, size_t size) {
    size_t begun = record_begin(out, number);
    buffer_append(out, bytes, size);
    record_end(out, begun);
}

static void put_text(buffer *out, uint32_t number, const char *text) {
    put_bytes(out, number, text, strlen(text));
}

static void put_option(buffer *out, uint32_t options, uint32_t option, bool value) {
    size_t begun = record_begin(out, options);
    put_number(out, option, value);
    record_end(out, begun);
}

/* Messages */

/* A descriptor holds a string's default as it is, and that of bytes escaped but with no quotes. */
static void put_default(buffer *out, const model_field *field) {
    const char *literal = field->default_literal;
    size_t begun = record_begin(out, PART_DEFAULT), length = strlen(literal);
    if (field->holds != HOLDS_BYTES)
        buffer_append(out, literal, length);
    else if (field->type == FIELD_STRING)
        default_put_unquoted(out, literal);
    else if (length >= 2)
        buffer_append(out, literal + 1, length - 2);
    record_end(out, begun);
}

/* Protobuf gives each proto3 optional a oneof of its own. */
static bool has_own_oneof(const set_writer *writer, const model_field *field) {
    return field->optional && !writer->file->proto2 && !writer->file->is_edition;
}

static bool is_in_oneof(const set_writer *writer, const model_field *field) {
    return field->oneof || has_own_oneof(writer, field);
}

/* Those that differ from the defaults of edition 2023. */
static void put_features(buffer *out, const model_message *owner, const model_field *field) {
    if (field->required) features_put(out, SCOPE_FIELD, FEATURE_PRESENCE, PRESENCE_REQUIRED);
    if (model_is_implicit(owner, field))
        features_put(out, SCOPE_FIELD, FEATURE_PRESENCE, PRESENCE_IMPLICIT);
    if (field->repeated && field->kind != RECORD_BYTES && !field->packed)
        features_put(out, SCOPE_FIELD, FEATURE_REPEATED, REPEATED_EXPANDED);
    if (model_has_unchecked_utf8(field)) features_put(out, SCOPE_FIELD, FEATURE_UTF8, UTF8_NONE);
}

static void put_field(set_writer *writer, const model_message *owner, const model_field *field,
                      size_t oneof) {
    buffer *out = &writer->out;
    size_t begun = record_begin(out, MESSAGE_FIELD);
    put_text(out, PART_NAME, field->name);
    put_number(out, PART_NUMBER, field->number);
    bool is_edition = writer->file->is_edition;
    int singular = field->required && !is_edition ? DECLARED_REQUIRED : DECLARED_OPTIONAL;
    put_number(out, PART_CARDINALITY, field->repeated ? DECLARED_REPEATED : singular);
    put_number(out, PART_TYPE, field->type);
    if (field->message || field->enumeration) {
        size_t name = record_begin(out, PART_TYPE_NAME);
        buffer_printf(out, ".%s", model_type_name(field));
        record_end(out, name);
    }
    if (field->default_literal &&
        (is_edition ? field->presence : writer->file->proto2 && !owner->map_entry))
        put_default(out, field);
    if (is_edition)
        put_features(out, owner, field);
    else if (field->repeated && field->kind != RECORD_BYTES &&
             field->packed == writer->file->proto2)
        put_option(out, PART_OPTIONS, OPTION_PACKED, field->packed);
    if (is_in_oneof(writer, field)) put_number(out, PART_ONEOF, (int64_t)oneof);
    if (field->json_name) put_text(out, PART_JSON_NAME, field->json_name);
    if (has_own_oneof(writer, field)) put_number(out, PART_PROTO3_OPTIONAL, true);
    record_end(out, begun);
}

static bool has_member(const model_message *message, const char *name) {
    for (size_t i = 0; i < message->oneof_count; i++)
        if (strcmp(message->oneofs[i], name) == 0) return true;
    return model_field_named(message, name) != NULL;
}

/* Declares the oneof that holds the field, and makes up a name if it has none. */
static void put_oneof(buffer *out, const model_message *owner, const model_field *field) {
    const char *name = field->oneof ? owner->oneofs[field->oneof - 1] : "";
    char made[2 * TYPE_MAX_NAME];
    if (!*name) {
        size_t length =
            (size_t)(field->oneof ? snprintf(made, sizeof made, "oneof_%u", field->oneof)
                                  : snprintf(made, sizeof made, "_%s", field->name));
        for (; length + 1 < sizeof made && has_member(owner, made); length++)
            memcpy(made + length, "X", sizeof "X");
        name = made;
    }
    size_t begun = record_begin(out, MESSAGE_ONEOF);
    put_text(out, DEFINITION_NAME, name);
    record_end(out, begun);
}

/* The members of a oneof must follow each other, and the oneofs of optionals must come last. */
static void put_fields(set_writer *writer, const model_message *message) {
    const Ncs__Schema__Message *declared =
        writer->declared->messages[message - writer->model->messages];
    size_t count = message->field_count, named = 0;
    /* The positions of each oneof's first member and of each member's next, from 1. */
    size_t *first = pool_array(&writer->pool, message->oneof_count + 1, sizeof *first);
    size_t *next = pool_array(&writer->pool, count + 1, sizeof *next);
    const model_field **fields = pool_array(&writer->pool, count + 1, sizeof(model_field *));
    if (!first || !next || !fields) {
        writer->out.failed = true;
        return;
    }
    for (size_t i = count; i > 0; i--) {
        fields[i] = model_field_numbered(message, declared->fields[i - 1]->number);
        uint32_t oneof = fields[i]->oneof;
        if (!oneof) continue;
        named += !first[oneof];
        next[i] = first[oneof];
        first[oneof] = i;
    }
    for (size_t i = 1, oneofs = 0, optionals = 0; i <= count; i++) {
        if (!fields[i]->oneof) {
            put_field(writer, message, fields[i], named + optionals);
            optionals += has_own_oneof(writer, fields[i]);
        } else if (first[fields[i]->oneof] == i) {
            for (size_t member = i; member; member = next[member])
                put_field(writer, message, fields[member], oneofs);
            put_oneof(&writer->out, message, fields[i]);
            oneofs++;
        }
    }
    for (size_t i = 1; i <= count; i++)
        if (has_own_oneof(writer, fields[i])) put_oneof(&writer->out, message, fields[i]);
    if (message->map_entry) put_option(&writer->out, MESSAGE_OPTIONS, OPTION_MAP_ENTRY, true);
}

/* Enums */

static void put_label(buffer *out, const char *name, int32_t number) {
    size_t begun = record_begin(out, ENUM_LABEL);
    put_text(out, DEFINITION_NAME, name);
    put_number(out, LABEL_NUMBER, number);
    record_end(out, begun);
}

/* Protobuf-c lists the labels by number, but proto3 and maps need zero to come first. */
static void put_labels(set_writer *writer, const model_enum *enumeration) {
    size_t index = (size_t)(enumeration - writer->model->enums);
    bool closed = writer->file->is_edition ? enumeration->closed : writer->file->proto2;
    bool needs_zero = !closed || writer->is_map_value[index], has_alias = false;
    const model_label *zero = needs_zero ? model_label_numbered(enumeration, 0) : NULL;
    if (zero) put_label(&writer->out, zero->name, 0);
    for (size_t i = 0; i < enumeration->label_count; i++) {
        const Ncs__Schema__Label *label = writer->declared->enums[index]->labels[i];
        if (!zero || strcmp(label->name, zero->name) != 0)
            put_label(&writer->out, label->name, label->number);
        has_alias |= i && enumeration->labels[i - 1].number == enumeration->labels[i].number;
    }
    if (has_alias) put_option(&writer->out, ENUM_OPTIONS, OPTION_ALLOW_ALIAS, true);
    if (closed && writer->file->is_edition)
        features_put(&writer->out, SCOPE_ENUM, FEATURE_ENUM, ENUM_CLOSED);
}

static ncs_status find_map_values(set_writer *writer) {
    const type_model *model = writer->model;
    writer->is_map_value = pool_array(&writer->pool, model->enum_count, sizeof(bool));
    if (!writer->is_map_value) return fail_memory();
    for (size_t i = 0; i < model->message_count; i++) {
        const model_message *entry = &model->messages[i];
        if (entry->map_entry && entry->fields[1].enumeration)
            writer->is_map_value[entry->fields[1].enumeration - model->enums] = true;
    }
    return NCS_OK;
}

/* Files */

/* Writes the next definitions whose names start with `length` bytes of `scope`. An enclosing
 * message that the schema does not hold is written with no fields. */
static void put_scope(set_writer *writer, const char *scope, size_t length, bool is_nested) {
    while (writer->next < writer->file->definition_count) {
        const schema_definition *item = &writer->file->definitions[writer->next];
        if (is_nested &&
            (strncmp(item->name, scope, length - 1) != 0 || item->name[length - 1] != '.'))
            return;
        size_t own = strcspn(item->name + length, ".");
        bool is_whole = !item->name[length + own], is_enum = is_whole && item->enumeration;
        uint32_t in_message = is_enum ? MESSAGE_ENUM : MESSAGE_NESTED;
        uint32_t in_file = is_enum ? FILE_ENUM : FILE_MESSAGE;
        size_t begun = record_begin(&writer->out, is_nested ? in_message : in_file);
        put_bytes(&writer->out, DEFINITION_NAME, item->name + length, own);
        writer->next += is_whole;
        if (is_enum)
            put_labels(writer, item->enumeration);
        else if (is_whole)
            put_fields(writer, item->message);
        if (!is_enum) put_scope(writer, item->name, length + own + 1, true);
        record_end(&writer->out, begun);
    }
}

static void put_file(set_writer *writer, const schema_file *files, size_t index) {
    buffer *out = &writer->out;
    const schema_file *file = writer->file = &files[index];
    size_t begun = record_begin(out, SET_FILE);
    put_text(out, DEFINITION_NAME, file->name);
    if (*file->package) put_text(out, FILE_PACKAGE, file->package);
    for (size_t i = 0; i < file->import_count; i++)
        put_text(out, FILE_IMPORT, files[file->imports[i]].name);
    writer->next = 0;
    put_scope(writer, "", *file->package ? strlen(file->package) + 1 : 0, false);
    if (file->is_edition) {
        put_text(out, FILE_SYNTAX, "editions");
        put_number(out, FILE_EDITION, EDITION_2023);
    } else if (!file->proto2) {
        put_text(out, FILE_SYNTAX, "proto3");
    }
    record_end(out, begun);
}

ncs_status ncs_type_to_descriptor_set(const ncs_type *type, void **set, size_t *size) {
    if (set) *set = NULL;
    if (!type || !set || !size)
        return fail(NCS_INVALID,
                    "ncs_type_to_descriptor_set needs a type, and places for the set and its size");
    if (!ncs_type_has_schema(type))
        return fail(NCS_INVALID, "the type %s is opaque, so it has no descriptor set",
                    ncs_type_name(type));
    size_t schema_size = 0, count = 0;
    const uint8_t *schema = type_schema(type, &schema_size);
    Ncs__Schema *declared = ncs__schema__unpack(NULL, schema_size, schema);
    if (!declared) return fail_memory();
    set_writer writer = {.model = type_model_of(type), .declared = declared};
    const schema_file *files = NULL;
    ncs_status status = find_map_values(&writer);
    if (!status) status = schema_files_divide(&writer.pool, writer.model, &files, &count);
    for (size_t i = 0; !status && i < count; i++) put_file(&writer, files, i);
    pool_free(&writer.pool);
    ncs__schema__free_unpacked(declared, NULL);
    if (status)
        return fail(status, "cannot make a descriptor set of the type %s: %s", ncs_type_name(type),
                    ncs_last_error());
    char *bytes = NULL;
    status = buffer_finish(&writer.out, &bytes, size);
    *set = bytes;
    return status;
}
