/* The .proto files that a user named and all that they import, each once, as descriptors. */
#ifndef CLI_SCHEMA_SOURCE_FILES_H
#define CLI_SCHEMA_SOURCE_FILES_H

#include "base/flags.h"
#include "schemas/declarations.h"

typedef struct source_file {
    const char *name;        /* as an import gives it */
    field_record descriptor; /* a FileDescriptorProto */
    descriptor_parts parts;
    bool is_lowered; /* see lowering.h */
    table_node in_table;
} source_file;

/* Start from {0}. */
typedef struct source_files {
    buffer set;
    memory_pool pool;
    table by_name; /* each after its imports */
} source_files;

/* Reads .proto files and descriptor sets as proto_file_read does. NCS_INVALID if an import is
 * missing, or if two files have one name. Free it whatever the result. */
ncs_status source_files_read(source_files *self, const operands *paths, const flag_list *folders);

void source_files_free(source_files *self);

/* Whether the file comes with protobuf. */
bool source_file_is_well_known(const char *name);

#endif
