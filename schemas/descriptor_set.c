/* Types from a serialized FileDescriptorSet, as protoc and other languages' run-times write it.
 *
 * A file of an edition gives the schema that the same file in proto2 or proto3 would. Only if
 * neither could say the same does the schema need an edition, and keep the remaining features. */
#include <strings.h>

#include "schemas/declarations.h"
#include "schemas/descriptor_proto.h"
#include "schemas/draft.h"

typedef struct declared_oneof {
    char *name;
    feature_set features;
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
                              Ncs__Schema__Field *field, const declarations_entry **found) {
    uint64_t type = parts->numbers[PART_TYPE].bits;
    if (type && type != FIELD_MESSAGE && type != FIELD_ENUM && type != DECLARED_GROUP) {
        field->type = (Ncs__Schema__Field__Type)(type <= FIELD_SINT64 ? type : 0);
        return NCS_OK;
    }
    char *name = NULL;
    ncs_status status = copy_text(source->draft, &parts->bytes[PART_TYPE_NAME], &name);
    if (status) return status;
    const declarations_entry *target = *found = declarations_find(source->declarations, name);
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
                                   const feature_set *features, Ncs__Schema__Field *field) {
    Ncs__Schema__Message *message = source->message;
    uint64_t declared = parts->numbers[PART_CARDINALITY].bits;
    const field_record *oneof = &parts->numbers[PART_ONEOF];
    /* protoc gives a proto3 optional a made-up oneof, which is left out. */
    bool optional = parts->numbers[PART_PROTO3_OPTIONAL].bits != 0;
    if (declared == DECLARED_REPEATED) {
        field->cardinality = NCS__SCHEMA__FIELD__CARDINALITY__REPEATED;
    } else if (features->presence == PRESENCE_REQUIRED) {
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
    } else if (optional ||
               (features->presence == PRESENCE_EXPLICIT && !message->map_entry &&
                (message->proto2 || field->type != NCS__SCHEMA__FIELD__TYPE__MESSAGE))) {
        field->cardinality = NCS__SCHEMA__FIELD__CARDINALITY__OPTIONAL;
    }
    return NCS_OK;
}

static void fill_encoding(const feature_set *features, Ncs__Schema__Field *field) {
    const field_traits *traits = model_traits(field->type);
    field->packed = traits && traits->kind != RECORD_BYTES && features->packed &&
                    field->cardinality == NCS__SCHEMA__FIELD__CARDINALITY__REPEATED;
    field->unchecked_utf8 =
        field->type == NCS__SCHEMA__FIELD__TYPE__STRING && !features->checks_utf8;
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

/* Whether the syntax that its message resembles could not declare it. `target` may be NULL. */
static bool needs_edition(const Ncs__Schema__Message *owner, const Ncs__Schema__Field *field,
                          const declarations_entry *target) {
    if (field->type == NCS__SCHEMA__FIELD__TYPE__STRING && field->unchecked_utf8 != owner->proto2)
        return true;
    if (owner->proto2)
        return !field->cardinality && !field->oneof && !owner->map_entry &&
               field->type != NCS__SCHEMA__FIELD__TYPE__MESSAGE;
    return field->cardinality == NCS__SCHEMA__FIELD__CARDINALITY__REQUIRED ||
           *field->default_literal || (target && target->is_enum && target->features.closed);
}

static ncs_status fill_field(const message_source *source, const descriptor_parts *parts,
                             const feature_set *features, Ncs__Schema__Field *field) {
    uint64_t number = parts->numbers[PART_NUMBER].bits;
    field->number = number <= RECORD_MAX_NUMBER ? (uint32_t)number : 0;
    const declarations_entry *target = NULL;
    ncs_status status = copy_text(source->draft, &parts->bytes[PART_NAME], &field->name);
    if (!status)
        status = copy_text(source->draft, &parts->bytes[PART_JSON_NAME], &field->json_name);
    if (!status && model_is_camel_case(field->json_name, field->name)) *field->json_name = '\0';
    if (!status) status = fill_target(source, parts, field, &target);
    if (!status) status = fill_cardinality(source, parts, features, field);
    if (!status) status = fill_default(source->draft, &parts->bytes[PART_DEFAULT], field);
    if (status) return status;
    if (features->delimited && target && !target->is_enum && !target->map_entry &&
        !source->entry->map_entry)
        return fail(NCS_UNSUPPORTED,
                    "the field %.255s.%.255s has the delimited encoding, which is not supported; "
                    "give it features.message_encoding = LENGTH_PREFIXED",
                    source->entry->name, field->name);
    fill_encoding(features, field);
    if (features->edition >= EDITION_2023)
        source->draft->needs_edition |= needs_edition(source->message, field, target);
    return NCS_OK;
}

/* A migrated group is a delimited field that is named for a message declared beside it. */
static bool is_group(const message_source *source, const descriptor_parts *parts,
                     const feature_set *features) {
    if (features->edition < EDITION_2023) return features->delimited;
    if (!features->delimited || !source->entry->proto2) return false;
    const field_record *name = &parts->bytes[PART_NAME], *type = &parts->bytes[PART_TYPE_NAME];
    size_t scope = strlen(source->entry->name);
    return parts->numbers[PART_TYPE].bits != FIELD_ENUM && name->bits &&
           type->bits == scope + name->bits + 2 &&
           memcmp(type->data + 1, source->entry->name, scope) == 0 &&
           strncasecmp((const char *)type->data + scope + 2, (const char *)name->data,
                       name->bits) == 0;
}

static ncs_status add_field(const message_source *source, const field_record *descriptor) {
    descriptor_parts parts;
    ncs_status status = descriptor_split(descriptor, &parts);
    const field_record *oneof = &parts.numbers[PART_ONEOF];
    feature_set features = oneof->number && oneof->bits < source->oneof_count
                               ? source->oneofs[oneof->bits].features
                               : source->entry->features;
    if (!status) status = features_inherit(&features, SCOPE_FIELD, descriptor);
    if (status || is_group(source, &parts, &features)) return status;
    Ncs__Schema__Message *message = source->message;
    return fill_field(source, &parts, &features, message->fields[message->n_fields++]);
}

static ncs_status read_oneofs(message_source *source, size_t count) {
    source->oneofs = pool_array(&source->draft->pool, count, sizeof *source->oneofs);
    ncs_status status = source->oneofs ? NCS_OK : fail_memory();
    field_record rest = source->entry->descriptor, oneof;
    while (!status && descriptor_take(&rest, MESSAGE_ONEOF, &oneof)) {
        descriptor_parts parts;
        status = descriptor_split(&oneof, &parts);
        declared_oneof *group = &source->oneofs[source->oneof_count++];
        if (!status) status = copy_text(source->draft, &parts.bytes[PART_NAME], &group->name);
        group->features = source->entry->features;
        if (!status) status = features_inherit(&group->features, SCOPE_ONEOF, &oneof);
    }
    return status;
}

static ncs_status fill_message(schema_draft *draft, const type_declarations *declarations,
                               const declarations_entry *entry, Ncs__Schema__Message *message) {
    message->name = (char *)entry->name;
    message->package = (char *)entry->package;
    message->map_entry = entry->map_entry;
    message->proto2 = entry->proto2;
    message_source source = {
        .draft = draft, .declarations = declarations, .entry = entry, .message = message};
    descriptor_parts parts;
    ncs_status status = features_check_edition(&entry->features, entry->name);
    if (!status) status = descriptor_split(&entry->descriptor, &parts);
    if (!status) status = read_oneofs(&source, parts.counts[MESSAGE_ONEOF]);
    if (!status) status = draft_add_fields(draft, message, parts.counts[MESSAGE_FIELD]);
    message->n_fields = 0;
    field_record rest = entry->descriptor, field;
    while (!status && descriptor_take(&rest, MESSAGE_FIELD, &field))
        status = add_field(&source, &field);
    return status;
}

static ncs_status fill_enum(schema_draft *draft, const declarations_entry *entry,
                            Ncs__Schema__Enum *enumeration) {
    enumeration->name = (char *)entry->name;
    enumeration->package = (char *)entry->package;
    enumeration->closed = entry->features.closed;
    draft->needs_edition |= enumeration->closed != entry->proto2;
    descriptor_parts parts;
    ncs_status status = features_check_edition(&entry->features, entry->name);
    if (!status) status = descriptor_split(&entry->descriptor, &parts);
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

/* An enum field that may be left out, and declares no default, has its first label. Only in proto2
 * or in a closed enum can that be other than zero. */
static ncs_status fill_enum_defaults(schema_draft *draft) {
    const Ncs__Schema__Enum **enums =
        pool_array(&draft->pool, draft->enum_count, sizeof(Ncs__Schema__Enum *));
    if (!enums) return fail_memory();
    TABLE_EACH (each, &draft->definitions, draft_definition, in_table)
        if (each->enumeration.n_labels) enums[each->index] = &each->enumeration;
    TABLE_EACH (each, &draft->definitions, draft_definition, in_table) {
        for (size_t i = 0; i < each->message.n_fields; i++) {
            Ncs__Schema__Field *field = each->message.fields[i];
            const Ncs__Schema__Enum *target =
                field->type == NCS__SCHEMA__FIELD__TYPE__ENUM ? enums[field->target] : NULL;
            if (target && (each->message.proto2 || (target->closed && draft->needs_edition)) &&
                !*field->default_literal &&
                field->cardinality != NCS__SCHEMA__FIELD__CARDINALITY__REQUIRED &&
                field->cardinality != NCS__SCHEMA__FIELD__CARDINALITY__REPEATED)
                field->default_literal = target->labels[0]->name;
        }
    }
    return NCS_OK;
}

/* In proto2 and proto3 they follow from the syntax. */
static void drop_features(schema_draft *draft) {
    TABLE_EACH (each, &draft->definitions, draft_definition, in_table) {
        each->enumeration.closed = false;
        for (size_t i = 0; i < each->message.n_fields; i++)
            each->message.fields[i]->unchecked_utf8 = false;
    }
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
    if (!status && !draft.needs_edition) drop_features(&draft);
    if (!status) status = draft_finish(&draft, type);
    draft_free(&draft);
    declarations_free(&declarations);
    return status;
}
