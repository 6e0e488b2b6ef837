/* Merges schemas by the full names of their definitions. */
#include "schemas/export/schema_union.h"

#include "schemas/draft.h"

/* The union while it is made. Each definition's source is its first version. */
typedef struct schema_union {
    schema_draft draft;
    table messages, enums; /* of union_name */
    ProtobufCAllocator allocator;
} schema_union;

typedef struct union_name {
    table_node in_table;
    draft_definition *definition;
} union_name;

static void *allocate(void *pool, size_t size) {
    return pool_array(pool, 1, size);
}

static void keep(void *pool, void *memory) {
    (void)pool;
    (void)memory;
}

/* The union's definition of that name, which starts empty. NULL when memory runs out. */
static draft_definition *definition_of(schema_union *self, const char *name, bool is_enum) {
    table *names = is_enum ? &self->enums : &self->messages;
    union_name *entry = table_find_text(names, name);
    if (entry) return entry->definition;
    uint32_t index = 0;
    entry = pool_array(&self->draft.pool, 1, sizeof *entry);
    if (!entry || draft_name(&self->draft, name, is_enum, &index) ||
        !table_add(names, &entry->in_table, entry, name, strlen(name)))
        return NULL;
    return entry->definition = table_find(&self->draft.definitions, (void *)&name, sizeof name);
}

/* A copy of an array of `count` pointers, with room for `more`. NULL when memory runs out. */
static void *grown(schema_union *self, const void *items, size_t count, size_t more) {
    void *copy = pool_array(&self->draft.pool, count + more, sizeof(void *));
    return copy && count ? memcpy(copy, items, count * sizeof(void *)) : copy;
}

static ncs_status add_enum(schema_union *self, const Ncs__Schema__Enum *added) {
    draft_definition *definition = definition_of(self, added->name, true);
    if (!definition) return fail_memory();
    Ncs__Schema__Enum *into = &definition->enumeration;
    size_t had = into->n_labels;
    into->name = added->name;
    into->package = added->package;
    if (!(into->labels = grown(self, (void *)into->labels, had, added->n_labels)))
        return fail_memory();
    for (size_t i = 0; i < added->n_labels; i++) {
        size_t twin = 0;
        while (twin < had && into->labels[twin]->number != added->labels[i]->number) twin++;
        if (twin == had) into->labels[into->n_labels++] = added->labels[i];
    }
    return NCS_OK;
}

static const Ncs__Schema__Field *field_numbered(const Ncs__Schema__Message *message, size_t among,
                                                uint32_t number) {
    for (size_t i = 0; i < among; i++)
        if (message->fields[i]->number == number) return message->fields[i];
    return NULL;
}

static ncs_status retarget(schema_union *self, const Ncs__Schema *from, Ncs__Schema__Field *field) {
    bool is_enum = field->type == NCS__SCHEMA__FIELD__TYPE__ENUM;
    if (!is_enum && field->type != NCS__SCHEMA__FIELD__TYPE__MESSAGE) return NCS_OK;
    const char *name =
        is_enum ? from->enums[field->target]->name : from->messages[field->target]->name;
    const draft_definition *target = definition_of(self, name, is_enum);
    if (!target) return fail_memory();
    field->target = target->index;
    return NCS_OK;
}

static ncs_status add_message(schema_union *self, const Ncs__Schema *from,
                              const Ncs__Schema__Message *added) {
    draft_definition *definition = definition_of(self, added->name, false);
    if (!definition) return fail_memory();
    Ncs__Schema__Message *into = &definition->message;
    size_t had = into->n_fields;
    into->name = added->name;
    into->package = added->package;
    into->map_entry = added->map_entry;
    into->proto2 |= added->proto2;
    into->fields = grown(self, (void *)into->fields, had, added->n_fields);
    into->oneofs = grown(self, (void *)into->oneofs, into->n_oneofs, added->n_oneofs);
    /* For each oneof of the added version, its position in the union. */
    uint32_t *oneofs = pool_array(&self->draft.pool, added->n_oneofs + 1, sizeof *oneofs);
    if (!into->fields || !into->oneofs || !oneofs) return fail_memory();
    for (size_t i = 0; i < added->n_fields; i++) {
        const Ncs__Schema__Field *twin = field_numbered(into, had, added->fields[i]->number);
        if (twin && added->fields[i]->oneof) oneofs[added->fields[i]->oneof] = twin->oneof;
    }
    ncs_status status = NCS_OK;
    for (size_t i = 0; i < added->n_fields && !status; i++) {
        Ncs__Schema__Field *field = added->fields[i];
        if (field_numbered(into, had, field->number)) continue;
        if (field->oneof && !oneofs[field->oneof]) {
            into->oneofs[into->n_oneofs++] = added->oneofs[field->oneof - 1];
            oneofs[field->oneof] = (uint32_t)into->n_oneofs;
        }
        field->oneof = oneofs[field->oneof];
        into->proto2 |= *field->default_literal ||
                        field->cardinality == NCS__SCHEMA__FIELD__CARDINALITY__REQUIRED;
        into->fields[into->n_fields++] = field;
        status = retarget(self, from, field);
    }
    return status;
}

static ncs_status add_type(schema_union *self, const ncs_type *type) {
    size_t size = 0;
    const uint8_t *bytes = type_schema(type, &size);
    const Ncs__Schema *schema = ncs__schema__unpack(&self->allocator, size, bytes);
    if (!schema) return fail_memory();
    ncs_status status = NCS_OK;
    for (size_t i = 0; i < schema->n_messages && !status; i++)
        status = add_message(self, schema, schema->messages[i]);
    for (size_t i = 0; i < schema->n_enums && !status; i++)
        status = add_enum(self, schema->enums[i]);
    return status;
}

/* The union with the message of `type` first, and so as a version of that type. */
static ncs_status unite_from(const ncs_type *type, const ncs_type *const *types, size_t count,
                             ncs_type **united) {
    schema_union self = {.allocator = {allocate, keep, &self.draft.pool}};
    ncs_status status = definition_of(&self, ncs_type_name(type), false) ? NCS_OK : fail_memory();
    for (size_t i = 0; i < count && !status; i++) status = add_type(&self, types[i]);
    if (!status) status = draft_finish(&self.draft, united);
    table_clear(&self.messages);
    table_clear(&self.enums);
    draft_free(&self.draft);
    return status;
}

ncs_status schema_union_make(const ncs_type *const *types, size_t count, ncs_type **united) {
    ncs_status status = NCS_OK;
    *united = NULL;
    for (size_t i = count; i > 0 && !status; i--) {
        ncs_type_release(united);
        status = unite_from(types[i - 1], types, count, united);
        if (!status) status = type_check_compatible(types[i - 1], *united);
    }
    if (status) ncs_type_release(united);
    return status && status != NCS_NO_MEMORY ? NCS_CONFLICT : status;
}
