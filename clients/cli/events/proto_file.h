/* Schemas from a user's files: .proto source, which protoc compiles, or a descriptor set. */
#ifndef CLI_EVENTS_PROTO_FILE_H
#define CLI_EVENTS_PROTO_FILE_H

#include "base/buffer.h"
#include "base/flags.h"

/* Appends the file to `set` as a descriptor set. Imports are looked for in `folders`, then beside
 * the file, then in the working folder. NCS_INVALID if it cannot be read or compiled; protoc prints
 * its own messages on standard error. NCS_PROTOC may name another protoc than that on the path. */
ncs_status proto_file_read(const char *path, const flag_list *folders, buffer *set);

#endif
