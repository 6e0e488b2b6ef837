/* Types from a user's files: .proto source, which protoc compiles, or a descriptor set. */
#ifndef CLI_PROTO_FILE_H
#define CLI_PROTO_FILE_H

#include <ncs.h>

#include "base/flags.h"

/* Imports are looked for in `folders`, then beside the file, then in the working folder. `name` is
 * full or short. NCS_INVALID for any fault in the file or the name; protoc prints its own messages
 * on standard error. The caller releases the type. */
ncs_status proto_file_load(const char *path, const flag_list *folders, const char *name,
                           ncs_type **type);

#endif
