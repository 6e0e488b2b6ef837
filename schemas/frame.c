/* Control messages to frames and back. */
#include "schemas/frame.h"

#include <endian.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/units.h"
#include "schemas/type.h"

/* Looking into frames */

/* Requests and responses begin alike, as protobuf-c writes fields in the order of their numbers. */
enum { ID_TAG = 1 << 3, HANDLE_TAG = 2 << 3 };
enum { PING_TAG = 4 << 3 | 2, PONG_TAG = 6 << 3 | 2, CHALLENGE_TAG = 12 << 3 | 2 };

/* Reads past the field at `*at` if it has that tag. A field that is left out is 0. */
static uint32_t read_number(const blob *frame, size_t *at, uint8_t tag) {
    if (*at >= frame->size || frame->data[*at] != tag) return 0;
    uint32_t number = 0;
    for (unsigned shift = 0; ++*at < frame->size && shift < 32; shift += 7) {
        number |= (uint32_t)(frame->data[*at] & 0x7F) << shift;
        if (frame->data[*at] < 0x80) break;
    }
    ++*at;
    return number;
}

/* Every frame of a fixed layout has its handle at the same place. */
static uint32_t fixed_handle(const blob *frame) {
    uint32_t handle = 0;
    if (frame->size >= 2 * sizeof handle) memcpy(&handle, frame->data + 4, sizeof handle);
    return le32toh(handle);
}

uint32_t frame_handle(const blob *frame) {
    if (!frame_is(frame, FRAME_REQUEST) && !frame_is(frame, FRAME_RESPONSE))
        return fixed_handle(frame);
    size_t at = 1;
    read_number(frame, &at, ID_TAG);
    return read_number(frame, &at, HANDLE_TAG);
}

bool frame_is_heartbeat(const blob *frame) {
    size_t at = 1;
    read_number(frame, &at, ID_TAG);
    uint8_t tag = at < frame->size ? frame->data[at] : 0;
    if (frame_is(frame, FRAME_REQUEST)) return tag == PING_TAG;
    return frame_is(frame, FRAME_RESPONSE) && (tag == PONG_TAG || tag == CHALLENGE_TAG);
}

bool frame_is_progress(const blob *frame, uint32_t *handle) {
    *handle = fixed_handle(frame);
    return frame_is(frame, FRAME_PIECE) ||
           (frame_is(frame, FRAME_RECEIPT) && frame->size > 1 && frame->data[1]);
}

/* Packing and unpacking */

static blob *pack(frame_kind kind, const ProtobufCMessage *message) {
    blob *frame = blob_new(1 + protobuf_c_message_get_packed_size(message));
    if (!frame) return NULL;
    frame->data[0] = (uint8_t)kind;
    protobuf_c_message_pack(message, frame->data + 1);
    return frame;
}

blob *frame_from_request(const Ncs__Request *request) {
    return pack(FRAME_REQUEST, &request->base);
}

blob *frame_from_response(const Ncs__Response *response) {
    return pack(FRAME_RESPONSE, &response->base);
}

blob *frame_from_hello(const char *service, uint32_t id, uint64_t reassembly_limit) {
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    Ncs__Hello hello = NCS__HELLO__INIT;
    hello.version = PROTOCOL_VERSION;
    hello.service = WIRE_TEXT(service);
    hello.host = host;
    hello.reassembly_limit = reassembly_limit;
    hello.pid = (uint32_t)getpid();
    Ncs__Request request = NCS__REQUEST__INIT;
    request.id = id;
    SET_REQUEST(request, hello, HELLO, &hello);
    return frame_from_request(&request);
}

ncs_status request_pack(const Ncs__Request *request, blob **frame) {
    size_t size = 1 + ncs__request__get_packed_size(request);
    if (size > FRAME_MAX_SIZE)
        return fail(NCS_TOO_LARGE, "a request of %s is past the limit of 8 MiB",
                    format_size(size).text);
    *frame = frame_from_request(request);
    return *frame ? NCS_OK : fail_memory();
}

/* Two bytes on the wire can make a message in memory, so unpacking a request has a memory limit.
 * The largest that is meant, a registration with every channel, needs under half of this. */
enum { UNPACKING_LIMIT = 48 * 1024 * 1024, COST_OF_ALLOCATING = 256 };

typedef struct allowance {
    size_t left;
    bool out_of_memory;
} allowance;

static void *allocate_limited(void *from, size_t size) {
    allowance *self = from;
    if (size + COST_OF_ALLOCATING > self->left) return NULL;
    self->left -= size + COST_OF_ALLOCATING;
    void *memory = malloc(size);
    self->out_of_memory |= !memory;
    return memory;
}

static void free_limited(void *from, void *memory) {
    (void)from;
    free(memory);
}

ncs_status request_unpack(const blob *frame, Ncs__Request **request) {
    allowance own = {.left = UNPACKING_LIMIT};
    ProtobufCAllocator allocator = {allocate_limited, free_limited, &own};
    *request = frame_is(frame, FRAME_REQUEST) && frame->size <= FRAME_MAX_SIZE
                   ? ncs__request__unpack(&allocator, frame->size - 1, frame->data + 1)
                   : NULL;
    return !*request && own.out_of_memory ? fail_memory() : NCS_OK;
}

Ncs__Request *frame_to_request(const blob *frame) {
    Ncs__Request *request = NULL;
    request_unpack(frame, &request);
    return request;
}

Ncs__Response *frame_to_response(const blob *frame) {
    if (!frame_is(frame, FRAME_RESPONSE)) return NULL;
    return ncs__response__unpack(NULL, frame->size - 1, frame->data + 1);
}

Ncs__Request request_empty(Ncs__Request__BodyCase kind) {
    static const Ncs__Empty empty = NCS__EMPTY__INIT;
    Ncs__Request request = NCS__REQUEST__INIT;
    request.body_case = kind;
    request.ping = (Ncs__Empty *)&empty; /* all of them share this place in the union */
    return request;
}

Ncs__Response response_with(uint32_t id, uint32_t handle, ncs_status status) {
    Ncs__Response response = NCS__RESPONSE__INIT;
    response.id = id;
    response.handle = handle;
    response.status = status;
    if (status) response.error = WIRE_TEXT(ncs_last_error());
    return response;
}

ncs_status response_status(const Ncs__Response *response) {
    ncs_status status = response->user_refused ? NCS_DENIED : (ncs_status)response->status;
    if (!status) return NCS_OK;
    if (*response->error) return fail(status, "%s", response->error);
    return fail(status, "the daemon answered with %s, and gave no reason", ncs_status_name(status));
}

ncs_status hello_check(const Ncs__Request *request, const char *service) {
    if (!request || request->body_case != NCS__REQUEST__BODY_HELLO)
        return fail(NCS_PROTOCOL, "the connection did not begin with a hello");
    const Ncs__Hello *hello = request->hello;
    if (hello->version != PROTOCOL_VERSION)
        return fail(NCS_UNSUPPORTED, "the client speaks protocol version %u, and this daemon %d",
                    hello->version, PROTOCOL_VERSION);
    if (strcmp(hello->service, service) == 0) return NCS_OK;
    if (!*service)
        return fail(NCS_UNREACHABLE, "this is a naming daemon, not service \"%s\"", hello->service);
    if (!*hello->service)
        return fail(NCS_UNREACHABLE, "this is service \"%s\", not a naming daemon", service);
    return fail(NCS_UNREACHABLE, "this is service \"%s\", not \"%s\"", service, hello->service);
}

void type_to_wire(const ncs_type *type, Ncs__Type *out) {
    ncs__type__init(out);
    out->name = WIRE_TEXT(ncs_type_name(type));
    out->schema.data = (uint8_t *)type_schema(type, &out->schema.len);
}

void offer_to_wire(uint32_t id, const char *domain, const ncs_type *type, Ncs__Offer *out,
                   Ncs__Type *out_type) {
    type_to_wire(type, out_type);
    ncs__offer__init(out);
    out->id = id;
    out->domain = WIRE_TEXT(domain);
    out->type = out_type;
}
