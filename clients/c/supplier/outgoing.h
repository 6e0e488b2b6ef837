/* An event during its publish call: checking its options, measuring it and packing it. Ordinary and
 * real-time suppliers share these steps. None of them takes a lock, allocates or makes a system
 * call, and none needs the client's lock. */
#ifndef CLIENT_OUTGOING_H
#define CLIENT_OUTGOING_H

#include "base/name.h"
#include "clients/c/core/envelope.h"
#include "clients/c/supplier/offers.h"
#include "schemas/batch.h"
#include "schemas/nesting.h"
#include "schemas/type.h"

/* It borrows everything from the call. */
typedef struct outgoing_event {
    const ProtobufCMessage *message;
    const ncs_type *type;
    const void *body;
    size_t body_size, envelope_size;
    blob *lent; /* the frame that `body` is in, if the supplier has lent that */
    envelope_draft *envelope;
    const char *domain;
    uint64_t *number; /* where the caller wants the event's number, or NULL */
    int64_t time;
    type_offer *offer; /* the caller finds it, before outgoing_measure */
} outgoing_event;

/* Either a message, or a type with a body; stamped with the time, and with the default options.
 * Naming every member spares the compiler a slow instruction that clears the whole. */
static inline outgoing_event outgoing_start(const ProtobufCMessage *message, const ncs_type *type,
                                            const void *body, size_t size) {
    return (outgoing_event){.message = message,
                            .type = type,
                            .body = body,
                            .body_size = size,
                            .envelope_size = 0,
                            .lent = NULL,
                            .envelope = NULL,
                            .domain = DEFAULT_DOMAIN,
                            .number = NULL,
                            .time = clock_utc(),
                            .offer = NULL};
}

/* `room` need not be initialized, and must last as long as the event. With `realtime`, times must
 * be integers, as reading a date takes a lock in the C library. */
ncs_status outgoing_read_options(outgoing_event *self, const ncs_publish_options *given,
                                 envelope_draft *room, bool realtime);

static inline ncs_status outgoing_check_message(const ProtobufCMessage *message) {
    if (message->descriptor) return NCS_OK;
    return fail(NCS_INVALID, "the message has no descriptor; start it from its __INIT macro");
}

static inline const ProtobufCMessageDescriptor *outgoing_descriptor(const outgoing_event *self) {
    return self->message ? self->message->descriptor : NULL;
}

/* Refuses a body that nests too deep, and works out a message's `body_size`. */
static inline ncs_status outgoing_measure(outgoing_event *self) {
    ncs_status status = NCS_OK;
    if (self->offer->may_nest_too_deep)
        status = self->message ? nesting_check(self->message)
                               : type_check_depth(self->type, self->body, self->body_size);
    if (!status && self->message)
        self->body_size = protobuf_c_message_get_packed_size(self->message);
    return status;
}

static inline size_t outgoing_size(const outgoing_event *self) {
    return self->envelope_size + self->body_size;
}

/* The first test catches a size so large that the sum wraps around. */
static inline bool outgoing_fits(const outgoing_event *self, size_t limit) {
    return self->body_size <= limit && outgoing_size(self) <= limit;
}

/* Writes the envelope and then the body, outgoing_size bytes in all. With neither `message` nor
 * `body`, the body is left for the caller to write. */
static inline void outgoing_pack(const outgoing_event *self, uint8_t *at) {
    if (self->envelope_size) at += ncs__envelope__pack(&self->envelope->message, at);
    if (self->message)
        protobuf_c_message_pack(self->message, at);
    else if (self->body)
        memcpy(at, self->body, self->body_size);
}

#endif
