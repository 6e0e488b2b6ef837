/* Compares and describes fields' default values: what a reader gets for a field that is not on the
 * wire. */
#ifndef SCHEMAS_DEFAULTS_H
#define SCHEMAS_DEFAULTS_H

#include "schemas/model.h"

/* A field that is neither repeated nor a message, and the message that declares it. */
typedef struct scalar_field {
    const model_message *owner;
    const model_field *field;
} scalar_field;

/* Whether two fields of one type have the same default, however each spells it. A default as
 * protobuf-c shortens it equals the whole one, and an enum's default that its schema does not tell
 * equals any of its labels. */
bool defaults_agree(scalar_field one, scalar_field other);

/* The default in words for an error, borrowed from the schema. */
const char *default_describe(scalar_field of);

/* Appends the bytes that a quoted literal stands for. */
void default_put_unquoted(buffer *out, const char *literal);

#endif
