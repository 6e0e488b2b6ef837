/* A connection: the client's one connection to a daemon, with the requests that await its answers.
 *
 * Any thread may send. Only the I/O thread, or a thread that stands in for it, reads and frees a
 * connection, so a pointer to one is good until the lock is given up. */
#ifndef CLIENT_UPLINK_H
#define CLIENT_UPLINK_H

#include "clients/c/core/client.h"
#include "clients/c/core/pipe.h"
#include "schemas/frame.h"

/* Start from {.done = ...}, and list_remove it to cancel. */
typedef struct call {
    list in_connection;
    uint32_t id;
    /* Runs on the I/O thread. `*response` is NULL if the connection was lost; a failure is also in
     * the last error. To keep the response, take it and leave NULL. */
    void (*done)(struct call *self, ncs_status status, Ncs__Response **response);
} call;

typedef struct client_connection {
    list in_client;
    ncs_client *client;
    conduit *conduit;
    char *service; /* "" for naming */
    char *endpoint;
    naming_daemon *naming; /* NULL for a service */
    uint64_t term;
    identity instance;    /* all zero until naming or the service has told it */
    int64_t clock_offset; /* from the service's steady clock to ours, erring on the late side */
    int64_t pinged_at;
    int64_t next_check; /* before which none of its attachments need ask naming about it */
    list calls;
    list attachments;
    call hello, ping;

    bool has_input, has_event;
    bool unresponsive; /* until it is heard from again */
    bool superseded;   /* naming knows of a successor */
    failure broken;    /* once its status is set, the I/O thread gives the connection up */

    timer heartbeat;
    int64_t heartbeat_interval;
    int silent_heartbeats;
} client_connection;

/* Both find the connection or start one. A connection to a later term than `location` is kept. */
ncs_status connection_to_naming(ncs_client *client, naming_daemon *which,
                                client_connection **found);
ncs_status connection_to_service(ncs_client *client, const Ncs__Location *location,
                                 client_connection **found);

/* Takes in where naming says that the connection's service is. If that is a successor, it breaks
 * the connection. */
void connection_compare(client_connection *self, const Ncs__Location *location);

/* Whether the client has a connection to that instance of a service. */
bool connections_reach(const ncs_client *client, ProtobufCBinaryData instance);

/* Has the I/O thread give the connection up, for the reason in the last error. */
void connection_break(client_connection *self, ncs_status status);

/* These break the connection if they cannot send, so nothing is ever skipped. */
void connection_send(client_connection *self, blob *frame);
void connection_tell(client_connection *self, const Ncs__Request *request);

/* Sends a request under a new id. If this succeeds `done` is called later, and otherwise never. */
ncs_status connection_call(client_connection *self, call *pending, Ncs__Request *request);

/* Send and wait. On success the response goes to the caller to free, if it asks for it. */
ncs_status connection_ask(client_connection *self, Ncs__Request *request,
                          const call_deadline *deadline, Ncs__Response **response);

/* NULL is allowed. */
void response_free(Ncs__Response *response);

/* For the I/O thread. */
void connections_note_ready(ncs_client *client, int fd);
void connections_run(ncs_client *client);
bool connections_have_work(const ncs_client *client);
void connections_close(ncs_client *client);

#endif
