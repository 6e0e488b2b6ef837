/* A listener with a Unix socket for each peer, all in one epoll set. Peers that have something to
 * be seen to wait in a line, and get one message served for each turn. */
#include "transport/same_host/server.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "transport/same_host/address.h"
#include "transport/same_host/proof.h"
#include "transport/same_host/stream.h"

enum { EVENTS_PER_RUN = 256, ACCEPTS_PER_RUN = 64, BACKLOG = 4096 };

/* Their memory is outside the budget for events. Further busy peers are served without. */
enum { MAX_RINGS = 12 };

#define RETRY_INTERVAL (5 * MILLISECOND)
#define LINGER (100 * MILLISECOND)
#define PROOF_TIMEOUT (10 * SECOND)

typedef struct server {
    listener base;
    int socket, epoll_fd;
    handshake prepared; /* if it has a key */
    list peers;
    list unproven;    /* those that have yet to prove a key, oldest first */
    list ready;       /* the peers that wait for a turn */
    list unflushed;   /* those that were sent something since the last flush */
    list undecided;   /* those whose users the admission has yet to judge; they are not read */
    bool paused;      /* it could not accept a client, for want of descriptors or memory */
    int64_t retry_at; /* for the last two */
    size_t rings_left;
} server;

typedef struct server_peer {
    peer base;
    list in_server, in_unproven, in_line; /* the line is `ready` or `undecided` */
    list in_unflushed;
    stream link;
    peer_account account;
    handshake handshake;
    key_text key;
    bool dismissed; /* it is closed once the notice has left */
    bool overrun;   /* a message to it was lost, so it must be dropped */
} server_peer;

static server *server_of(const server_peer *one) {
    return (server *)one->base.listener;
}

static void give_turn(server_peer *one) {
    list_append(&server_of(one)->ready, &one->in_line);
}

static void free_peer(server_peer *old) {
    list_remove(&old->in_server);
    list_remove(&old->in_unproven);
    list_remove(&old->in_line);
    list_remove(&old->in_unflushed);
    stream_close(&old->link);
    free(old);
}

/* Sending */

static void send_to_peer(peer *base, blob *head, blob *tail) {
    server_peer *to = (server_peer *)base;
    if (to->overrun || to->dismissed) return;
    /* A socket that was full tells when it has room. */
    if (!to->link.unsent_bytes) list_append(&server_of(to)->unflushed, &to->in_unflushed);
    if (head && !stream_queue(&to->link, head, tail)) return;
    to->overrun = true;
    give_turn(to);
}

static void flush(listener *base) {
    server *self = (server *)base;
    for (server_peer *each; (each = LIST_POP(&self->unflushed, server_peer, in_unflushed));)
        stream_flush(&each->link);
}

static void dismiss(peer *base, blob *notice) {
    server_peer *to = (server_peer *)base;
    stream_flush(&to->link);
    /* The notice ends the connection, so what was waiting before it no longer matters. */
    stream_drop_unsent(&to->link);
    if (notice) stream_send(&to->link, notice, NULL);
    to->overrun = false;
    to->dismissed = true;
    give_turn(to);
}

/* Keys */

/* It takes over the message, which is NULL if the handshake has failed. */
static bool send_handshake(server_peer *to, blob *message) {
    bool sent = message && !stream_send(&to->link, message, NULL);
    blob_release(message);
    stream_flush(&to->link);
    return sent;
}

static bool challenge(server *self, server_peer *one) {
    if (!key_pair_is_set(self->base.options.key)) return true;
    list_append(&self->unproven, &one->in_unproven);
    one->link.largest = CLIENT_PROOF_SIZE;
    one->handshake = self->prepared;
    return send_handshake(one, handshake_challenge(&one->handshake));
}

/* A client whose proof is wrong tries ZeroMQ next, where the cause is found and logged. */
static void take_proof(server *self, server_peer *from, const blob *proof) {
    const listen_options *options = &self->base.options;
    if (!send_handshake(from, handshake_prove_service(&from->handshake, options->key, proof))) {
        dismiss(&from->base, NULL);
        return;
    }
    from->key = handshake_client_key(&from->handshake);
    credentials client = {.key = from->key.text, .address = "the same-host socket"};
    if (!options->admission->admits(options->admission, &client)) {
        peer_dismiss(
            &from->base,
            fail(NCS_DENIED, "unknown key \"%s\": access.yaml does not list it", client.key));
        return;
    }
    list_remove(&from->in_unproven);
    from->base.key = from->key.text;
}

static int64_t next_proof_due(const server *self) {
    const server_peer *oldest = LIST_FRONT(&self->unproven, server_peer, in_unproven);
    return oldest ? oldest->account.since + PROOF_TIMEOUT : NEVER;
}

/* Serving */

static void report_gone(const server *self, void *owner) {
    const listener_events *events = &self->base.options.events;
    if (owner) events->on_gone(events->user, owner);
}

/* An empty frame stands in for a message of two parts, for the daemon to refuse as garbage. */
static void pass_on(server_peer *from, blob *head, const blob *tail) {
    if (peer_leaves_too_much_unread(&from->base, from->link.unsent_bytes)) {
        send_to_peer(&from->base, NULL, NULL);
        return;
    }
    if (tail) head->size = 0;
    const listener_events *events = &from->base.listener->options.events;
    events->on_frame(events->user, &from->base, head);
}

static void take_turn(server *self, server_peer *one) {
    void *owner = one->base.owner;
    if (one->overrun) {
        peer_drop_for_overrun(&one->base);
        report_gone(self, owner);
        return;
    }
    blob *head = NULL, *tail = NULL;
    if (!list_is_linked(&one->in_unproven)) one->link.largest = peer_largest_frame(&one->base);
    if ((one->dismissed && !one->link.unsent_bytes) || stream_receive(&one->link, &head, &tail)) {
        free_peer(one);
        report_gone(self, owner);
        return;
    }
    if (!head) return;
    give_turn(one);
    if (!one->dismissed && list_is_linked(&one->in_unproven))
        take_proof(self, one, head);
    else if (!one->dismissed)
        pass_on(one, head, tail);
    blob_release(head);
    blob_release(tail);
}

/* Letting clients in */

static void ask_admission(server *self, server_peer *one) {
    admission *policy = self->base.options.admission;
    ncs_status status = policy->check_user ? policy->check_user(policy, &one->account) : NCS_OK;
    if (status == NCS_BUSY) {
        list_append(&self->undecided, &one->in_line);
        return;
    }
    list_remove(&one->in_line);
    if (status)
        peer_refuse_user(&one->base, status);
    else if (stream_watch(&one->link) || !challenge(self, one))
        peer_dismiss(&one->base, NCS_UNREACHABLE);
    else
        give_turn(one);
}

static void add_peer(server *self, int fd) {
    server_peer *added = calloc(1, sizeof *added);
    if (!added) {
        close(fd);
        return;
    }
    added->base.listener = &self->base;
    failure cause = failure_keep(
        self->base.options.admission->check_user ? socket_user(fd, &added->account.user) : NCS_OK);
    added->account.cause = cause.text;
    added->account.since = clock_steady();
    stream_init(&added->link, fd, self->epoll_fd, FRAME_MAX_SIZE);
    added->link.outgoing.allowance = &self->rings_left;
    list_append(&self->peers, &added->in_server);
    ask_admission(self, added);
    added->account.cause = "";
}

/* A client that cannot be accepted keeps the socket readable, which would keep the loop awake. */
static void set_paused(server *self, bool paused) {
    struct epoll_event wanted = {.events = paused ? 0 : EPOLLIN};
    epoll_ctl(self->epoll_fd, EPOLL_CTL_MOD, self->socket, &wanted);
    self->paused = paused;
}

static void accept_clients(server *self) {
    for (int i = 0; i < ACCEPTS_PER_RUN; i++) {
        int fd = accept4(self->socket, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0) {
            if (errno != EAGAIN) set_paused(self, true);
            return;
        }
        add_peer(self, fd);
    }
}

/* The loop */

static void read_events(server *self) {
    struct epoll_event events[EVENTS_PER_RUN];
    int count = epoll_wait(self->epoll_fd, events, COUNT_OF(events), 0);
    for (int i = 0; i < count; i++) {
        if (!events[i].data.ptr) {
            accept_clients(self);
            continue;
        }
        server_peer *one = OWNER_OF(events[i].data.ptr, server_peer, link);
        if (events[i].events != EPOLLIN) stream_flush(&one->link);
        if (events[i].events != EPOLLOUT || one->dismissed) give_turn(one);
    }
}

static bool has_retries(const server *self) {
    return self->paused || !list_is_empty(&self->undecided);
}

static void run(listener *base, const struct pollfd *fds, int64_t now) {
    server *self = (server *)base;

    flush(base);
    if (has_retries(self) && now >= self->retry_at) {
        self->retry_at = now + RETRY_INTERVAL;
        if (self->paused) set_paused(self, false);
        LIST_EACH (each, &self->undecided, server_peer, in_line) ask_admission(self, each);
    }
    while (!list_is_empty(&self->unproven) && now >= next_proof_due(self))
        free_peer(LIST_POP(&self->unproven, server_peer, in_unproven));
    if (fds[0].revents) read_events(self);
    int64_t until = clock_steady() + LISTENER_TIME_PER_RUN;
    for (int i = 0; i < LISTENER_MESSAGES_PER_RUN && !list_is_empty(&self->ready); i++) {
        take_turn(self, LIST_POP(&self->ready, server_peer, in_line));
        if (clock_steady() > until) break;
    }
}

static int64_t deadline(const listener *base, int64_t now) {
    const server *self = (const server *)base;
    if (!list_is_empty(&self->ready) || !list_is_empty(&self->unflushed)) return now;
    return MIN(has_retries(self) ? self->retry_at : NEVER, next_proof_due(self));
}

/* Opening and closing */

/* A supplier's last answer may wait behind deliveries that the client is still reading. */
static void write_last_messages(server *self) {
    int64_t deadline = clock_steady() + LINGER;
    for (bool any_left = true; any_left && clock_steady() < deadline;) {
        any_left = false;
        LIST_EACH (each, &self->peers, server_peer, in_server) {
            if (each->link.unsent_bytes) stream_flush(&each->link);
            any_left |= each->link.unsent_bytes > 0;
        }
        if (any_left) poll(NULL, 0, 1);
    }
}

static void close_server(listener *base) {
    server *self = (server *)base;
    if (self->socket >= 0) close(self->socket);
    write_last_messages(self);
    LIST_EACH (each, &self->peers, server_peer, in_server) free_peer(each);
    if (self->epoll_fd >= 0) close(self->epoll_fd);
    free(self);
}

static const listener_ops server_ops = {.transport = "same-host",
                                        .send = send_to_peer,
                                        .dismiss = dismiss,
                                        .run = run,
                                        .deadline = deadline,
                                        .close = close_server,
                                        .flush = flush};

static bool is_open_to_this_host(const listener *network) {
    for (size_t i = 0; i < network->endpoints.count; i++)
        if (*endpoint_host(network->endpoints.items[i].text).text) return true;
    return false;
}

static bool bind_socket(server *self, const identity *instance) {
    same_host_address address = same_host_address_of(instance);
    self->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (self->epoll_fd < 0) return false;
    self->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    return self->socket >= 0 &&
           bind(self->socket, (const struct sockaddr *)&address.name, address.size) == 0;
}

static bool take_clients(const server *self) {
    struct epoll_event wanted = {.events = EPOLLIN};
    return listen(self->socket, BACKLOG) == 0 &&
           epoll_ctl(self->epoll_fd, EPOLL_CTL_ADD, self->socket, &wanted) == 0;
}

ncs_status same_host_listen(const listener *network, const identity *instance, listener **opened) {
    server *self = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    self->socket = self->epoll_fd = -1;
    self->rings_left = MAX_RINGS;
    list_init(&self->peers);
    list_init(&self->unproven);
    list_init(&self->ready);
    list_init(&self->unflushed);
    list_init(&self->undecided);
    const key_pair *key = network->options.key;
    bool is_open =
        is_open_to_this_host(network) &&
        (!key_pair_is_set(key) || handshake_prepare(&self->prepared, instance, key->public.text));
    if (!bind_socket(self, instance) || (is_open && !take_clients(self))) {
        error_set("cannot listen for the clients of this host: %s", strerror(errno));
        close_server(&self->base);
        return NCS_SYSTEM;
    }
    self->base.ops = &server_ops;
    self->base.options = network->options;
    for (size_t i = 0; i < LISTENER_FD_COUNT; i++) self->base.fds[i] = i ? -1 : self->epoll_fd;
    *opened = &self->base;
    return NCS_OK;
}
