/* Types from a serialized FileDescriptorSet, as protoc and other languages' run-times write it. */
#include "schemas/declarations.h"
#include "schemas/draft.h"

/* Field numbers and labels of descriptor.proto. */
enum { PART_NAME = 1, MESSAGE_FIELD = 2, MESSAGE_ONEOF = 8, ENUM_LABEL = 2, LABEL_NUMBER = 2 };
enum {
    PART_NUMBER = 3,
    PART_CARDINALITY = 4,
    PART_TYPE = 5,
    PART_TYPE_NAME = 6,
    PART_DEFAULT = 7,
    PART_OPTIONS = 8,
    PART_ONEOF = 9,
    PART_JSON_NAME = 10,
    PART_PROTO3_OPTIONAL = 17,
};
enum { DECLARED_REQUIRED = 2, DECLARED_REPEATED = 3, DECLARED_GROUP = 10, OPTION_PACKED = 2 };

typedef struct declared_oneof {
    char *name;
    uint32_t position; /* in the schema, from 1; 0 until a field is in it */
} declared_oneof;

/* The message being filled in. */
typedef struct message_source {
    schema_draft *draft;
    const type_declarations *declarations;
    const declarations_entry *entry;
    Ncs__Schema__Message *message;
    declared_oneof *oneofs;
    size_t oneof_count;
} message_source;

static ncs_status copy_text(schema_draft *draft, const field_record *text, char **copy) {
    *copy = pool_text(&draft->pool, text->data, text->bits);
    return *copy ? NCS_OK : fail_memory();
}

static ncs_status fill_target(const message_source *source, const descriptor_parts *parts,
                              Ncs__Schema__Field *field) {
    uint64_t type = parts->numbers[PART_TYPE].bits;
    if (type && type != FIELD_MESSAGE && type != FIELD_ENUM) {
        field->type = (Ncs__Schema__Field__Type)(type <= FIELD_SINT64 ? type : 0);
        return NCS_OK;
    }
    char *name = NULL;
    ncs_status status = copy_text(source->draft, &parts->bytes[PART_TYPE_NAME], &name);
    if (status) return status;
    const declarations_entry *target = declarations_find(source->declarations, name);
    if (!target)
        return fail(
            NCS_INVALID,
            "the descriptor set lacks %.255s, the type of %.255s.%.255s; make it with protoc "
            "--include_imports",
            name + (*name == '.'), source->entry->name, field->name);
    field->type = (Ncs__Schema__Field__Type)(target->is_enum ? FIELD_ENUM : FIELD_MESSAGE);
    return draft_name(source->draft, target, target->is_enum, &field->target);
}

static ncs_status fill_cardinality(const message_source *source, const descriptor_parts *parts,
                                   Ncs__Schema__Field *field) {
    Ncs__Schema__Message *message = source->message;
    uint64_t declared = parts->numbers[PART_CARDINALITY].bits;
    const field_record *oneof = &parts->numbers[PART_ONEOF];
    /* protoc gives a proto3 optional a made-up oneof, which is left out. */
    bool optional = parts->numbers[PART_PROTO3_OPTIONAL].bits != 0;
    if (declared == DECLARED_REPEATED) {
        field->cardinality = NCS__SCHEMA__FIELD__CARDINALITY__REPEATED;
    } else if (declared == DECLARED_REQUIRED) {
        field->cardinality = NCS__SCHEMA__FIELD__CARDINALITY__REQUIRED;
    } else if (oneof->number && !optional) {
        if (oneof->bits >= source->oneof_count)
            return fail(NCS_INVALID, "the descriptor set lacks the oneof of %.255s.%.255s",
                        message->name, field->name);
        declared_oneof *group = &source->oneofs[oneof->bits];
        if (!group->position) {
            message->oneofs[message->n_oneofs++] = group->name;
            group->position = (uint32_t)message->n_oneofs;
        }
        field->oneof = group->position;
    } else if (optional || (message->proto2 && !message->map_entry)) {
        field->cardinality = NCS__SCHEMA__FIELD__CARDINALITY__OPTIONAL;
    }
    return NCS_OK;
}

static ncs_status fill_packed(const message_source *source, const descriptor_parts *parts,
                              Ncs__Schema__Field *field) {
    descriptor_parts options;
    ncs_status status = descriptor_split(&parts->bytes[PART_OPTIONS], &options);
    const field_record *packed = &options.numbers[OPTION_PACKED];
    const field_traits *traits = model_traits(field->type);
    field->packed = traits && traits->kind != RECORD_BYTES &&
                    field->cardinality == NCS__SCHEMA__FIELD__CARDINALITY__REPEATED &&
                    (packed->number ? packed->bits != 0 : !source->message->proto2);
    return status;
}

/* A descriptor holds a string's default as it is, and that of bytes already escaped. */
static ncs_status fill_default(schema_draft *draft, const field_record *text,
                               Ncs__Schema__Field *field) {
    if (!text->number) return NCS_OK;
    buffer literal = {0};
    if (field->type == NCS__SCHEMA__FIELD__TYPE__STRING) {
        draft_put_quoted(&literal, text->data, text->bits);
    } else {
        size_t quotes = field->type == NCS__SCHEMA__FIELD__TYPE__BYTES;
        buffer_append(&literal, "\"", quotes);
        buffer_append(&literal, text->data, text->bits);
        buffer_append(&literal, "\"", quotes);
    }
    return draft_set_default(draft, field, &literal);
}

static ncs_status fill_field(const message_source *source, const descriptor_parts *parts,
                             Ncs__Schema__Field *field) {
    uint64_t number = parts->numbers[PART_NUMBER].bits;
    field->number = number <= RECORD_MAX_NUMBER ? (uint32_t)number : 0;
    ncs_status status = copy_text(source->draft, &parts->bytes[PART_NAME], &field->name);
    if (!status)
        status = copy_text(source->draft, &parts->bytes[PART_JSON_NAME], &field->json_name);
    if (!status && model_is_camel_case(field->json_name, field->name)) *field->json_name = '\0';
    if (!status) status = fill_target(source, parts, field);
    if (!status) status = fill_cardinality(source, parts, field);
    if (!status) status = fill_packed(source, parts, field);
    return status ? status : fill_default(source->draft, &parts->bytes[PART_DEFAULT], field);
}

static ncs_status read_oneofs(message_source *source, size_t count) {
    source->oneofs = pool_array(&source->draft->pool, count, sizeof *source->oneofs);
    ncs_status status = source->oneofs ? NCS_OK : fail_memory();
    field_record rest = source->entry->descriptor, oneof;
    while (!status && descriptor_take(&rest, MESSAGE_ONEOF, &oneof)) {
        descriptor_parts parts;
        status = descriptor_split(&oneof, &parts);
        char **name = &source->oneofs[source->oneof_count++].name;
        if (!status) status = copy_text(source->draft, &parts.bytes[PART_NAME], name);
    }
    return status;
}

static ncs_status fill_message(schema_draft *draft, const type_declarations *declarations,
                               const declarations_entry *entry, Ncs__Schema__Message *message) {
    message->name = (char *)entry->name;
    message->package = (char *)entry->package;
    message->map_entry = entry->map_entry;
    message->proto2 = !*entry->syntax || strcmp(entry->syntax, "proto2") == 0;
    if (!message->proto2 && strcmp(entry->syntax, "proto3") != 0)
        return fail(NCS_UNSUPPORTED, "%.255s has the syntax \"%.40s\"; use proto2 or proto3",
                    entry->name, entry->syntax);
    message_source source = {
        .draft = draft, .declarations = declarations, .entry = entry, .message = message};
    descriptor_parts parts;
    ncs_status status = descriptor_split(&entry->descriptor, &parts);
    if (!status) status = read_oneofs(&source, parts.counts[MESSAGE_ONEOF]);
    if (!status) status = draft_add_fields(draft, message, parts.counts[MESSAGE_FIELD]);
    message->n_fields = 0;
    field_record rest = entry->descriptor, field;
    while (!status && descriptor_take(&rest, MESSAGE_FIELD, &field)) {
        status = descriptor_split(&field, &parts);
        if (!status && parts.numbers[PART_TYPE].bits != DECLARED_GROUP)
            status = fill_field(&source, &parts, message->fields[message->n_fields++]);
    }
    return status;
}

static ncs_status fill_enum(schema_draft *draft, const declarations_entry *entry,
                            Ncs__Schema__Enum *enumeration) {
    enumeration->name = (char *)entry->name;
    enumeration->package = (char *)entry->package;
    descriptor_parts parts;
    ncs_status status = descriptor_split(&entry->descriptor, &parts);
    if (!status) status = draft_add_labels(draft, enumeration, parts.counts[ENUM_LABEL]);
    field_record rest = entry->descriptor, label;
    for (size_t i = 0; !status && descriptor_take(&rest, ENUM_LABEL, &label); i++) {
        status = descriptor_split(&label, &parts);
        enumeration->labels[i]->number = (int32_t)parts.numbers[LABEL_NUMBER].bits;
        if (!status)
            status = copy_text(draft, &parts.bytes[PART_NAME], &enumeration->labels[i]->name);
    }
    return status;
}

/* A proto2 enum field that may be left out, and declares no default, has its first label. */
static ncs_status fill_enum_defaults(schema_draft *draft) {
    char **firsts = pool_array(&draft->pool, draft->enum_count, sizeof *firsts);
    if (!firsts) return fail_memory();
    TABLE_EACH (each, &draft->definitions, draft_definition, in_table)
        if (each->enumeration.n_labels) firsts[each->index] = each->enumeration.labels[0]->name;
    TABLE_EACH (each, &draft->definitions, draft_definition, in_table) {
        for (size_t i = 0; each->message.proto2 && i < each->message.n_fields; i++) {
            Ncs__Schema__Field *field = each->message.fields[i];
            if (field->type == NCS__SCHEMA__FIELD__TYPE__ENUM && !*field->default_literal &&
                field->cardinality != NCS__SCHEMA__FIELD__CARDINALITY__REQUIRED &&
                field->cardinality != NCS__SCHEMA__FIELD__CARDINALITY__REPEATED &&
                firsts[field->target])
                field->default_literal = firsts[field->target];
        }
    }
    return NCS_OK;
}

ncs_status ncs_type_from_descriptor_set(const void *set, size_t size, const char *name,
                                        ncs_type **type) {
    if (type) *type = NULL;
    if (!type || !name || (!set && size))
        return fail(NCS_INVALID, "ncs_type_from_descriptor_set needs a set, a message's name and a "
                                 "place for the type");
    type_declarations declarations = {0};
    schema_draft draft = {0};
    const declarations_entry *root = NULL;
    uint32_t index = 0;
    ncs_status status = declarations_read(&declarations, set, size);
    if (!status) status = declarations_choose(&declarations, name, &root);
    if (!status) status = draft_name(&draft, root, false, &index);
    for (draft_definition *next = table_first(&draft.definitions); next && !status;
         next = table_next(&next->in_table))
        status = next->is_enum ? fill_enum(&draft, next->source, &next->enumeration)
                               : fill_message(&draft, &declarations, next->source, &next->message);
    if (!status) status = fill_enum_defaults(&draft);
    if (!status) status = draft_finish(&draft, type);
    draft_free(&draft);
    declarations_free(&declarations);
    return status;
}
