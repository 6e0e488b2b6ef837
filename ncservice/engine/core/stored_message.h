/* Unpacks a message that was read from a storage. Damage costs what the message held, whereas a
 * want of memory must cost nothing, so the two are told apart. */
#ifndef ENGINE_STORED_MESSAGE_H
#define ENGINE_STORED_MESSAGE_H

#include <protobuf-c/protobuf-c.h>

#include "base/status.h"

/* Gives a message to free with its __free_unpacked. Or it gives NULL, and sets `*status` to
 * NCS_INVALID if the bytes are malformed, and otherwise to NCS_NO_MEMORY. */
void *stored_message_unpack(const ProtobufCMessageDescriptor *descriptor, const uint8_t *data,
                            size_t size, ncs_status *status);

#endif
