/* Creates, compares and frees event types, each a name with an optional schema. */
#include "schemas/type.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/macros.h"
#include "base/name.h"
#include "schemas/model.h"

struct ncs_type {
    atomic_size_t references;
    memory_pool pool;
    const char *name;
    const uint8_t *schema;
    size_t schema_size;
    type_model model;
    bool may_nest_too_deep;
};

/* Whether the message and all below it fit in `room` levels. Heights are remembered, 0 standing
 * for not yet known; a cycle simply runs out of room. */
static bool fits(const type_model *model, const model_message *message, unsigned room,
                 uint8_t *heights) {
    uint8_t *height = &heights[message - model->messages];
    if (*height || !room) return *height && *height <= room;
    uint8_t below = 0;
    for (size_t i = 0; i < message->field_count; i++) {
        const model_message *inner = message->fields[i].message;
        if (!inner) continue;
        if (!fits(model, inner, room - 1, heights)) return false;
        below = MAX(below, heights[inner - model->messages]);
    }
    *height = (uint8_t)(below + 1);
    return true;
}

static ncs_status resolve(ncs_type *type) {
    ncs_status status = model_decode(&type->pool, type->schema, type->schema_size, &type->model);
    if (status) return fail(status, "bad schema for type %s: %s", type->name, ncs_last_error());
    const model_message *root = type->model.messages;
    if (strcmp(root->name, type->name) != 0)
        return fail(NCS_INVALID, "bad schema for type %s: it describes %s", type->name, root->name);
    uint8_t *heights = pool_array(&type->pool, type->model.message_count, 1);
    if (!heights) return fail_memory();
    type->may_nest_too_deep = !fits(&type->model, root, TYPE_MAX_DEPTH, heights);
    return NCS_OK;
}

ncs_status type_decode(const char *name, const uint8_t *schema, size_t size, ncs_type **type) {
    *type = NULL;
    ncs_status status = name_check_word("type name", name);
    if (status) return status;
    if (size > TYPE_MAX_SCHEMA)
        return fail(NCS_TOO_LARGE, "the schema of type %s takes %zu bytes, and the limit is %d",
                    name, size, TYPE_MAX_SCHEMA);
    ncs_type *made = calloc(1, sizeof *made);
    if (!made) return fail_memory();
    atomic_init(&made->references, 1);
    made->name = pool_text(&made->pool, name, strlen(name));
    made->schema = (const uint8_t *)pool_text(&made->pool, schema, size);
    made->schema_size = size;
    if (!made->name || !made->schema) status = fail_memory();
    if (!status && size) status = resolve(made);
    if (status) ncs_type_release(&made);
    *type = made;
    return status;
}

ncs_status ncs_type_opaque(const char *name, ncs_type **type) {
    if (!type) return fail(NCS_INVALID, "ncs_type_opaque needs a place for the type");
    return type_decode(name, NULL, 0, type);
}

ncs_type *ncs_type_retain(const ncs_type *type) {
    ncs_type *shared = (ncs_type *)type;
    if (shared) atomic_fetch_add_explicit(&shared->references, 1, memory_order_relaxed);
    return shared;
}

void ncs_type_release(ncs_type **type) {
    if (!type || !*type) return;
    if (atomic_fetch_sub_explicit(&(*type)->references, 1, memory_order_acq_rel) == 1) {
        pool_free(&(*type)->pool);
        free(*type);
    }
    *type = NULL;
}

const char *ncs_type_name(const ncs_type *type) {
    return type ? type->name : "";
}

bool ncs_type_has_schema(const ncs_type *type) {
    return type && type->schema_size > 0;
}

const uint8_t *type_schema(const ncs_type *type, size_t *size) {
    *size = type->schema_size;
    return type->schema;
}

const type_model *type_model_of(const ncs_type *type) {
    return &type->model;
}

const model_message *type_root(const ncs_type *type) {
    return type->model.messages;
}

bool type_equal(const ncs_type *one, const ncs_type *other) {
    return one == other ||
           (one->schema_size == other->schema_size && strcmp(one->name, other->name) == 0 &&
            memcmp(one->schema, other->schema, one->schema_size) == 0);
}

static size_t count_fields_and_labels(const type_model *model) {
    size_t count = 0;
    for (size_t i = 0; i < model->message_count; i++) count += model->messages[i].field_count;
    for (size_t i = 0; i < model->enum_count; i++) count += model->enums[i].label_count;
    return count;
}

bool type_is_more_complete(const ncs_type *one, const ncs_type *other) {
    if (!other->schema_size) return one->schema_size > 0;
    return count_fields_and_labels(&one->model) > count_fields_and_labels(&other->model);
}

bool type_may_nest_too_deep(const ncs_type *type) {
    return type->may_nest_too_deep;
}

static ncs_status check_depth(const model_message *message, const uint8_t *at, const uint8_t *end,
                              unsigned level) {
    if (level > TYPE_MAX_DEPTH) return NCS_TOO_LARGE;
    while (at < end) {
        field_record record;
        if (!record_read(&at, end, &record)) return NCS_INVALID;
        if (record.kind != RECORD_BYTES) continue;
        const model_field *field = model_field_numbered(message, record.number);
        if (!field || !field->message) continue;
        ncs_status status = check_depth(field->message, record.data, at, level + 1);
        if (status) return status;
    }
    return NCS_OK;
}

ncs_status type_check_depth(const ncs_type *type, const uint8_t *body, size_t size) {
    if (!type->schema_size || !size) return NCS_OK;
    ncs_status status = check_depth(type_root(type), body, body + size, 1);
    if (status == NCS_TOO_LARGE)
        return fail(status, "the %s body nests deeper than %d levels", type->name, TYPE_MAX_DEPTH);
    return status ? fail(status, "the %s body is not well-formed protobuf", type->name) : NCS_OK;
}
