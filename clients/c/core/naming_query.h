/* A naming query: one request that is sent to every naming daemon at once.
 *
 * It ends when all have answered or failed. Once one has answered, the others are waited for only
 * briefly, counted from when each fell silent. So a frozen daemon delays one query and no more. */
#ifndef CLIENT_CORE_NAMING_QUERY_H
#define CLIENT_CORE_NAMING_QUERY_H

#include "clients/c/core/client.h"
#include "transport/endpoint.h"

typedef struct naming_query naming_query;

/* One daemon's part. It is awaited while its call is on a list. */
typedef struct naming_query_part {
    call call;
    naming_query *whole;
    Ncs__Response *response;
    ncs_status loss; /* of the connection, for the cause in the daemon's `trouble` */
} naming_query_part;

/* Start from {.done = ...}. */
struct naming_query {
    /* Like a call's `done`, with the answers merged. `*response` is NULL if no daemon answered. */
    void (*done)(naming_query *self, ncs_status status, Ncs__Response **response);
    /* Optional, and borrowed: where the channel last was. An answer that gives that service's
     * successor ends the query at once, as a silent daemon may have shared the failed host. */
    const Ncs__Location *known;
    ncs_client *client; /* NULL unless it is under way */
    Ncs__Request__BodyCase kind;
    const char *channel;
    bool without_channels;
    int64_t began;
    timer wait_over;
    naming_query_part parts[MAX_NAMING_DAEMONS];
};

/* Asks where a channel is, borrowing its name. `done` is called later, unless it is cancelled. */
void naming_query_resolve(naming_query *self, ncs_client *client, const char *channel);

/* The same for the list of services, which need not have their channels. */
void naming_query_list_services(naming_query *self, ncs_client *client);

/* Does nothing to one that is not under way. */
void naming_query_cancel(naming_query *self);

static inline bool naming_query_is_pending(const naming_query *self) {
    return self->client != NULL;
}

/* For a query that is under way and has no answer: fails, saying what has become of each daemon.
 * `silence` describes one that has neither answered nor failed. */
ncs_status naming_query_explain(const naming_query *self, const char *silence);

/* Asks and waits. On success the response goes to the caller to free, unless `response` is NULL. */
ncs_status naming_ask(ncs_client *client, Ncs__Request *request, const call_deadline *deadline,
                      Ncs__Response **response);

#endif
