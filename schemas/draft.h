/* An ncs.Schema being put together from descriptors of either sort. Its maker names the event's
 * message, then fills in each definition in turn, which may name more. Nothing recurses, so a long
 * chain of messages costs no stack. Start from {0}. */
#ifndef SCHEMAS_DRAFT_H
#define SCHEMAS_DRAFT_H

#include "base/table.h"
#include "schemas/model.h"
#include "schemas/schema.pb-c.h"
#include "schemas/type.h"

typedef struct draft_definition {
    const void *source;
    bool is_enum;
    uint32_t index;
    Ncs__Schema__Message message;
    Ncs__Schema__Enum enumeration;
    table_node in_table;
} draft_definition;

typedef struct schema_draft {
    memory_pool pool;
    table definitions; /* in the order they were named */
    uint32_t message_count, enum_count;
    bool needs_edition;
} schema_draft;

/* The index of the definition made from `source`, which is added empty if it is new. */
ncs_status draft_name(schema_draft *draft, const void *source, bool is_enum, uint32_t *index);

/* Give a definition that many blank fields, with room for as many oneofs, or blank labels. */
ncs_status draft_add_fields(schema_draft *draft, Ncs__Schema__Message *message, size_t count);
ncs_status draft_add_labels(schema_draft *draft, Ncs__Schema__Enum *enumeration, size_t count);

/* Appends bytes as a quoted .proto string. */
void draft_put_quoted(buffer *literal, const uint8_t *bytes, size_t size);

/* Makes `literal` the field's default, and frees it. */
ncs_status draft_set_default(schema_draft *draft, Ncs__Schema__Field *field, buffer *literal);

/* Makes the type. The text that the definitions point to must last until now. */
ncs_status draft_finish(schema_draft *draft, ncs_type **type);

void draft_free(schema_draft *draft);

#endif
