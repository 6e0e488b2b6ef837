/* The depth of a message in memory. protobuf-c measures and packs one by recursion with no limit,
 * so this comes first for a type that may nest too deep. */
#ifndef SCHEMAS_NESTING_H
#define SCHEMAS_NESTING_H

#include <ncs/type.h>

/* NCS_TOO_LARGE past TYPE_MAX_DEPTH levels, as a message that contains itself is. */
ncs_status nesting_check(const ProtobufCMessage *message);

#endif
