/* An inquiry: one request put to every naming daemon at once.
 *
 * It ends when all have answered or failed. Once one has answered, the others are waited for only
 * briefly, counted from when each fell silent, so a frozen daemon delays one inquiry and no more.
 */
#ifndef CLIENT_INQUIRY_H
#define CLIENT_INQUIRY_H

#include "clients/c/core/connection.h"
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
    /* As a call's, with the answers made into one. `*response` is NULL if no daemon answered. */
    void (*done)(naming_query *self, ncs_status status, Ncs__Response **response);
    ncs_client *client; /* NULL unless it is under way */
    const char *channel;
    int64_t began;
    timer enough;
    naming_query_part parts[MAX_NAMING_DAEMONS];
};

/* Fills in the client's daemons from its `naming`, and frees them. */
ncs_status naming_daemons_read(ncs_client *client);
void naming_daemons_free(ncs_client *client);

/* Why the daemon took no part in the latest inquiries, or NULL if it did. */
const char *naming_daemon_trouble(const naming_daemon *self);

/* Asks where a channel is, borrowing its name. `done` is called later, unless it is cancelled. */
void naming_query_resolve(naming_query *self, ncs_client *client, const char *channel);

/* Does nothing to one that is not under way. */
void naming_query_cancel(naming_query *self);

static inline bool naming_query_is_pending(const naming_query *self) {
    return self->client != NULL;
}

/* Fails with what has become of each daemon, for one that is under way and has no answer. */
ncs_status naming_query_explain(const naming_query *self, const char *silence);

/* Ask and wait. On success the response goes to the caller to free, if it asks for it. */
ncs_status naming_ask(ncs_client *client, Ncs__Request *request, const call_deadline *deadline,
                      Ncs__Response **response);

#endif
