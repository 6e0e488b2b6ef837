/* Unpacking with an allocator that notes a failure. */
#include "ncservice/engine/core/stored_message.h"

#include <stdlib.h>

static void *allocate(void *has_failed, size_t size) {
    void *memory = malloc(size);
    *(bool *)has_failed |= !memory;
    return memory;
}

static void release(void *has_failed, void *memory) {
    (void)has_failed;
    free(memory);
}

void *stored_message_unpack(const ProtobufCMessageDescriptor *descriptor, const uint8_t *data,
                            size_t size, ncs_status *status) {
    bool has_failed = false;
    ProtobufCAllocator allocator = {allocate, release, &has_failed};
    ProtobufCMessage *message = protobuf_c_message_unpack(descriptor, &allocator, size, data);
    *status = message ? NCS_OK : has_failed ? fail_memory() : fail(NCS_INVALID, "it is malformed");
    return message;
}
