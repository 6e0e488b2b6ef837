/* The transport interface: how frames travel between a client and a daemon, whatever carries them.
 *
 * A client connects and gets a *pipe*. A daemon opens a *listener*, which shows it each connected
 * client as a *peer*. Messages arrive whole, in order and without loss until the connection ends,
 * and both sides learn of that end. A client's message is one frame. A daemon's is a head frame and
 * an optional tail, so that many peers can share one tail. No call waits for the other side.
 *
 * Above the transports, pieces/ lets the handles of a connection take turns on a slow link. Where
 * it is used, the order holds for the messages of each handle, and not between handles.
 *
 * zmq/ and czmq/ are the two sides for tcp:// and ipc:// endpoints, and inproc/ serves one
 * process. same_host/ needs no endpoint: a client asks it first, and a service listens with it
 * beside its other listener. To add a transport:
 *  1. Make a folder beside those; inproc/ is the shorter example, but has no sockets or keys.
 *     Define structs that begin with `transport`, `transport_pipe`, `listener` and `peer`, and fill
 *     in their functions. A listener has LISTENER_FD_COUNT fixed descriptors, so one with a socket
 *     for each peer must gather them behind one, as epoll does.
 *  2. Put it into the chain in network.c, ahead of the transport that it falls back on. The
 *     dialer stays first, so the transport gets one endpoint at a time, and never a host name.
 *  3. For a new form of endpoint, make endpoint.c accept it. If it cannot leave the host, say so in
 *     base/host.c, or a daemon without a key listens there only with --insecure.
 *  4. Add a row to the table in tests/unit/transport/test_transports.c, which then runs every test
 *     against it.
 *  5. In scripts/check-includes, give the folder a row, and add its header to the row of
 *     transport. */
#ifndef TRANSPORT_TRANSPORT_H
#define TRANSPORT_TRANSPORT_H

#include <poll.h>

#include "base/clock.h"
#include "base/key.h"
#include "base/log.h"
#include "base/socket_user.h"
#include "schemas/frame.h"
#include "transport/endpoint.h"

/* The client's side */

/* Which daemon to connect to, and with which keys. It is borrowed only during the call. */
typedef struct destination {
    const char *endpoint;
    const char *service;    /* "" for naming */
    const char *server_key; /* the daemon's public key; unused unless `own` is set */
    const key_pair *own;    /* empty for a client without keys */
    char *const *others;    /* further endpoints of the same daemon */
    size_t other_count;
    ProtobufCBinaryData instance; /* the run of the service to expect; empty if it is not known */
} destination;

typedef struct transport_pipe transport_pipe;

typedef struct pipe_ops {
    /* Takes its own reference to the frame. Frames are queued until the connection is made, and
     * without a limit, as credit bounds the traffic. Queued frames may leave only as the caller
     * receives, which `input_fd` then asks for. */
    ncs_status (*send)(transport_pipe *self, blob *frame);
    /* Gives the next message, which the caller releases. `head` is NULL if there is none, and
     * `tail` if it has one part. The head may be a FRAME_PROBE, which the caller ignores. After a
     * failure the pipe can only be closed. */
    ncs_status (*receive)(transport_pipe *self, blob **head, blob **tail);
    /* Optional: after a send, whether there is input that `input_fd` will not signal. */
    bool (*hides_input)(transport_pipe *self);
    /* For a pipe with a `loss_fd`, once that is readable: fails if the connection has ended, with
     * NCS_DENIED if keys are the cause and otherwise with NCS_UNREACHABLE. */
    ncs_status (*check_loss)(transport_pipe *self);
    void (*close)(transport_pipe *self);
    /* Both ends are in one process, and so read the same clock. */
    bool in_process;
    /* The link is never slow or half-open, so messages need not travel in pieces. */
    bool sends_whole;
} pipe_ops;

/* The client's end of one connection. One thread uses it at a time. It never reconnects: each
 * attempt gets a new pipe, and the caller keeps whatever must be sent again. */
struct transport_pipe {
    const pipe_ops *ops;
    /* The descriptors stay the same for the pipe's life. */
    int input_fd; /* readable when there may be a message; then receive until none is left */
    int loss_fd;  /* readable when the connection may have ended; -1 if `receive` reports that */
    /* Set with an NCS_DENIED that means that the daemon's key, or its lack of one, was not what the
     * client expected. The daemon has not judged the client's own key. */
    bool wrong_server_key;
    /* These two are NULL for a pipe that had just one address to try. */
    const char *delay;          /* until it is connected: what it is waiting for */
    const char *address;        /* from then on: the endpoint that answered, in numbers */
    struct multiplexer *pieces; /* for transport.c; at first NULL */
};

ncs_status pipe_send(transport_pipe *self, blob *frame);

/* The head may be any frame for which frame_is_sign_of_life holds. */
ncs_status pipe_receive(transport_pipe *self, blob **head, blob **tail);

/* Whether messages travel in pieces or quickly, so that a live connection to another process is
 * never silent for long while an answer is owed. */
bool pipe_shows_progress(const transport_pipe *self);

static inline bool pipe_hides_input(transport_pipe *self) {
    return self->ops->hides_input && self->ops->hides_input(self);
}

static inline ncs_status pipe_check_loss(transport_pipe *self) {
    return self->ops->check_loss(self);
}

/* Why the daemon may have been silent so far. */
static inline const char *pipe_explain_silence(const transport_pipe *self) {
    return self->delay ? self->delay : "it does not answer";
}

/* Sends the frame that begins every connection. The daemon's answer will carry `id`. */
ncs_status pipe_send_hello(transport_pipe *self, const char *service, uint32_t id);

/* Packs and sends. NCS_TOO_LARGE for a request that the daemon would hang up on. */
ncs_status pipe_send_request(transport_pipe *self, const Ncs__Request *request);

/* Frames that have not left yet are dropped. It sets `*self` to NULL, which it may already be. */
void pipe_close(transport_pipe **self);

/* The daemon's side */

typedef struct listener listener;

/* One client of a listener. The pointer is good until `on_gone` or peer_dismiss. */
typedef struct peer {
    listener *listener;
    void *owner;     /* the daemon's own record of it, which the daemon sets; at first NULL */
    const char *key; /* the public key that it has proved to own, or NULL if the daemon has none */
    /* These two are for transport.c, and at first zero. */
    struct multiplexer *pieces;
    size_t largest_sent;
} peer;

/* What a listener tells its daemon. These are called from listener_run, except that the in-process
 * transport calls them on the client's thread. */
typedef struct listener_events {
    /* The frame is borrowed. A peer is first seen with its first frame. */
    void (*on_frame)(void *user, peer *from, blob *frame);
    /* Comes once for each peer that has an owner and was not dismissed. */
    void (*on_gone)(void *user, void *owner);
    /* Optional: how many bytes of deliveries the peer may leave unread. A peer that leaves far more
     * unread is dropped. */
    uint64_t (*in_flight)(void *owner);
    void *user;
    /* Optional: a peer with an owner is sending or receiving, though no frame is complete. */
    void (*on_progress)(void *user, void *owner);
    /* Optional: the most bytes that the peer was ever given credit for at once. */
    size_t (*largest_credit)(void *owner);
} listener_events;

/* What a transport has found out about a client that wants to connect. */
typedef struct credentials {
    const char *key;     /* its public key, or "" */
    const char *address; /* for the log */
} credentials;

/* What the kernel says of a client without a key. */
typedef struct peer_account {
    uid_t user;        /* or UNKNOWN_USER */
    const char *cause; /* why it is unknown */
    int64_t since;     /* when it was first heard, on the steady clock */
} peer_account;

/* Decides who is let in. The transport establishes who a client is, and holds no policy itself. */
typedef struct admission {
    bool (*admits)(struct admission *self, const credentials *client);
    /* The transport itself turned a client away, as in "it has no key". */
    void (*refused)(struct admission *self, const char *cause);
    /* If set, no frame of a client reaches the daemon until this has given NCS_OK for it. NCS_BUSY
     * means that the transport must keep the frames, and ask again in some milliseconds. Any other
     * failure is for peer_refuse_user. */
    ncs_status (*check_user)(struct admission *self, const peer_account *client);
} admission;

/* The pointers are borrowed for the listener's life. The last three matter only to a transport
 * between processes. */
typedef struct listen_options {
    const endpoint_list *endpoints; /* with numbers for hosts; borrowed only while it opens */
    const char *service;            /* "" for naming */
    listener_events events;
    const key_pair *key; /* if it is not empty, clients must prove a key that `admission` admits */
    admission *admission;
    const logger *log;
} listen_options;

enum { LISTENER_FD_COUNT = 3, LISTENER_MESSAGES_PER_RUN = 64 };

/* So that a flood of costly requests does not put off deliveries and timers for long. */
#define LISTENER_TIME_PER_RUN (2 * MILLISECOND)

/* The functions below say what each of these does. */
typedef struct listener_ops {
    const char *transport; /* its name, as operators see it */
    void (*send)(peer *to, blob *head, blob *tail);
    /* Sends `notice`, which may be NULL like a head, as the peer's last message. */
    void (*dismiss)(peer *to, blob *notice);
    /* Both are NULL for a listener that needs no loop. */
    void (*run)(listener *self, const struct pollfd *fds, int64_t now);
    int64_t (*deadline)(const listener *self, int64_t now);
    void (*close)(listener *self);
} listener_ops;

/* One thread at a time uses a listener and its peers. */
struct listener {
    const listener_ops *ops;
    listen_options options;
    endpoint_list endpoints;    /* all that it is bound to, with the ports that were chosen */
    int fds[LISTENER_FD_COUNT]; /* -1 for those that it does not need */
};

/* Sends a message, taking its own references to the frames. A NULL `head` stands for a failed
 * allocation. If a message cannot be kept, the connection ends, so no peer ever misses a message
 * and carries on. `on_gone` then follows, but never during this call. */
void peer_send(peer *to, blob *head, blob *tail);

/* For a transport whose links may be slow. It passes each frame to peer_receive in place of
 * `on_frame`, counts peer_waiting_bytes as unread, and calls peer_finish before it frees a peer. */
void peer_receive(peer *from, blob *frame);
size_t peer_waiting_bytes(const peer *self);
void peer_finish(peer *self);

/* The largest frame that the peer may send. */
size_t peer_largest_frame(const peer *self);

/* For a transport to ask before it passes on a frame, with the bytes that it holds for the peer. */
bool peer_leaves_too_much_unread(const peer *self, uint64_t unread);

/* Logs and dismisses a peer that leaves too much unread, or whose message could not be kept. */
void peer_drop_for_overrun(peer *self);

void peer_respond(peer *to, const Ncs__Response *response);

/* Tells the peer `status` and the last error, and ignores its frames from then on. */
void peer_dismiss(peer *to, ncs_status status);

/* The same for a failure of `check_user`, which a program that was let in before must outlast. */
void peer_refuse_user(peer *to, ncs_status status);

/* The name of a `peer`'s transport. It takes any pointer, so that an engine can call it. */
static inline const char *peer_transport(void *self) {
    return ((const peer *)self)->listener->ops->transport;
}

/* The `user` of its listener's events. */
static inline void *peer_user(const peer *self) {
    return self->listener->options.events.user;
}

/* Fills in LISTENER_FD_COUNT descriptors to poll. They stay the same for the listener's life. */
void listener_descriptors(const listener *self, struct pollfd *fds);

/* Handles a bounded share of what has arrived. `fds` are its descriptors, as poll left them. */
void listener_run(listener *self, const struct pollfd *fds, int64_t now);

/* When it must run again even if no descriptor is ready. Ask after the last send. */
int64_t listener_deadline(const listener *self, int64_t now);

/* Ends every connection, with no `on_gone`. It sets `*self` to NULL, which it may already be. */
void listener_close(listener **self);

/* Choosing a transport */

/* A transport, with whatever its pipes and listeners share. Transports form a chain in order of
 * preference. One that cannot serve an endpoint fails with NCS_UNSUPPORTED, and the next is tried,
 * so the choice is made anew for each connection. One that serves only one side leaves the other's
 * function NULL. */
typedef struct transport {
    ncs_status (*connect)(struct transport *self, const destination *to, transport_pipe **opened);
    ncs_status (*listen)(struct transport *self, const listen_options *options, listener **opened);
    void (*close)(struct transport *self);
    struct transport *fallback;
} transport;

/* Starts to connect. That no daemon is there may show now, or later as the pipe's end. */
ncs_status transport_connect(transport *chain, const destination *to, transport_pipe **opened);

/* NCS_SYSTEM if an endpoint is in use. */
ncs_status transport_listen(transport *chain, const listen_options *options, listener **opened);

/* Closes the whole chain, after its last pipe and listener. It may wait for a transport's threads
 * to end. It sets `*chain` to NULL, which it may already be. */
void transport_close(transport **chain);

#endif
