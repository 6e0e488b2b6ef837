/* Builds an ncs.Schema from protobuf descriptors, one definition at a time. */
#include "schemas/draft.h"

ncs_status draft_name(schema_draft *draft, const void *source, bool is_enum, uint32_t *index) {
    draft_definition *definition = table_find(&draft->definitions, &source, sizeof source);
    if (!definition) {
        definition = pool_array(&draft->pool, 1, sizeof *definition);
        if (!definition) return fail_memory();
        definition->source = source;
        definition->is_enum = is_enum;
        definition->index = is_enum ? draft->enum_count++ : draft->message_count++;
        ncs__schema__message__init(&definition->message);
        ncs__schema__enum__init(&definition->enumeration);
        if (!table_add(&draft->definitions, &definition->in_table, definition, &definition->source,
                       sizeof source))
            return fail_memory();
    }
    *index = definition->index;
    return NCS_OK;
}

ncs_status draft_add_fields(schema_draft *draft, Ncs__Schema__Message *message, size_t count) {
    Ncs__Schema__Field *fields = pool_array(&draft->pool, count, sizeof *fields);
    message->fields = pool_array(&draft->pool, count, sizeof(Ncs__Schema__Field *));
    message->oneofs = pool_array(&draft->pool, count, sizeof(char *));
    if (!fields || !message->fields || !message->oneofs) return fail_memory();
    for (size_t i = 0; i < count; i++) {
        ncs__schema__field__init(&fields[i]);
        message->fields[i] = &fields[i];
    }
    message->n_fields = count;
    return NCS_OK;
}

ncs_status draft_add_labels(schema_draft *draft, Ncs__Schema__Enum *enumeration, size_t count) {
    Ncs__Schema__Label *labels = pool_array(&draft->pool, count, sizeof *labels);
    enumeration->labels = pool_array(&draft->pool, count, sizeof(Ncs__Schema__Label *));
    if (!labels || !enumeration->labels) return fail_memory();
    for (size_t i = 0; i < count; i++) {
        ncs__schema__label__init(&labels[i]);
        enumeration->labels[i] = &labels[i];
    }
    enumeration->n_labels = count;
    return NCS_OK;
}

void draft_put_quoted(buffer *literal, const uint8_t *bytes, size_t size) {
    buffer_append(literal, "\"", 1);
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] == '"' || bytes[i] == '\\') buffer_append(literal, "\\", 1);
        if (bytes[i] >= ' ' && bytes[i] <= '~')
            buffer_append(literal, &bytes[i], 1);
        else
            buffer_printf(literal, "\\%03o", bytes[i]);
    }
    buffer_append(literal, "\"", 1);
}

ncs_status draft_set_default(schema_draft *draft, Ncs__Schema__Field *field, buffer *literal) {
    field->default_literal =
        literal->failed ? NULL : pool_text(&draft->pool, literal->data, literal->size);
    buffer_free(literal);
    return field->default_literal ? NCS_OK : fail_memory();
}

ncs_status draft_finish(schema_draft *draft, ncs_type **type) {
    Ncs__Schema schema = NCS__SCHEMA__INIT;
    schema.needs_edition = draft->needs_edition;
    schema.n_messages = draft->message_count;
    schema.n_enums = draft->enum_count;
    schema.messages = pool_array(&draft->pool, schema.n_messages, sizeof(Ncs__Schema__Message *));
    schema.enums = pool_array(&draft->pool, schema.n_enums, sizeof(Ncs__Schema__Enum *));
    if (!schema.messages || !schema.enums) return fail_memory();
    for (draft_definition *next = table_first(&draft->definitions); next;
         next = table_next(&next->in_table)) {
        if (next->is_enum)
            schema.enums[next->index] = &next->enumeration;
        else
            schema.messages[next->index] = &next->message;
    }
    uint8_t *bytes = pool_array(&draft->pool, ncs__schema__get_packed_size(&schema), 1);
    if (!bytes) return fail_memory();
    return type_decode(schema.messages[0]->name, bytes, ncs__schema__pack(&schema, bytes), type);
}

void draft_free(schema_draft *draft) {
    table_clear(&draft->definitions);
    pool_free(&draft->pool);
}
