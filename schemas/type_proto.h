/* Messages and enums as .proto text that compiles. */
#ifndef SCHEMAS_TYPE_PROTO_H
#define SCHEMAS_TYPE_PROTO_H

#include "schemas/model.h"

/* One of the two pointers is set. */
typedef struct schema_definition {
    const char *name;
    const model_message *message;
    const model_enum *enumeration;
} schema_definition;

/* Appends the definitions of one file, which are in order of name. */
void type_proto_put(buffer *out, const char *package, bool proto2,
                    const schema_definition *definitions, size_t count);

#endif
