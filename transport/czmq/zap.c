/* Answers libzmq's ZAP request for each handshake. */
#include "transport/czmq/zap.h"

#define ZAP_ENDPOINT "inproc://zeromq.zap.01"

enum { HANDSHAKES_PER_RUN = 64 };

ncs_status zap_open(zap_handler *self, const listen_options *options, zsock_t *server,
                    handshakes *numbering) {
    *self = (zap_handler){.admission = options->admission};
    bool has_key = key_pair_is_set(options->key);
    if (!has_key && !self->admission->check_user) return NCS_OK;
    self->socket = zsock_new(ZMQ_REP);
    if (!self->socket || zsock_bind(self->socket, ZAP_ENDPOINT) != 0)
        return fail(NCS_SYSTEM, "cannot authenticate clients: %s", zmq_strerror(errno));
    self->has_more = true; /* a descriptor signals only once its socket has been found empty */
    zsock_set_sndtimeo(self->socket, 0);
    if (!has_key) {
        /* Without keys, libzmq makes ZAP requests only for a socket that has a domain. */
        zsock_set_zap_domain(server, "users");
        self->numbering = numbering;
        return NCS_OK;
    }
    zsock_set_curve_server(server, 1);
    zsock_set_curve_secretkey(server, options->key->secret.text);
    return NCS_OK;
}

void zap_close(zap_handler *self) {
    /* Closing alone would give the address up only some time later. */
    if (self->socket) zsock_unbind(self->socket, ZAP_ENDPOINT);
    zsock_destroy(&self->socket);
}

void zap_report_failure(const zap_handler *self, int protocol_error) {
    admission *policy = self->admission;
    if (protocol_error == ZMQ_PROTOCOL_ERROR_ZMTP_CRYPTOGRAPHIC)
        policy->refused(policy, "its server key is not this daemon's");
    else if (protocol_error == ZMQ_PROTOCOL_ERROR_ZMTP_MECHANISM_MISMATCH)
        policy->refused(policy, self->socket && !self->numbering
                                    ? "it has no key"
                                    : "it uses a key, and this daemon has none");
}

static void answer(const zap_handler *self) {
    char *id = NULL, *address = NULL;
    zframe_t *proved = NULL;
    /* The parts are the version, an id, a domain, an address, a routing id, CURVE and the key. */
    if (zsock_recv(self->socket, "ssssssf", NULL, &id, NULL, &address, NULL, NULL, &proved) != 0)
        return;
    key_text key = {{0}};
    if (proved && zframe_size(proved) == KEY_BYTES)
        zmq_z85_encode(key.text, zframe_data(proved), KEY_BYTES);
    credentials client = {.key = key.text, .address = address};
    bool admitted = self->admission->admits(self->admission, &client);
    /* The empty parts are a text, which libzmq does not pass on, and metadata. */
    zstr_sendx(self->socket, "1.0", id, admitted ? "200" : "400", "", admitted ? key.text : "", "",
               NULL);
    zstr_free(&id);
    zstr_free(&address);
    zframe_destroy(&proved);
}

static void give_number(const zap_handler *self) {
    char *id = NULL, serial[24];
    if (zsock_recv(self->socket, "ss", NULL, &id) != 0) return;
    snprintf(serial, sizeof serial, "%" PRIu64, handshakes_next(self->numbering));
    zstr_sendx(self->socket, "1.0", id, "200", "", serial, "", NULL);
    zstr_free(&id);
}

void zap_run(zap_handler *self) {
    for (int i = 0; i < HANDSHAKES_PER_RUN && self->socket; i++) {
        self->has_more = zsock_events(self->socket) & ZMQ_POLLIN;
        if (!self->has_more) return;
        if (self->numbering)
            give_number(self);
        else
            answer(self);
    }
}
