/* A listener made of one ROUTER socket.
 *
 * A ROUTER socket drops or refuses messages at its high-water mark, and does not say which peer has
 * left. So each peer has an outbox for what must be tried again, and a peer that may have left is
 * sent probes until one fails. */
#include "transport/czmq/router.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/list.h"
#include "base/table.h"
#include "base/unread_bytes.h"
#include "transport/czmq/bind.h"
#include "transport/czmq/server_socket.h"
#include "transport/czmq/zap.h"

enum {

    /* The monitor tells of a disconnection a little before sends begin to fail. */
    PROBES_PER_DISCONNECTION = 200,
    /* Deliveries are bounded by credit, so a peer with more waiting is not reading its answers. */
    OUTBOX_MAX_BYTES = 16 * 1024 * 1024,

    /* What a peer may send before its user has been looked up. */
    EARLY_MAX_BYTES = 16 * 1024 * 1024,
    /* What CURVE adds to a frame, and ZMQ_MAXMSGSIZE counts. */
    CURVE_OVERHEAD = 33,
};
#define RETRY_INTERVAL (5 * MILLISECOND)

/* The order of the listener's descriptors. */
enum { SOCKET_FD, MONITOR_FD, ZAP_FD };

typedef struct held_message {
    list in_outbox;
    blob *head, *tail;
} held_message;

typedef struct router {
    listener base;
    server_socket server;
    watched_socket socket; /* the same, for sending and receiving */
    /* The socket was found empty and has not been used since, so its descriptor will signal input.
     * Asking it costs two system calls, which would delay every event of another transport. */
    bool is_quiet;
    zap_handler zap;
    handshakes handshakes; /* used only if the admission checks users */
    table peers, peers_by_fd;
    list unsettled;   /* the peers that are gone, overrun, being probed, or have an outbox */
    int64_t retry_at; /* when to see to those again */
    bool urgent;      /* see to them at once, as one may have to be reported gone */
} router;

typedef struct router_peer {
    peer base;
    table_node by_id, by_fd;
    list in_unsettled;
    list outbox; /* the messages that the socket would not take yet */
    size_t outbox_bytes;
    unread_bytes *unread;
    bool asking; /* its frame is being served, so what it is sent now is an answer */
    int fd;      /* only a hint of whom a monitor event concerns, as descriptors are reused */
    int probes_left;
    bool dismissed, gone;
    bool overrun; /* a message to it was lost, so it must be dropped */
    key_text key;
    uint64_t serial; /* of its connection, if the admission checks users */
    peer_account account;
    bool undecided; /* the admission has yet to judge its user */
    list early;     /* the frames that it has sent meanwhile */
    size_t early_bytes;
    size_t id_size;
    uint8_t id[]; /* ZeroMQ's routing id */
} router_peer;

static router_peer *peer_of(peer *base) {
    return (router_peer *)base;
}

static router *router_of(const router_peer *one) {
    return (router *)one->base.listener;
}

/* Forgetting a peer */

static void free_message(router_peer *to, held_message *done) {
    to->outbox_bytes -= sizeof *done + done->head->size;
    list_remove(&done->in_outbox);
    blob_release(done->head);
    blob_release(done->tail);
    free(done);
}

static void empty_outbox(router_peer *to) {
    LIST_EACH (each, &to->outbox, held_message, in_outbox) free_message(to, each);
}

/* The caller releases the frame. NULL if there is none. */
static blob *pop_early(router_peer *from) {
    held_message *held = LIST_POP(&from->early, held_message, in_outbox);
    blob *frame = held ? held->head : NULL;
    free(held);
    return frame;
}

static void free_peer(router *self, router_peer *old) {
    empty_outbox(old);
    for (blob *each; (each = pop_early(old));) blob_release(each);
    peer_finish(&old->base);
    unread_bytes_release(old->unread);
    list_remove(&old->in_unsettled);
    table_remove(&self->peers_by_fd, &old->by_fd);
    table_remove(&self->peers, &old->by_id);
    free(old);
}

/* Sending */

static void mark_unsettled(router_peer *to, bool urgent) {
    list_append(&router_of(to)->unsettled, &to->in_unsettled);
    router_of(to)->urgent |= urgent;
}

/* False if the message must be tried again later. */
static bool try_send(router_peer *to, blob *head, blob *tail) {
    const watched_socket *socket = &router_of(to)->socket;
    router_of(to)->is_quiet = false;
    if (zmq_send(socket->socket, to->id, to->id_size, ZMQ_DONTWAIT | ZMQ_SNDMORE) < 0) {
        if (errno != EHOSTUNREACH) return false;
        to->gone = true;
    } else if (socket_send(socket, head, tail != NULL) ||
               (tail && socket_send(socket, tail, false))) {
        zmq_send(socket->socket, "", 0, ZMQ_DONTWAIT); /* ends the message that was begun */
        to->overrun = true;
    }
    if (to->gone || to->overrun) mark_unsettled(to, true);
    return true;
}

static void send_or_hold(router_peer *to, blob *head, blob *tail) {
    if (head && list_is_empty(&to->outbox) && try_send(to, head, tail)) return;
    held_message *held = head && to->outbox_bytes < OUTBOX_MAX_BYTES ? malloc(sizeof *held) : NULL;
    if (held) {
        *held = (held_message){.head = blob_retain(head), .tail = tail ? blob_retain(tail) : NULL};
        list_append(&to->outbox, &held->in_outbox);
        to->outbox_bytes += sizeof *held + head->size;
    }
    to->overrun = !held;
    mark_unsettled(to, to->overrun);
}

/* Answers and deliveries count as unread, since a peer can ask for any number of them. Other
 * messages do not, as a peer can cause those only together with deliveries. */
static void send_to_peer(peer *base, blob *head, blob *tail) {
    router_peer *to = peer_of(base);
    if (to->gone || to->overrun) return;
    blob *counted = NULL;
    if (head && (tail || to->asking)) counted = unread_bytes_track(to->unread, tail ? tail : head);
    if (tail)
        send_or_hold(to, counted ? head : NULL, counted);
    else
        send_or_hold(to, to->asking ? counted : head, NULL);
    blob_release(counted);
}

/* ZeroMQ cannot hang up on one peer, so the peer is kept and ignored until it hangs up itself. */
static void dismiss(peer *base, blob *notice) {
    router_peer *to = peer_of(base);
    /* The notice ends the connection, so what was waiting before it no longer matters. */
    empty_outbox(to);
    to->overrun = false;
    to->dismissed = true;
    send_to_peer(base, notice, NULL);
}

static void probe(router_peer *to) {
    uint8_t kind = FRAME_PROBE;
    blob frame = {.size = 1, .data = &kind};
    if (!to->gone) try_send(to, &frame, NULL);
}

/* Passing frames to the daemon */

static bool leaves_too_much_unread(const router_peer *one) {
    uint64_t unread = unread_bytes_total(one->unread) + peer_waiting_bytes(&one->base);
    return peer_leaves_too_much_unread(&one->base, unread);
}

/* What is left from a peer that was already reported gone must not look like a newcomer's. */
static bool is_ignored(const router_peer *from) {
    return from->dismissed || from->overrun || (from->gone && !from->base.owner);
}

/* Takes over the frame. NULL stands for a failed allocation. */
static void pass_on(router_peer *from, blob *frame) {
    from->asking = true;
    if (frame && !leaves_too_much_unread(from))
        peer_receive(&from->base, frame);
    else
        send_to_peer(&from->base, NULL, NULL);
    from->asking = false;
    blob_release(frame);
}

/* Likewise, for a peer that is undecided. */
static void hold_early(router_peer *from, blob *frame) {
    held_message *held = frame && from->early_bytes < EARLY_MAX_BYTES ? malloc(sizeof *held) : NULL;
    if (!held) {
        blob_release(frame);
        pass_on(from, NULL);
        return;
    }
    *held = (held_message){.head = frame};
    list_append(&from->early, &held->in_outbox);
    from->early_bytes += sizeof *held + frame->size;
}

static void ask_admission(router_peer *one) {
    admission *policy = one->base.listener->options.admission;
    ncs_status status = is_ignored(one) ? NCS_OK : policy->check_user(policy, &one->account);
    one->undecided = status == NCS_BUSY;
    if (one->undecided) return;
    if (status) peer_refuse_user(&one->base, status);
    for (blob *each; (each = pop_early(one));) {
        if (is_ignored(one))
            blob_release(each);
        else
            pass_on(one, each);
    }
}

/* Unsettled peers */

static void report_gone(const router *self, void *owner) {
    const listener_events *events = &self->base.options.events;
    if (owner) events->on_gone(events->user, owner);
}

static void start_probing(router *self, int fd) {
    router_peer *found = table_find(&self->peers_by_fd, &fd, sizeof fd);
    if (!found) return;
    found->probes_left = PROBES_PER_DISCONNECTION;
    mark_unsettled(found, true);
}

static void see_to(router *self, router_peer *one) {
    if (one->undecided) ask_admission(one);
    LIST_EACH (each, &one->outbox, held_message, in_outbox) {
        if (one->gone || one->overrun || !try_send(one, each->head, each->tail)) break;
        free_message(one, each);
    }
    if (one->probes_left > 0) {
        one->probes_left--;
        probe(one);
    }
    void *owner = one->base.owner;
    if (one->gone) {
        free_peer(self, one);
    } else if (one->overrun) {
        if (!one->dismissed) peer_drop_for_overrun(&one->base);
        one->overrun = false;
    } else {
        if (!one->probes_left && list_is_empty(&one->outbox) && !one->undecided)
            list_remove(&one->in_unsettled);
        return;
    }
    report_gone(self, owner);
}

/* Receiving */

static router_peer *add_peer(router *self, zmq_msg_t *id, int fd) {
    size_t size = zmq_msg_size(id);
    router_peer *earlier = NULL, *added = calloc(1, sizeof *added + size);
    if (!added) return NULL;
    *added = (router_peer){
        .base.listener = &self->base, .unread = unread_bytes_new(), .fd = fd, .id_size = size};
    if (key_pair_is_set(self->base.options.key)) added->base.key = added->key.text;
    memcpy(added->id, zmq_msg_data(id), size);
    list_init(&added->outbox);
    list_init(&added->early);
    if (!added->unread || !table_add(&self->peers, &added->by_id, added, added->id, size)) {
        unread_bytes_release(added->unread);
        free(added);
        return NULL;
    }
    earlier = table_find(&self->peers_by_fd, &fd, sizeof fd);
    if (earlier) {
        start_probing(self, fd);
        table_remove(&self->peers_by_fd, &earlier->by_fd);
    }
    table_add(&self->peers_by_fd, &added->by_fd, added, &added->fd, sizeof fd);
    /* It may have left before its first message was read, when the event matched no peer. */
    probe(added);
    added->probes_left = 2;
    mark_unsettled(added, false);
    return added;
}

/* A message has no User-Id if libzmq did not ask the ZAP handler. It has another's if a client
 * chose the routing id of one that has just left, whose rights it must not inherit. */
static bool is_authentic(router_peer *from, const zmq_msg_t *part) {
    if (router_of(from)->zap.numbering) return handshakes_serial(part) == from->serial;
    if (!from->base.key) return true;
    const char *key = zmq_msg_gets(part, "User-Id");
    if (!*from->key.text) from->key = key_from(key);
    return key && *from->key.text && strcmp(key, from->key.text) == 0;
}

static void refuse(router *self, router_peer *from) {
    void *owner = from->base.owner;
    peer_dismiss(&from->base, fail(NCS_DENIED, "the connection is not authenticated"));
    report_gone(self, owner);
}

static void find_user(router *self, router_peer *from, const zmq_msg_t *first) {
    from->serial = handshakes_serial(first);
    failure cause = failure_keep(handshakes_user(&self->handshakes, first, &from->account.user));
    from->account.cause = cause.text;
    from->account.since = clock_steady();
    if (cause.status == NCS_CLOSED)
        peer_dismiss(&from->base, NCS_UNREACHABLE);
    else
        ask_admission(from);
    from->account.cause = "";
}

static void take_message(router *self, router_peer *from, zmq_msg_t *part) {
    bool malformed = zmq_msg_more(part);
    while (zmq_msg_more(part) && zmq_msg_recv(part, self->socket.socket, ZMQ_DONTWAIT) >= 0) {
    }
    if (from && !from->serial && self->zap.numbering) find_user(self, from, part);
    if (!from || is_ignored(from)) return;
    if (!is_authentic(from, part)) {
        refuse(self, from);
        return;
    }
    /* ZMQ_MAXMSGSIZE bounds only a part, so a message may have just one. An empty frame is passed
     * on in place of any other, for the daemon to refuse as it does all garbage. */
    blob *frame = malformed ? blob_new(0) : socket_adopt(part);
    if (from->undecided)
        hold_early(from, frame);
    else
        pass_on(from, frame);
}

static void read_monitor(router *self) {
    for (int event, value = 0; (event = socket_next_event(&self->socket, &value));) {
        if (event == ZMQ_EVENT_DISCONNECTED) {
            handshakes_note_closed(&self->handshakes, value);
            start_probing(self, value);
        } else {
            zap_report_failure(&self->zap, value);
        }
    }
}

static void read_monitor_for(handshakes *asking) {
    read_monitor(OWNER_OF(asking, router, handshakes));
}

static void run(listener *base, const struct pollfd *fds, int64_t now) {
    router *self = (router *)base;
    if (fds[ZAP_FD].revents || self->zap.has_more) zap_run(&self->zap);
    zmq_msg_t id, part;
    zmq_msg_init(&id);
    zmq_msg_init(&part);
    int64_t until = clock_steady() + LISTENER_TIME_PER_RUN;
    if (fds[SOCKET_FD].revents) self->is_quiet = false;
    for (int i = 0; i < LISTENER_MESSAGES_PER_RUN && !self->is_quiet; i++) {
        if (zmq_msg_recv(&id, self->socket.socket, ZMQ_DONTWAIT) < 0 ||
            zmq_msg_recv(&part, self->socket.socket, ZMQ_DONTWAIT) < 0) {
            self->is_quiet = errno == EAGAIN;
            break;
        }
        router_peer *from = table_find(&self->peers, zmq_msg_data(&id), zmq_msg_size(&id));
        if (!from) from = add_peer(self, &id, zmq_msg_get(&part, ZMQ_SRCFD));
        take_message(self, from, &part);
        if (clock_steady() > until) break;
    }
    zmq_msg_close(&id);
    zmq_msg_close(&part);

    if (fds[MONITOR_FD].revents) read_monitor(self);
    if (list_is_empty(&self->unsettled) || (!self->urgent && now < self->retry_at)) return;
    self->urgent = false;
    self->retry_at = now + RETRY_INTERVAL;
    LIST_EACH (each, &self->unsettled, router_peer, in_unsettled) see_to(self, each);
}

static int64_t deadline(const listener *base, int64_t now) {
    const router *self = (const router *)base;
    if ((!self->is_quiet && socket_has_input(&self->socket)) || self->zap.has_more) return now;
    if (list_is_empty(&self->unsettled)) return NEVER;
    return self->urgent ? now : self->retry_at;
}

/* Opening and closing */

static void close_router(listener *base) {
    router *self = (router *)base;
    while (table_count(&self->peers)) free_peer(self, table_first(&self->peers));
    server_socket_close(&self->server);
    zap_close(&self->zap);
    handshakes_free(&self->handshakes);
    free(self);
}

static const listener_ops router_ops = {.transport = "zeromq",
                                        .send = send_to_peer,
                                        .dismiss = dismiss,
                                        .run = run,
                                        .deadline = deadline,
                                        .close = close_router};

static ncs_status bind_socket(router *self, const listen_options *options) {
    /* Without this a ROUTER drops silently at its high-water mark. */
    zsock_set_router_mandatory(self->server.socket, 1);
    zsock_set_sndhwm(self->server.socket, 8192);
    zsock_set_backlog(self->server.socket, 4096);
    int largest = FRAME_MAX_SIZE + (key_pair_is_set(options->key) ? CURVE_OVERHEAD : 0);
    zsock_set_maxmsgsize(self->server.socket, largest);
    return bind_all(self->server.socket, options->endpoints, &self->base.endpoints);
}

ncs_status router_open(const listen_options *options, listener **opened) {
    router *self = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    list_init(&self->unsettled);
    self->handshakes.read_monitor = read_monitor_for;
    ncs_status status = server_socket_open(
        &self->server, ZMQ_EVENT_DISCONNECTED | ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL, &self->socket);
    if (!status) status = zap_open(&self->zap, options, self->server.socket, &self->handshakes);
    if (!status) status = bind_socket(self, options);
    if (status) {
        close_router(&self->base);
        return status;
    }
    self->base.ops = &router_ops;
    self->base.options = *options;
    self->base.fds[SOCKET_FD] = self->socket.fd;
    self->base.fds[MONITOR_FD] = self->socket.monitor_fd;
    self->base.fds[ZAP_FD] = self->zap.socket ? zsock_fd(self->zap.socket) : -1;
    *opened = &self->base;
    return NCS_OK;
}
