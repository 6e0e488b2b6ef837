/* The payload of a google.protobuf.Any: finding its schema, and whether JSON can stand for it. */
#ifndef SCHEMAS_JSON_ANY_H
#define SCHEMAS_JSON_ANY_H

#include "schemas/json/body_json.h"
#include "schemas/model.h"

/* The schemas at hand: the event's own is outermost, and each enclosing payload adds its own. */
typedef struct any_scope {
    const type_model *model;
    const type_finder *finder; /* or NULL */
    const struct any_scope *outer;
} any_scope;

/* The message that a type URL names, or NULL. `inner` becomes the scope of the payload. */
const model_message *any_find(const any_scope *scope, const char *url, size_t length,
                              any_scope *inner);

/* Whether the payload is well-formed at this level, and reading its JSON would give all of it back.
 * No rule keeps the versions of a payload's type compatible, so it may have fields that `message`
 * lacks. */
bool any_fits(const model_message *message, const uint8_t *payload, size_t size, unsigned level);

#endif
