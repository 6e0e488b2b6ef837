/* Authenticates each CURVE handshake, by answering libzmq's ZAP request for it. */
#include "transport/zmq/zap.h"

#include <string.h>

#include "base/macros.h"

#define ZAP_ENDPOINT "inproc://zeromq.zap.01"

enum { HANDSHAKES_PER_RUN = 64 };

/* The parts of a request. */
enum { VERSION, REQUEST_ID, DOMAIN, ADDRESS, ROUTING_ID, MECHANISM, CLIENT_KEY, PART_COUNT };

typedef struct part {
    char bytes[256]; /* with a NUL after them */
    size_t size;
} part;

ncs_status zap_open(zap_handler *self, void *context, const listen_options *options,
                    const watched_socket *server) {
    *self = (zap_handler){.admission = options->admission, .socket = SOCKET_CLOSED};
    if (!key_pair_is_set(options->key)) return NCS_OK;
    ncs_status status = socket_open(context, ZMQ_REP, 0, &self->socket);
    if (status) return status;
    self->has_more = true; /* a descriptor signals only once its socket has been found empty */
    int yes = 1;
    if (zmq_bind(self->socket.socket, ZAP_ENDPOINT) != 0 ||
        zmq_setsockopt(server->socket, ZMQ_CURVE_SERVER, &yes, sizeof yes) != 0 ||
        !socket_set_key(server, ZMQ_CURVE_SECRETKEY, &options->key->secret))
        return fail(NCS_SYSTEM, "cannot use the key: %s", zmq_strerror(errno));
    return NCS_OK;
}

void zap_report_failure(const zap_handler *self, int protocol_error) {
    admission *policy = self->admission;
    if (protocol_error == ZMQ_PROTOCOL_ERROR_ZMTP_CRYPTOGRAPHIC)
        policy->refused(policy, "its server key is not this daemon's");
    else if (protocol_error == ZMQ_PROTOCOL_ERROR_ZMTP_MECHANISM_MISMATCH)
        policy->refused(policy, self->socket.socket ? "it has no key"
                                                    : "it uses a key, and this daemon has none");
}

/* False if there is none. Parts that are missing stay empty. */
static bool receive_request(void *socket, part parts[PART_COUNT]) {
    int more = 1;
    for (size_t i = 0; more; i++) {
        part extra, *next = i < PART_COUNT ? &parts[i] : &extra;
        int size = zmq_recv(socket, next->bytes, sizeof next->bytes - 1, ZMQ_DONTWAIT);
        if (size < 0) return false;
        next->size = MIN((size_t)size, sizeof next->bytes - 1);
        zmq_getsockopt(socket, ZMQ_RCVMORE, &more, &(size_t){sizeof more});
    }
    return true;
}

static void send_part(void *socket, const char *bytes, size_t size) {
    zmq_send(socket, bytes, size, ZMQ_DONTWAIT | ZMQ_SNDMORE);
}

static void answer(const zap_handler *self, const part request[PART_COUNT]) {
    key_text key = {{0}};
    if (strcmp(request[MECHANISM].bytes, "CURVE") == 0 && request[CLIENT_KEY].size == KEY_BYTES)
        zmq_z85_encode(key.text, (const uint8_t *)request[CLIENT_KEY].bytes, KEY_BYTES);
    credentials client = {key.text, request[ADDRESS].bytes};
    bool admitted = self->admission->admits(self->admission, &client);
    void *socket = self->socket.socket;
    send_part(socket, "1.0", 3);
    send_part(socket, request[REQUEST_ID].bytes, request[REQUEST_ID].size);
    send_part(socket, admitted ? "200" : "400", 3);
    send_part(socket, "", 0); /* a text, which libzmq does not pass on */
    send_part(socket, key.text, admitted ? KEY_LENGTH : 0);
    zmq_send(socket, "", 0, ZMQ_DONTWAIT); /* metadata */
}

void zap_run(zap_handler *self) {
    for (int i = 0; i < HANDSHAKES_PER_RUN && self->socket.socket; i++) {
        part request[PART_COUNT] = {0};
        self->has_more = receive_request(self->socket.socket, request);
        if (!self->has_more) return;
        answer(self, request);
    }
}
