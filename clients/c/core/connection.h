/* An uplink: the client's one connection to a daemon, with the requests that await its answers.
 *
 * Any thread may send. Only the pump, or a thread that stands in for it, reads and frees an uplink,
 * so a pointer to one is good until the lock is given up. */
#ifndef CLIENT_UPLINK_H
#define CLIENT_UPLINK_H

#include "clients/c/core/client.h"
#include "clients/c/core/pipe.h"
#include "schemas/frame.h"

/* Start from {.done = ...}, and list_remove it to cancel. */
typedef struct call {
    list in_uplink;
    uint32_t id;
    /* Runs on the pump. `*response` is NULL if the connection was lost; a failure is also in the
     * last error. To keep the response, take it and leave NULL. */
    void (*done)(struct call *self, ncs_status status, Ncs__Response **response);
} call;

typedef struct uplink {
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
    failure broken;    /* once its status is set, the pump gives the connection up */

    timer pulse;
    int64_t pulse_interval;
    int silent_pulses;
} uplink;

/* Both find the connection or start one. A connection to a later term than `location` is kept. */
ncs_status uplink_to_naming(ncs_client *client, naming_daemon *which, uplink **found);
ncs_status uplink_to_service(ncs_client *client, const Ncs__Location *location, uplink **found);

/* Takes in where naming says that the uplink's service is. If that is a successor, it breaks the
 * connection. */
void uplink_compare(uplink *self, const Ncs__Location *location);

/* Whether the client has a connection to that instance of a service. */
bool uplinks_reach(const ncs_client *client, ProtobufCBinaryData instance);

/* Has the pump give the connection up, for the reason in the last error. */
void uplink_break(uplink *self, ncs_status status);

/* These break the connection if they cannot send, so nothing is ever skipped. */
void uplink_send(uplink *self, blob *frame);
void uplink_tell(uplink *self, const Ncs__Request *request);

/* Sends a request under a new id. If this succeeds `done` is called later, and otherwise never. */
ncs_status uplink_call(uplink *self, call *pending, Ncs__Request *request);

/* Send and wait. On success the response goes to the caller to free, if it asks for it. */
ncs_status uplink_ask(uplink *self, Ncs__Request *request, const waiter *patience,
                      Ncs__Response **response);

/* NULL is allowed. */
void response_free(Ncs__Response *response);

/* For the pump. */
void uplinks_note_ready(ncs_client *client, int fd);
void uplinks_run(ncs_client *client);
bool uplinks_have_work(const ncs_client *client);
void uplinks_close(ncs_client *client);

#endif
