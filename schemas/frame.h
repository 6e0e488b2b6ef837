/* Frames: what one ZeroMQ message part holds. The first byte tells the kind. */
#ifndef SCHEMAS_FRAME_H
#define SCHEMAS_FRAME_H

#include <ncs/type.h>

#include "base/blob.h"
#include "base/identity.h"
#include "schemas/wire.pb-c.h"

enum {
    PROTOCOL_VERSION = 1,
    /* A service takes events of this size however little memory it has. */
    BASIC_EVENT_SIZE = 8 * 1024 * 1024,
    /* The largest frame that a daemon takes, with room for what surrounds such an event. Only a
     * batch that a service has given credit for may be larger. */
    FRAME_MAX_SIZE = BASIC_EVENT_SIZE + 65536,
    BATCH_MAX_SIZE = NCS_MAX_EVENT_SIZE + 65536,
    MAX_REASON = 500, /* bytes of the text that says why a try failed */
    /* A service takes no more channels or connections, and a supplier offers no more types. */
    MAX_CHANNELS = 20000,
    MAX_CONNECTIONS = 10000,
    MAX_OFFERS = 4096,
    /* A consumer has no more of either. */
    MAX_SUBSCRIPTIONS = 4096,
    MAX_FILTERS = 256,
    MAX_PRIORITY = 32767,
    MAX_OPEN_REQUESTS = 256, /* that one supplier has made, and that have no outcome yet */
};

typedef enum frame_kind {
    FRAME_PROBE = 0,    /* from a daemon, to learn whether the connection is there; ignored */
    FRAME_REQUEST = 1,  /* an ncs.Request follows */
    FRAME_RESPONSE = 2, /* an ncs.Response follows */
    FRAME_BATCH = 3,    /* see batch.h */
    FRAME_DELIVERY = 4, /* see batch.h; the next part of the message is a batch */
    /* These pass between the two ends of transport/pieces/. */
    FRAME_PIECE = 5,
    FRAME_RECEIPT_REQUEST = 6,
    FRAME_RECEIPT = 7,
} frame_kind;

static inline bool frame_is(const blob *frame, frame_kind kind) {
    return frame->size > 0 && frame->data[0] == kind;
}

/* Whether it shows only that the other end is there. */
static inline bool frame_is_sign_of_life(const blob *frame) {
    return frame_is(frame, FRAME_PROBE) ||
           (frame->size > 0 && frame->data[0] >= FRAME_PIECE && frame->data[0] <= FRAME_RECEIPT);
}

/* Whether it shows that a piece of a message has arrived at either end, and for which handle. */
bool frame_is_progress(const blob *frame, uint32_t *handle);

/* These two read a frame that this process made, without unpacking it. The handle is 0 if it has
 * none. A heartbeat is a ping, a pong or a challenge. */
uint32_t frame_handle(const blob *frame);
bool frame_is_heartbeat(const blob *frame);

/* Both give NULL when out of memory. */
blob *frame_from_request(const Ncs__Request *request);
blob *frame_from_response(const Ncs__Response *response);

/* The first frame of a connection from this process to a service, or with "" to naming. NULL when
 * out of memory. */
blob *frame_from_hello(const char *service, uint32_t id, uint64_t reassembly_limit);

/* frame_from_request, with NCS_TOO_LARGE for one that a daemon would hang up on. */
ncs_status request_pack(const Ncs__Request *request, blob **frame);

/* Both give NULL if the frame is anything else. Free the result with its __free_unpacked. */
Ncs__Request *frame_to_request(const blob *frame);
Ncs__Response *frame_to_response(const blob *frame);

/* frame_to_request, which fails if that gives NULL for want of memory. */
ncs_status request_unpack(const blob *frame, Ncs__Request **request);

/* A request whose body is an ncs.Empty. */
Ncs__Request request_empty(Ncs__Request__BodyCase kind);

/* A response that carries `status`, and this thread's last error if that is a failure. */
Ncs__Response response_with(uint32_t id, uint32_t handle, ncs_status status);

/* The reverse: the response's status, setting this thread's last error if that is a failure. */
ncs_status response_status(const Ncs__Response *response);

/* What both daemons ask of a connection's first request. `service` is "" in naming. */
ncs_status hello_check(const Ncs__Request *request, const char *service);

/* Fill in messages that borrow from their arguments. */
void type_to_wire(const ncs_type *type, Ncs__Type *out);
void offer_to_wire(uint32_t id, const char *domain, const ncs_type *type, Ncs__Offer *out,
                   Ncs__Type *out_type);

/* protobuf-c wants mutable pointers in messages that it only reads. */
#define WIRE_TEXT(text) ((char *)(text))
#define WIRE_BYTES(data, size) ((ProtobufCBinaryData){(size), (uint8_t *)(data)})
#define WIRE_IDENTITY(id) WIRE_BYTES((id).bytes, sizeof(id).bytes)

/* Sets the oneof of a request or response: SET_REQUEST(request, ping, PING, &empty). */
#define SET_REQUEST(message, field, FIELD, value)                                                  \
    ((message).body_case = NCS__REQUEST__BODY_##FIELD, (message).field = (value))
#define SET_RESPONSE(message, field, FIELD, value)                                                 \
    ((message).body_case = NCS__RESPONSE__BODY_##FIELD, (message).field = (value))

#endif
