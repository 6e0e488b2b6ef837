/* The client's end of one connection to a daemon. */
#include "transport/dealer.h"

/* Reconnection is put off rather than switched off, as only the retry event tells of a host name
 * that does not resolve. */
enum { RETRY_MUCH_LATER_MS = 24 * 3600 * 1000 };

static ncs_status say_hello(const watched_socket *dealer, const char *service, uint32_t id) {
    blob *hello = frame_from_hello(service, id);
    ncs_status status = hello ? dealer_send(dealer, hello) : fail_memory();
    blob_release(hello);
    return status;
}

ncs_status dealer_open(void *context, const char *endpoint, const char *service, uint32_t hello_id,
                       watched_socket *dealer) {
    ncs_status status = endpoint_check(endpoint, false);
    if (!status)
        status = socket_open(context, ZMQ_DEALER,
                             ZMQ_EVENT_DISCONNECTED | ZMQ_EVENT_CONNECT_RETRIED, dealer);
    if (status) return status;
    socket_set(dealer, ZMQ_RECONNECT_IVL, RETRY_MUCH_LATER_MS);
    /* Credit bounds the traffic in both directions. */
    socket_set(dealer, ZMQ_SNDHWM, 0);
    socket_set(dealer, ZMQ_RCVHWM, 0);
    socket_set(dealer, ZMQ_IPV6, strchr(endpoint, '[') != NULL);
    if (zmq_connect(dealer->socket, endpoint) != 0)
        status = fail(NCS_INVALID, "bad endpoint \"%s\": %s", endpoint, zmq_strerror(errno));
    if (!status) status = say_hello(dealer, service, hello_id);
    if (status) socket_close(dealer);
    return status;
}

ncs_status dealer_send(const watched_socket *dealer, blob *frame) {
    int error = socket_send(dealer, frame, false);
    if (error == ENOMEM) return fail_memory();
    return error ? fail(NCS_UNREACHABLE, "cannot send: %s", zmq_strerror(error)) : NCS_OK;
}

ncs_status dealer_request(const watched_socket *dealer, const Ncs__Request *request) {
    blob *frame = NULL;
    ncs_status status = request_pack(request, &frame);
    if (!status) status = dealer_send(dealer, frame);
    blob_release(frame);
    return status;
}

ncs_status dealer_receive(const watched_socket *dealer, blob **head, blob **tail) {
    blob *parts[2] = {NULL, NULL};
    ncs_status status = NCS_OK;
    zmq_msg_t part;
    zmq_msg_init(&part);
    for (size_t i = 0; !status && zmq_msg_recv(&part, dealer->socket, ZMQ_DONTWAIT) >= 0; i++) {
        bool more = zmq_msg_more(&part);
        parts[i] = socket_adopt(&part);
        if (!parts[i]) status = fail_memory();
        if (!more) break;
        if (i == 1) status = fail(NCS_PROTOCOL, "the daemon sent a message of too many parts");
    }
    zmq_msg_close(&part);
    if (status) {
        blob_release(parts[0]);
        blob_release(parts[1]);
        return status;
    }
    *head = parts[0];
    *tail = parts[1];
    return NCS_OK;
}

const char *dealer_loss(const watched_socket *dealer) {
    int event = socket_next_event(dealer, NULL);
    if (!event) return NULL;
    return event == ZMQ_EVENT_DISCONNECTED ? "the connection was closed" : "nothing answers there";
}
