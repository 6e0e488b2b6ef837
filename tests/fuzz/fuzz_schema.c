/* Schemas, in our own encoding and as descriptor sets. A type that is taken is then put to every
 * use, so that a gap in the checks shows. schemas.proto has the form of an input. */
#include <stdlib.h>

#include "base/text.h"
#include "ncservice/filter/filter.h"
#include "schemas/model.h"
#include "schemas/type.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/walk.h"

enum { PART_OWN = 1, PART_SET, PART_BODY, PART_FILTER, PART_ENCODED_SET };

static ncs_type *read_type(const field_record *part) {
    uint8_t *bytes = copy_exactly(part->data, part->bits);
    ncs_type *type = NULL;
    bool failed = refused(part->number == PART_OWN
                              ? type_decode("t.E", bytes, part->bits, &type)
                              : ncs_type_from_descriptor_set(bytes, part->bits, "E", &type));
    require(failed == !type);
    free(bytes);
    return type;
}

static void check_travels(const ncs_type *type) {
    size_t size = 0;
    const uint8_t *schema = type_schema(type, &size);
    ncs_type *again = NULL;
    require(!type_decode(ncs_type_name(type), schema, size, &again));
    require(type_equal(type, again) && !type_check_compatible(type, again));
    ncs_type_release(&again);
}

static void check_shown(const ncs_type *type) {
    char *text = NULL;
    require(!ncs_type_to_json(type, &text));
    require_inert(text);
    json_t *parsed = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
    require(json_is_object(parsed));
    json_decref(parsed);
    ncs_free(text);

    require(!ncs_type_to_proto(type, &text));
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        if (*line) require_inert(line);
    ncs_free(text);
}

static void try_filter(const ncs_type *type, const field_record *text, const field_record *body) {
    char *source = strndup((const char *)text->data, text->bits);
    filter *compiled = NULL;
    bound_filter *bound = NULL;
    if (!refused(filter_compile(source, &compiled))) {
        require(!filter_bind(compiled, "ALMA", type, &bound));
        filter_event event = {.body = body->data, .body_size = body->bits};
        filter_fault fault;
        char reason[ERROR_SIZE] = "none";
        if (filter_run(bound, &event, &fault) == FILTER_FAILED)
            filter_explain(bound, &fault, reason, sizeof reason);
        require_inert(reason);
    }
    filter_unbind(&bound);
    filter_free(&compiled);
    free(source);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    field_record body = {.data = data}, text = {.data = data}, part;
    for (const uint8_t *at = data; record_read(&at, data + size, &part);) {
        if (part.kind == RECORD_BYTES && part.number == PART_BODY) body = part;
        if (part.kind == RECORD_BYTES && part.number == PART_FILTER) text = part;
    }
    ncs_type *previous = NULL;
    for (const uint8_t *at = data; record_read(&at, data + size, &part);) {
        bool is_type = part.number <= PART_SET || part.number == PART_ENCODED_SET;
        ncs_type *type = part.kind == RECORD_BYTES && is_type ? read_type(&part) : NULL;
        if (!type) continue;
        check_travels(type);
        check_shown(type);
        if (ncs_type_has_schema(type)) check_body(type, body.data, body.bits);
        try_filter(type, &text, &body);
        if (previous)
            require(refused(type_check_compatible(type, previous)) ==
                    refused(type_check_compatible(previous, type)));
        ncs_type_release(&previous);
        previous = type;
    }
    ncs_type_release(&previous);
    return 0;
}
