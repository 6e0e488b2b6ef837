/* Rewrites the files that protobuf-c's generator refuses as proto2: those with an edition or with
 * proto3's `optional`.
 *
 * A field with presence becomes `optional`, and gets protobuf-c's usual has_NAME. Proto2 has no
 * field without presence, but a `required` one has the same members in C. So such a field is
 * declared required, and listed for c_code.h to give it proto3's label in the generated table. */
#ifndef CLI_SCHEMA_LOWERING_H
#define CLI_SCHEMA_LOWERING_H

#include "clients/cli/schema/source_files.h"

/* Start from {0}. */
typedef struct plain_fields {
    memory_pool pool;
    table by_key;
} plain_fields;

/* Appends the file's descriptor to `out`, lowered if need be. Call it for a file's imports first.
 * NCS_INVALID for what protobuf-c cannot express. */
ncs_status lowering_put_file(const source_files *all, source_file *file, plain_fields *plain,
                             buffer *out);

/* Whether that field of the message, given by its full name, needs proto3's label. */
bool plain_fields_hold(const plain_fields *self, const char *message, size_t length,
                       unsigned long number);

void plain_fields_free(plain_fields *self);

#endif
