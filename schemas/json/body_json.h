/* Bodies to and from JSON, for a caller that has more schemas for the payloads of Any. */
#ifndef SCHEMAS_JSON_BODY_JSON_H
#define SCHEMAS_JSON_BODY_JSON_H

#include <ncs/type.h>

/* `find` gives a type whose schema has the message with this full name, or NULL. The type is
 * borrowed until the whole body is converted. */
typedef struct type_finder {
    const ncs_type *(*find)(void *user, const char *name);
    void *user;
} type_finder;

/* As ncs_body_to_json and ncs_body_from_json. `finder` may be NULL. */
ncs_status body_to_json(const ncs_type *type, const type_finder *finder, const void *body,
                        size_t size, char **json);
ncs_status body_from_json(const ncs_type *type, const type_finder *finder, const char *json,
                          size_t length, void **body, size_t *size);

#endif
