/* C code for .proto files, from protobuf-c's generator. */
#ifndef CLI_SCHEMA_C_CODE_H
#define CLI_SCHEMA_C_CODE_H

#include "clients/cli/schema/output_files.h"
#include "clients/cli/schema/source_files.h"

/* Runs protoc-gen-c, and adds a header and a source file for each of `sources`. */
ncs_status c_code_generate(const source_files *sources, output_files *files);

#endif
