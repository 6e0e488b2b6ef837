/* Types from the descriptors in protobuf-c's generated code. Those have no oneof names, map flag or
 * JSON names, so oneofs and maps are inferred. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/macros.h"
#include "schemas/draft.h"
#include "schemas/json_text.h"

static const field_type field_types[] = {
    [PROTOBUF_C_TYPE_INT32] = FIELD_INT32,       [PROTOBUF_C_TYPE_SINT32] = FIELD_SINT32,
    [PROTOBUF_C_TYPE_SFIXED32] = FIELD_SFIXED32, [PROTOBUF_C_TYPE_INT64] = FIELD_INT64,
    [PROTOBUF_C_TYPE_SINT64] = FIELD_SINT64,     [PROTOBUF_C_TYPE_SFIXED64] = FIELD_SFIXED64,
    [PROTOBUF_C_TYPE_UINT32] = FIELD_UINT32,     [PROTOBUF_C_TYPE_FIXED32] = FIELD_FIXED32,
    [PROTOBUF_C_TYPE_UINT64] = FIELD_UINT64,     [PROTOBUF_C_TYPE_FIXED64] = FIELD_FIXED64,
    [PROTOBUF_C_TYPE_FLOAT] = FIELD_FLOAT,       [PROTOBUF_C_TYPE_DOUBLE] = FIELD_DOUBLE,
    [PROTOBUF_C_TYPE_BOOL] = FIELD_BOOL,         [PROTOBUF_C_TYPE_ENUM] = FIELD_ENUM,
    [PROTOBUF_C_TYPE_STRING] = FIELD_STRING,     [PROTOBUF_C_TYPE_BYTES] = FIELD_BYTES,
    [PROTOBUF_C_TYPE_MESSAGE] = FIELD_MESSAGE,
};

static uint32_t type_of(const ProtobufCFieldDescriptor *field) {
    return (size_t)field->type < COUNT_OF(field_types) ? field_types[field->type] : 0;
}

static ncs_status fail_nameless(void) {
    return fail(NCS_INVALID, "the generated code holds no names: remove \"option optimize_for = "
                             "CODE_SIZE\" from the .proto file and its imports");
}

/* For `map<K, V> big_things`, protoc declares BigThingsEntry beside the field. */
static bool is_map(const ProtobufCMessageDescriptor *owner, const ProtobufCFieldDescriptor *field) {
    if (field->type != PROTOBUF_C_TYPE_MESSAGE || field->label != PROTOBUF_C_LABEL_REPEATED)
        return false;
    const ProtobufCMessageDescriptor *entry = field->descriptor;
    if (!entry->name || entry->n_fields != 2) return false;
    for (unsigned i = 0; i < 2; i++) {
        const ProtobufCFieldDescriptor *part = &entry->fields[i];
        if (part->id != i + 1 || strcmp(part->name, i ? "value" : "key") != 0 ||
            part->label == PROTOBUF_C_LABEL_REPEATED || part->label == PROTOBUF_C_LABEL_REQUIRED ||
            (part->flags & PROTOBUF_C_FIELD_FLAG_ONEOF))
            return false;
    }
    char snake[TYPE_MAX_NAME + sizeof "__entry"];
    size_t scope = strlen(owner->name), length = strlen(field->name);
    if (length > TYPE_MAX_NAME) return false;
    snake[0] = '_';
    memcpy(mempcpy(snake + 1, field->name, length), "_entry", sizeof "_entry");
    return model_is_key_type(type_of(&entry->fields[0])) &&
           strncmp(entry->name, owner->name, scope) == 0 && entry->name[scope] == '.' &&
           model_is_camel_case(entry->name + scope + 1, snake);
}

/* Another message may use a hand-written look-alike as a plain field, and then it is no entry. */
static bool is_map_entry(const schema_draft *draft, const ProtobufCMessageDescriptor *entry) {
    bool used = false;
    for (const draft_definition *next = table_first(&draft->definitions); next;
         next = table_next(&next->in_table)) {
        const ProtobufCMessageDescriptor *owner = next->source;
        for (unsigned i = 0; !next->is_enum && i < owner->n_fields; i++) {
            if (owner->fields[i].descriptor != entry) continue;
            if (!is_map(owner, &owner->fields[i])) return false;
            used = true;
        }
    }
    return used;
}

static void mark_maps(schema_draft *draft) {
    for (draft_definition *next = table_first(&draft->definitions); next;
         next = table_next(&next->in_table)) {
        Ncs__Schema__Message *message = &next->message;
        message->map_entry = message->n_fields == 2 &&
                             strcmp(message->fields[0]->name, "key") == 0 &&
                             is_map_entry(draft, next->source);
        for (size_t i = 0; message->map_entry && i < 2; i++)
            message->fields[i]->cardinality = NCS__SCHEMA__FIELD__CARDINALITY__PLAIN;
    }
}

static void put_real(buffer *out, double value, bool wide) {
    if (isnan(value))
        buffer_printf(out, "nan");
    else if (isinf(value))
        buffer_printf(out, "%sinf", value < 0 ? "-" : "");
    else if (wide)
        json_put_double(out, value);
    else
        json_put_float(out, (float)value);
}

static void put_default(buffer *out, const ProtobufCFieldDescriptor *field, const void *value) {
    const field_traits *traits = model_traits(type_of(field));
    if (!traits || field->type == PROTOBUF_C_TYPE_MESSAGE) return;
    if (field->type == PROTOBUF_C_TYPE_STRING) {
        draft_put_quoted(out, value, strlen(value));
    } else if (field->type == PROTOBUF_C_TYPE_BYTES) {
        const ProtobufCBinaryData *bytes = value;
        draft_put_quoted(out, bytes->data, bytes->len);
    } else if (field->type == PROTOBUF_C_TYPE_BOOL) {
        buffer_printf(out, "%s", *(const protobuf_c_boolean *)value ? "true" : "false");
    } else if (field->type == PROTOBUF_C_TYPE_ENUM) {
        const ProtobufCEnumValue *label =
            protobuf_c_enum_descriptor_get_value(field->descriptor, *(const int *)value);
        if (label && label->name) buffer_printf(out, "%s", label->name);
    } else if (traits->holds == HOLDS_REAL) {
        put_real(out, traits->wide ? *(const double *)value : *(const float *)value, traits->wide);
    } else if (traits->holds == HOLDS_INTEGER) {
        buffer_printf(out, "%" PRId64,
                      traits->wide ? *(const int64_t *)value : *(const int32_t *)value);
    } else {
        buffer_printf(out, "%" PRIu64,
                      traits->wide ? *(const uint64_t *)value : *(const uint32_t *)value);
    }
}

/* The members of a oneof share the struct member that says which of them is set. */
static uint32_t oneof_of(const ProtobufCMessageDescriptor *source, unsigned index,
                         Ncs__Schema__Message *message) {
    if (!(source->fields[index].flags & PROTOBUF_C_FIELD_FLAG_ONEOF)) return 0;
    for (unsigned i = 0; i < index; i++)
        if (message->fields[i]->oneof &&
            source->fields[i].quantifier_offset == source->fields[index].quantifier_offset)
            return message->fields[i]->oneof;
    message->oneofs[message->n_oneofs++] = (char *)"";
    return (uint32_t)message->n_oneofs;
}

static ncs_status fill_field(schema_draft *draft, const ProtobufCFieldDescriptor *source,
                             Ncs__Schema__Field *field) {
    field->name = (char *)source->name;
    field->number = source->id;
    field->type = (Ncs__Schema__Field__Type)type_of(source);
    field->packed = (source->flags & PROTOBUF_C_FIELD_FLAG_PACKED) != 0;
    if (source->label == PROTOBUF_C_LABEL_REPEATED)
        field->cardinality = NCS__SCHEMA__FIELD__CARDINALITY__REPEATED;
    else if (source->label == PROTOBUF_C_LABEL_REQUIRED)
        field->cardinality = NCS__SCHEMA__FIELD__CARDINALITY__REQUIRED;
    else if (source->label == PROTOBUF_C_LABEL_OPTIONAL && !field->oneof)
        field->cardinality = NCS__SCHEMA__FIELD__CARDINALITY__OPTIONAL;

    bool is_enum = source->type == PROTOBUF_C_TYPE_ENUM;
    if (is_enum || source->type == PROTOBUF_C_TYPE_MESSAGE) {
        ncs_status status = draft_name(draft, source->descriptor, is_enum, &field->target);
        if (status) return status;
    }
    /* A proto3 string has a default_value too, which nobody declared. */
    if (!source->default_value || source->label == PROTOBUF_C_LABEL_NONE) return NCS_OK;
    buffer literal = {0};
    put_default(&literal, source, source->default_value);
    return draft_set_default(draft, field, &literal);
}

/* An optional enum that declares no default has its first label. The descriptor has the labels by
 * number, so only a newly initialized message shows which one that is. */
static ncs_status fill_enum_defaults(schema_draft *draft, const ProtobufCMessageDescriptor *source,
                                     Ncs__Schema__Message *message) {
    if (!message->proto2 || !source->message_init) return NCS_OK;
    void *initial = malloc(source->sizeof_message);
    if (!initial) return fail_memory();
    source->message_init(initial);
    ncs_status status = NCS_OK;
    for (unsigned i = 0; i < source->n_fields && !status; i++) {
        const ProtobufCFieldDescriptor *field = &source->fields[i];
        if (field->type != PROTOBUF_C_TYPE_ENUM || field->label != PROTOBUF_C_LABEL_OPTIONAL ||
            field->default_value || message->fields[i]->oneof)
            continue;
        buffer literal = {0};
        put_default(&literal, field, (const char *)initial + field->offset);
        status = draft_set_default(draft, message->fields[i], &literal);
    }
    free(initial);
    return status;
}

/* The code of `ncs generate` has optional fields beside proto3's plain ones. Such a message is
 * proto3, unless it has more that only proto2 could declare. */
static bool is_proto3(const ProtobufCMessageDescriptor *source,
                      const Ncs__Schema__Message *message) {
    bool has_plain = false;
    for (unsigned i = 0; i < source->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &source->fields[i];
        has_plain |= field->label == PROTOBUF_C_LABEL_NONE;
        if (field->label == PROTOBUF_C_LABEL_NONE || field->label == PROTOBUF_C_LABEL_REPEATED)
            continue;
        if (field->label == PROTOBUF_C_LABEL_REQUIRED || field->default_value) return false;
        if (field->type != PROTOBUF_C_TYPE_ENUM) continue;
        const ProtobufCEnumValue *first = protobuf_c_enum_descriptor_get_value_by_name(
            field->descriptor, message->fields[i]->default_literal);
        if (!first || first->value) return false;
    }
    return has_plain;
}

static ncs_status fill_message(schema_draft *draft, const ProtobufCMessageDescriptor *source,
                               Ncs__Schema__Message *message) {
    if (!source->name) return fail_nameless();
    message->name = (char *)source->name;
    message->package = (char *)source->package_name;
    ncs_status status = draft_add_fields(draft, message, source->n_fields);
    for (unsigned i = 0; i < source->n_fields && !status; i++) {
        ProtobufCLabel label = source->fields[i].label;
        if (label == PROTOBUF_C_LABEL_OPTIONAL || label == PROTOBUF_C_LABEL_REQUIRED)
            message->proto2 = true;
        message->fields[i]->oneof = oneof_of(source, i, message);
        status = fill_field(draft, &source->fields[i], message->fields[i]);
    }
    if (!status) status = fill_enum_defaults(draft, source, message);
    if (status || !message->proto2 || !is_proto3(source, message)) return status;
    message->proto2 = false;
    for (unsigned i = 0; i < source->n_fields; i++)
        message->fields[i]->default_literal = (char *)"";
    return NCS_OK;
}

/* `values` has the first label of each number; the aliases are only in `values_by_name`. */
static ncs_status fill_enum(schema_draft *draft, const ProtobufCEnumDescriptor *source,
                            Ncs__Schema__Enum *enumeration) {
    if (!source->name) return fail_nameless();
    enumeration->name = (char *)source->name;
    enumeration->package = (char *)source->package_name;
    ncs_status status =
        draft_add_labels(draft, enumeration, (size_t)source->n_values + source->n_value_names);
    if (status) return status;
    size_t count = 0;
    for (; count < source->n_values; count++) {
        enumeration->labels[count]->name = (char *)source->values[count].name;
        enumeration->labels[count]->number = source->values[count].value;
    }
    for (unsigned i = 0; i < source->n_value_names; i++) {
        const ProtobufCEnumValueIndex *alias = &source->values_by_name[i];
        if (strcmp(alias->name, source->values[alias->index].name) == 0) continue;
        enumeration->labels[count]->name = (char *)alias->name;
        enumeration->labels[count++]->number = source->values[alias->index].value;
    }
    enumeration->n_labels = count;
    return NCS_OK;
}

ncs_status ncs_type_from_descriptor(const ProtobufCMessageDescriptor *descriptor, ncs_type **type) {
    if (!type) return fail(NCS_INVALID, "ncs_type_from_descriptor needs a place for the type");
    *type = NULL;
    if (!descriptor || descriptor->magic != PROTOBUF_C__MESSAGE_DESCRIPTOR_MAGIC)
        return fail(NCS_INVALID, "that is not a message's descriptor: pass the address of the "
                                 "generated package__message__descriptor");
    schema_draft draft = {0};
    uint32_t index = 0;
    ncs_status status = draft_name(&draft, descriptor, false, &index);
    for (draft_definition *next = table_first(&draft.definitions); next && !status;
         next = table_next(&next->in_table))
        status = next->is_enum ? fill_enum(&draft, next->source, &next->enumeration)
                               : fill_message(&draft, next->source, &next->message);
    if (!status) {
        mark_maps(&draft);
        status = draft_finish(&draft, type);
    }
    draft_free(&draft);
    return status;
}
