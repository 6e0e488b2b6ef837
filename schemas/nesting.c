/* Checks how deeply a protobuf-c message in memory nests. */
#include "schemas/nesting.h"

#include "base/status.h"
#include "schemas/type_limits.h"

#define MEMBER(type, message, offset)                                                              \
    ((type const *)(const void *)((const char *)(message) + (offset)))

static bool fits(const ProtobufCMessage *message, unsigned levels) {
    if (!message) return true;
    if (!levels) return false;
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        if (field->type != PROTOBUF_C_TYPE_MESSAGE) continue;
        ProtobufCMessage *const *inner = MEMBER(ProtobufCMessage *, message, field->offset);
        size_t count = 1;
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            inner = *MEMBER(ProtobufCMessage **, message, field->offset);
            count = *MEMBER(size_t, message, field->quantifier_offset);
        } else if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) {
            count = *MEMBER(uint32_t, message, field->quantifier_offset) == field->id;
        }
        for (size_t j = 0; j < count; j++)
            if (!fits(inner[j], levels - 1)) return false;
    }
    return true;
}

ncs_status nesting_check(const ProtobufCMessage *message) {
    if (fits(message, TYPE_MAX_DEPTH)) return NCS_OK;
    return fail(NCS_TOO_LARGE, "a %s is nested past the limit of %d levels",
                message->descriptor->name, TYPE_MAX_DEPTH);
}
