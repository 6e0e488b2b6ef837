/* A daemon's listening socket and the peers connected to it. */
#include "transport/zmq/router.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/list.h"
#include "base/table.h"
#include "transport/zmq/unread_bytes.h"
#include "transport/zmq/zap.h"

enum {
    MESSAGES_PER_RUN = 64,
    /* The monitor tells of a disconnection a little before sends begin to fail. */
    PROBES_PER_SUSPICION = 200,
    /* Deliveries are bounded by credit, so a peer with more waiting is not reading its answers. */
    OUTBOX_MAX_BYTES = 16 * 1024 * 1024,
    /* Of large answers, and of deliveries that it has acknowledged or given up. */
    UNREAD_MAX_BYTES = 64 * 1024 * 1024,
    /* What CURVE adds to a frame, and ZMQ_MAXMSGSIZE counts. */
    CURVE_OVERHEAD = 33,
};
#define RETRY_INTERVAL (5 * MILLISECOND)
/* So that a flood of dear requests does not put off deliveries and timers for long. */
#define TIME_PER_RUN (2 * MILLISECOND)

typedef struct parcel {
    list in_outbox;
    blob *head, *tail;
} parcel;

struct peer {
    table_node by_id, by_fd;
    router *router;
    void *owner;
    list in_attention; /* while it is gone, suspected, or has an outbox */
    list outbox;
    size_t outbox_bytes;
    tab *unread;
    bool asking; /* so what it is sent now is an answer */
    int fd;      /* only a hint of whom a monitor event concerns, as descriptors are reused */
    int probes_left;
    bool dismissed, overrun, gone;
    key_text key;
    size_t id_size;
    uint8_t id[];
};

struct router {
    watched_socket socket;
    const process *host;
    gate gate;
    router_events events;
    table peers, peers_by_fd;
    list attention;
    int64_t retry_at;
    bool urgent; /* a peer is to be reported gone */
    char endpoint[512];
};

static ncs_status bind_failure(const char *endpoint) {
    if (errno == EADDRINUSE)
        return fail(NCS_SYSTEM,
                    "cannot listen on %s: the port is in use; stop the program that has it, or "
                    "choose another with --listen",
                    endpoint);
    if (errno == ENODEV || errno == EADDRNOTAVAIL)
        return fail(NCS_SYSTEM,
                    "cannot listen on %s: give an IP address or interface of this host, or *",
                    endpoint);
    return fail(NCS_SYSTEM, "cannot listen on %s: %s", endpoint, zmq_strerror(errno));
}

static ncs_status check_exposure(const process *host, const char *endpoint) {
    if (key_pair_is_set(&host->key) || endpoint_is_loopback(endpoint)) return NCS_OK;
    if (!host->options.insecure)
        return fail(NCS_INVALID,
                    "%s is open to other hosts, and without a key anyone there could read, publish "
                    "and destroy; give --key (see \"ncs keygen\"), or --insecure to accept that",
                    endpoint);
    log_write(&host->log, NCS_LOG_WARNING, "there is no key, so anyone who reaches %s is let in",
              endpoint);
    return NCS_OK;
}

ncs_status router_open(const process *host, const char *endpoint, const router_events *events,
                       router **opened) {
    ncs_status status = endpoint_check(endpoint, true);
    if (!status) status = check_exposure(host, endpoint);
    if (status) return status;
    router *self = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    self->host = host;
    self->events = *events;
    list_init(&self->attention);
    status =
        socket_open(host->context, ZMQ_ROUTER,
                    ZMQ_EVENT_DISCONNECTED | ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL, &self->socket);
    if (!status) status = gate_open(&self->gate, host, &self->socket);
    if (!status) {
        /* Without this a ROUTER drops silently at its high-water mark. */
        socket_set(&self->socket, ZMQ_ROUTER_MANDATORY, 1);
        socket_set(&self->socket, ZMQ_SNDHWM, 8192);
        socket_set(&self->socket, ZMQ_BACKLOG, 4096);
        socket_set(&self->socket, ZMQ_IPV6, strchr(endpoint, '[') != NULL);
        int64_t largest = FRAME_MAX_SIZE + (key_pair_is_set(&host->key) ? CURVE_OVERHEAD : 0);
        zmq_setsockopt(self->socket.socket, ZMQ_MAXMSGSIZE, &largest, sizeof largest);
        if (zmq_bind(self->socket.socket, endpoint) != 0) status = bind_failure(endpoint);
    }
    if (status) {
        router_close(&self);
        return status;
    }
    size_t size = sizeof self->endpoint;
    zmq_getsockopt(self->socket.socket, ZMQ_LAST_ENDPOINT, self->endpoint, &size);
    *opened = self;
    return NCS_OK;
}

static void free_parcel(peer *to, parcel *done) {
    to->outbox_bytes -= sizeof *done + done->head->size;
    list_remove(&done->in_outbox);
    blob_release(done->head);
    blob_release(done->tail);
    free(done);
}

static void empty_outbox(peer *to) {
    LIST_EACH (each, &to->outbox, parcel, in_outbox) free_parcel(to, each);
}

static void free_peer(router *self, peer *old) {
    empty_outbox(old);
    tab_close(old->unread);
    list_remove(&old->in_attention);
    table_remove(&self->peers_by_fd, &old->by_fd);
    table_remove(&self->peers, &old->by_id);
    free(old);
}

void router_close(router **closing) {
    router *self = *closing;
    if (!self) return;
    while (table_count(&self->peers)) free_peer(self, table_first(&self->peers));
    socket_close(&self->socket);
    socket_close(&self->gate.socket);
    free(self);
    *closing = NULL;
}

const char *router_endpoint(const router *self) {
    return self->endpoint;
}

void router_descriptors(const router *self, struct pollfd *fds) {
    fds[0] = (struct pollfd){.fd = self->socket.fd, .events = POLLIN};
    fds[1] = (struct pollfd){.fd = self->socket.monitor_fd, .events = POLLIN};
    fds[2] = (struct pollfd){.fd = self->gate.socket.fd, .events = POLLIN};
}

void *router_user(const peer *of) {
    return of->router->events.user;
}

const char *router_peer_key(const peer *from) {
    return key_pair_is_set(&from->router->host->key) ? from->key.text : NULL;
}

/* Sending */

static void attend(peer *to, bool urgent) {
    list_append(&to->router->attention, &to->in_attention);
    to->router->urgent |= urgent;
}

/* False if the message must be tried again later. */
static bool try_send(peer *to, blob *head, blob *tail) {
    const watched_socket *socket = &to->router->socket;
    if (zmq_send(socket->socket, to->id, to->id_size, ZMQ_DONTWAIT | ZMQ_SNDMORE) < 0) {
        if (errno != EHOSTUNREACH) return false;
        to->gone = true;
    } else if (socket_send(socket, head, tail != NULL) ||
               (tail && socket_send(socket, tail, false))) {
        zmq_send(socket->socket, "", 0, ZMQ_DONTWAIT); /* ends the message that was begun */
        to->overrun = true;
    }
    if (to->gone || to->overrun) attend(to, true);
    return true;
}

static void send_or_hold(peer *to, blob *head, blob *tail) {
    if (head && list_is_empty(&to->outbox) && try_send(to, head, tail)) return;
    parcel *held = head && to->outbox_bytes < OUTBOX_MAX_BYTES ? malloc(sizeof *held) : NULL;
    if (held) {
        *held = (parcel){.head = blob_retain(head), .tail = tail ? blob_retain(tail) : NULL};
        list_append(&to->outbox, &held->in_outbox);
        to->outbox_bytes += sizeof *held + head->size;
    }
    to->overrun = !held;
    attend(to, to->overrun);
}

/* A peer can draw any number of answers and deliveries, but notices only with deliveries. */
void router_send(peer *to, blob *head, blob *tail) {
    if (to->gone || to->overrun) return;
    blob *counted = NULL;
    if (head && (tail || to->asking)) counted = tab_charge(to->unread, tail ? tail : head);
    if (tail)
        send_or_hold(to, counted ? head : NULL, counted);
    else
        send_or_hold(to, to->asking ? counted : head, NULL);
    blob_release(counted);
}

void router_respond(peer *to, const Ncs__Response *response) {
    blob *frame = frame_from_response(response);
    router_send(to, frame, NULL);
    blob_release(frame);
}

void router_dismiss(peer *to, ncs_status status) {
    /* The notice ends the connection, so what was waiting before it no longer matters. */
    empty_outbox(to);
    to->overrun = false;
    to->dismissed = true;
    to->owner = NULL;
    Ncs__Response notice = response_with(0, 0, status);
    router_respond(to, &notice);
}

static void probe(peer *to) {
    uint8_t kind = FRAME_PROBE;
    blob frame = {.size = 1, .data = &kind};
    if (!to->gone) try_send(to, &frame, NULL);
}

/* Peers that need attention */

static void suspect(router *self, int fd) {
    peer *found = table_find(&self->peers_by_fd, &fd, sizeof fd);
    if (!found) return;
    found->probes_left = PROBES_PER_SUSPICION;
    attend(found, true);
}

static void look_after(router *self, peer *one) {
    LIST_EACH (each, &one->outbox, parcel, in_outbox) {
        if (one->gone || one->overrun || !try_send(one, each->head, each->tail)) break;
        free_parcel(one, each);
    }
    if (one->probes_left > 0) {
        one->probes_left--;
        probe(one);
    }
    void *owner = one->owner;
    if (one->gone) {
        free_peer(self, one);
    } else if (one->overrun) {
        error_set("the client does not read what it is sent, or the daemon is out of memory");
        if (!one->dismissed) {
            log_write(&self->host->log, NCS_LOG_WARNING, "dropped a client: %s", ncs_last_error());
            router_dismiss(one, NCS_UNREACHABLE);
        }
        one->overrun = false;
    } else {
        if (!one->probes_left && list_is_empty(&one->outbox)) list_remove(&one->in_attention);
        return;
    }
    if (owner) self->events.on_gone(self->events.user, owner);
}

/* Receiving */

static peer *add_peer(router *self, zmq_msg_t *id, int fd) {
    size_t size = zmq_msg_size(id);
    peer *earlier = NULL, *added = calloc(1, sizeof *added + size);
    if (!added) return NULL;
    *added = (peer){.router = self, .unread = tab_open(), .fd = fd, .id_size = size};
    memcpy(added->id, zmq_msg_data(id), size);
    list_init(&added->outbox);
    if (!added->unread || !table_add(&self->peers, &added->by_id, added, added->id, size)) {
        tab_close(added->unread);
        free(added);
        return NULL;
    }
    earlier = table_find(&self->peers_by_fd, &fd, sizeof fd);
    if (earlier) {
        suspect(self, fd);
        table_remove(&self->peers_by_fd, &earlier->by_fd);
    }
    table_add(&self->peers_by_fd, &added->by_fd, added, &added->fd, sizeof fd);
    /* It may have left before its first message was read, when the event matched no peer. */
    probe(added);
    added->probes_left = 2;
    attend(added, false);
    return added;
}

/* A message has no User-Id if libzmq did not ask the gate. It has another's if a client chose the
 * routing id of one that has just left, whose rights it must not inherit. */
static bool is_authentic(peer *from, const zmq_msg_t *part) {
    if (!router_peer_key(from)) return true;
    const char *key = zmq_msg_gets(part, "User-Id");
    if (!*from->key.text) from->key = key_from(key);
    return key && *from->key.text && strcmp(key, from->key.text) == 0;
}

static void refuse(router *self, peer *from) {
    void *owner = from->owner;
    router_dismiss(from, fail(NCS_DENIED, "the connection is not authenticated"));
    if (owner) self->events.on_gone(self->events.user, owner);
}

static bool is_deaf(const peer *one) {
    uint64_t unread = tab_total(one->unread);
    const router_events *events = &one->router->events;
    return unread > UNREAD_MAX_BYTES && (!one->owner || !events->in_flight ||
                                         unread - UNREAD_MAX_BYTES > events->in_flight(one->owner));
}

static void take_message(router *self, peer *from, zmq_msg_t *part) {
    bool malformed = zmq_msg_more(part);
    while (zmq_msg_more(part) && zmq_msg_recv(part, self->socket.socket, ZMQ_DONTWAIT) >= 0) {
    }
    /* What is left from a peer that was already reported gone must not look like a newcomer's. */
    if (!from || from->dismissed || from->overrun || (from->gone && !from->owner)) return;
    if (!is_authentic(from, part)) {
        refuse(self, from);
        return;
    }
    /* ZMQ_MAXMSGSIZE bounds only a part, so a message may have just one. An empty frame is passed
     * on in place of any other, for the daemon to refuse as it does all garbage. */
    blob *frame = malformed ? blob_new(0) : socket_adopt(part);
    from->asking = true;
    if (frame && !is_deaf(from))
        self->events.on_frame(self->events.user, from, &from->owner, frame);
    else
        router_send(from, NULL, NULL);
    from->asking = false;
    blob_release(frame);
}

static void read_monitor(router *self, int64_t now) {
    for (int event, value = 0; (event = socket_next_event(&self->socket, &value));) {
        if (event == ZMQ_EVENT_DISCONNECTED)
            suspect(self, value);
        else
            gate_note_failure(&self->gate, value, now);
    }
}

void router_run(router *self, const struct pollfd *fds, int64_t now) {
    if (fds[2].revents || self->gate.has_more) gate_run(&self->gate, now);
    zmq_msg_t id, part;
    zmq_msg_init(&id);
    zmq_msg_init(&part);
    int64_t until = clock_steady() + TIME_PER_RUN;
    for (int i = 0; i < MESSAGES_PER_RUN; i++) {
        if (zmq_msg_recv(&id, self->socket.socket, ZMQ_DONTWAIT) < 0 ||
            zmq_msg_recv(&part, self->socket.socket, ZMQ_DONTWAIT) < 0)
            break;
        peer *from = table_find(&self->peers, zmq_msg_data(&id), zmq_msg_size(&id));
        if (!from) from = add_peer(self, &id, zmq_msg_get(&part, ZMQ_SRCFD));
        take_message(self, from, &part);
        if (clock_steady() > until) break;
    }
    zmq_msg_close(&id);
    zmq_msg_close(&part);

    if (fds[1].revents) read_monitor(self, now);
    if (list_is_empty(&self->attention) || (!self->urgent && now < self->retry_at)) return;
    self->urgent = false;
    self->retry_at = now + RETRY_INTERVAL;
    LIST_EACH (each, &self->attention, peer, in_attention) look_after(self, each);
}

int64_t router_deadline(const router *self, int64_t now) {
    if (socket_has_input(&self->socket) || self->gate.has_more) return now;
    if (list_is_empty(&self->attention)) return NEVER;
    return self->urgent ? now : self->retry_at;
}
