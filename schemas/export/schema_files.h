/* Divides a schema's messages and enums into .proto files that protobuf's own tools accept. A
 * schema does not tell which files it came from.
 *
 * Each package is one file, and protobuf's well-known types have their usual files. A package is
 * divided further only if it mixes proto2 and proto3, or if its imports would form a cycle. If
 * the schema needs an edition, all files but the well-known ones have one. */
#ifndef SCHEMAS_EXPORT_SCHEMA_FILES_H
#define SCHEMAS_EXPORT_SCHEMA_FILES_H

#include "schemas/type_proto.h"

typedef struct schema_file {
    const char *name; /* "lab/mount.proto" for the package lab.mount, then "lab/mount-2.proto" */
    const char *package;
    bool proto2;
    bool is_edition;    /* edition 2023, and then not proto2 */
    bool is_well_known; /* it comes with protobuf, and only the types in use are listed */
    /* By name, so nested definitions directly follow their message. A message that only encloses
     * others may be missing. The entries of maps are among them. */
    const schema_definition *definitions;
    size_t definition_count;
    const size_t *imports; /* positions of earlier files */
    size_t import_count;
} schema_file;

/* All it allocates is in `pool`, and the files borrow from the model, which must have a message.
 * NCS_UNSUPPORTED for a schema that no .proto files could have given. */
ncs_status schema_files_divide(memory_pool *pool, const type_model *model,
                               const schema_file **files, size_t *count);

#endif
