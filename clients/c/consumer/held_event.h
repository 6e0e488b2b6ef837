/* A ticket: one event taken out of the inbox, to be handled while others are, or kept by the
 * program. It stands on its own, and holds references to its consumer and client.
 *
 * The service is told only of the events before the oldest ticket. */
#ifndef CLIENT_TICKET_H
#define CLIENT_TICKET_H

#include "clients/c/consumer/consumer.h"
#include "clients/c/consumer/event.h"

typedef struct ticket {
    ncs_event event;
    list in_consumer;
    ncs_consumer *consumer;
    uint64_t number;                /* how many events came before it */
    uint64_t dropped[LOSS_REASONS]; /* the consumer's, when it was taken */
    bool urgent;                    /* the service waits for its acknowledgement */
    bool in_handler;
    pthread_t thread;
    int64_t limit; /* after which it is slow; NEVER once that is told */
    blob *batch;
    route route;
    origin origin;
    char text[];
} ticket;

/* Copies the event and unpacks its body. It needs no lock. */
ncs_status ticket_new(const ncs_event *event, const letter *delivery, ticket **made);

/* Enters it as the consumer's newest. */
void ticket_issue(ncs_consumer *owner, ticket *self, uint64_t number);

/* Counts it as handled, though it stays valid. */
void ticket_settle(ticket *self);

/* Settles and frees it. It takes the lock itself. */
void ticket_finish(ticket *self);

#endif
