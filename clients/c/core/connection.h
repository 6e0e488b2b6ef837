/* A client's connections: one to each daemon that it uses, however many channels share it. A
 * connection matches answers to requests, and pings a service to find out when it is gone.
 *
 * Any thread may send. Only the I/O thread, or a thread that reads directly in its place, receives
 * on a connection and frees it. So a pointer to one is good until the lock is given up. */
#ifndef CLIENT_CORE_CONNECTION_H
#define CLIENT_CORE_CONNECTION_H

#include "clients/c/core/callbacks.h"
#include "clients/c/core/clock_bounds.h"
#include "clients/c/core/half_open.h"
#include "clients/c/core/io_loop.h"
#include "clients/c/core/naming_daemons.h"
#include "clients/c/core/sync.h"
#include "schemas/batch.h"
#include "transport/transport.h"

typedef struct client_connection client_connection;
typedef struct connection_set connection_set;

/* What connections report upward, on the thread that reads them. */
typedef struct connection_events {
    /* A batch of events for the consumer that the header names. The batch is borrowed. */
    void (*on_delivery)(client_connection *from, const delivery_header *header, blob *batch);
    /* A message about the supplier or consumer that `(*notice)->handle` names, which answers no
     * request. The arguments are as for a call's `done`. */
    void (*on_notice)(client_connection *from, ncs_status status, Ncs__Response **notice);
    /* It is about to be freed, for the reason in `broken`. This must empty its `attachments`. */
    void (*on_lost)(client_connection *lost);
    /* A piece of a large message has arrived, at either end, for that handle. */
    void (*on_progress)(client_connection *from, uint32_t handle);
    /* The service is slow to answer a ping. */
    void (*on_overdue)(client_connection *silent);
    /* A naming daemon says that this instance of a service has registered with it. */
    void (*on_registered)(connection_set *set, const Ncs__Location *location);
} connection_events;

/* Invariant: at most one connection to each daemon is not broken. */
/* What the daemons of one kind have said of the program's user. */
typedef enum user_standing { USER_NEW, USER_LET_IN, USER_SHUT_OUT } user_standing;

struct connection_set {
    client_sync *sync;
    io_loop *loop;
    callback_queue *callbacks; /* for the log */
    const connection_events *events;
    /* These three are set when the client opens. */
    transport *transports;
    key_pair key;
    key_text naming_key;

    list all;
    uint32_t last_request;
    int64_t last_progress; /* of a large request or answer that has no handle */
    bool naming_heard;     /* so the keys were right once */
    user_standing with_naming, with_services;
};

/* A request that awaits its answer. Start from {.done = ...}, and list_remove it to cancel. */
typedef struct call {
    list in_connection;
    uint32_t id;
    /* Runs on the thread that reads. `*response` is NULL if the connection was lost, and a failure
     * is also in the last error. To keep the response, take it and leave NULL. */
    void (*done)(struct call *self, ncs_status status, Ncs__Response **response);
} call;

struct client_connection {
    list in_client;
    connection_set *set;
    transport_pipe *pipe;
    bool has_input, may_be_lost; /* what the pipe's descriptors last showed */
    failure broken;              /* once its status is set, nothing is sent, and it is soon freed */

    /* Who is at the other end. */
    char *service; /* "" for naming */
    char *endpoint;
    Ncs__Location *location; /* a copy, which owns those two */
    naming_daemon *naming;   /* NULL for a service */
    uint64_t term;
    identity instance;    /* all zero until naming or the service has told it */
    bool superseded;      /* naming knows of a successor */
    int64_t clock_offset; /* from the service's steady clock to ours, erring on the late side */
    clock_bounds clocks;  /* the same for requests, which must err on the early side */

    list calls;
    call hello, ping;
    int64_t opened_at, pinged_at;
    timer heartbeat;
    int64_t heartbeat_interval;
    int silent_heartbeats;
    half_open_check half_open;
    bool is_half_open; /* so the daemon is there, and worth another connection */

    /* For attachment.c. */
    list attachments;
    int64_t next_check; /* before which none of them need ask naming about the service */
    unsigned checks;
    bool unresponsive; /* a request to detach timed out; any message clears this */
};

/* Finding connections */

/* It borrows from the registration. */
Ncs__Location location_of_registration(const Ncs__Registration *service);

/* Whether both name the same service, and etcd elected `next` after `known`, which may be NULL. */
bool location_succeeds(const Ncs__Location *next, const Ncs__Location *known);

/* Both find the connection or start one. A connection to a later term than `location` is kept. */
ncs_status connection_to_naming(connection_set *set, naming_daemon *which,
                                client_connection **found);
ncs_status connection_to_service(connection_set *set, const Ncs__Location *location,
                                 client_connection **found);

/* Compares the connection with where naming says that its service is, and breaks it if the service
 * has a successor. */
void connection_compare(client_connection *self, const Ncs__Location *location);

/* Whether there is a connection to that instance of a service. */
bool connections_reach(const connection_set *set, ProtobufCBinaryData instance);

/* What the connection to that daemon is waiting for while it is being made, or NULL. */
const char *connections_naming_delay(const connection_set *set, const naming_daemon *which);

/* Using one */

/* Of the daemon's endpoints, the one in use; or the first, until one has answered. */
const char *connection_endpoint(const client_connection *self);

/* Has the I/O thread end the connection, for the reason in the last error. */
void connection_break(client_connection *self, ncs_status status);

/* These expect no answer. They break the connection if they cannot send, so nothing is skipped. */
void connection_send(client_connection *self, blob *frame);
void connection_tell(client_connection *self, const Ncs__Request *request);

/* Asks a service for a sign of life. False if it already owes one, or if its silence would tell
 * nothing. */
bool connection_ping(client_connection *self);

/* Has `clocks` measured again, unless that was done lately with a prompt answer. */
void connection_refresh_clocks(client_connection *self);

/* Sends a request under a new id. If this succeeds `done` is called later, and otherwise never. */
ncs_status connection_call(client_connection *self, call *pending, Ncs__Request *request);

/* Sends a request and waits. On success the response goes to the caller to free, unless `response`
 * is NULL. */
ncs_status connection_ask(client_connection *self, Ncs__Request *request,
                          const call_deadline *deadline, Ncs__Response **response);

/* NULL is allowed. */
void response_free(Ncs__Response *response);

/* For the thread that reads */

/* Notes which connections have a descriptor that is ready. */
void connections_poll(connection_set *set);

/* Handles a bounded share of each connection's input, and frees those that have ended. */
void connections_run(connection_set *set);

/* Whether connections_run must be called again, even if no descriptor is ready. */
bool connections_have_work(const connection_set *set);

/* Ends them all with NCS_CLOSED. */
void connections_close(connection_set *set);

#endif
