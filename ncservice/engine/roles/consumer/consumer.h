/* A consumer as the service knows it, put together from the parts in this folder. A worker and a
 * group (roles/group/) each begin with one too, and share the functions here. consumer_role.c
 * serves the requests of a consumer that is neither. */
#ifndef ENGINE_CONSUMER_H
#define ENGINE_CONSUMER_H

#include "ncservice/engine/roles/consumer/delivery.h"
#include "ncservice/engine/roles/consumer/drains.h"
#include "ncservice/engine/roles/consumer/parking.h"
#include "ncservice/engine/roles/consumer/retries.h"

/* What a consumer's stored record says of the session that a restart cut off. */
typedef struct stored_session {
    uint64_t session, settled, sent_until;
} stored_session;

/* For returning.c, which decides what a consumer gets when it attaches again. */
typedef struct resumption {
    bool has_attached;     /* in this run or, if it is restored, in an earlier one */
    bool restored;         /* from its record */
    bool owed_last;        /* that record says that KeepLast has yet to repeat events for it */
    stored_session stored; /* counts while the subscriber is `unheard_from` */
} resumption;

/* For durable.c, which asks the holder of a durable name whether it is alive. */
typedef struct probe {
    bool sent;
    int64_t time;
    uint64_t frames; /* that the connection had sent by then */
} probe;

typedef enum consumer_kind { CONSUMER_PLAIN, CONSUMER_WORKER, CONSUMER_GROUP } consumer_kind;

typedef struct consumer {
    subscriber base;
    consumer_kind kind;
    blob *stated;  /* its last Interest request, for its record */
    bool abandons; /* its program is leaving events that it has begun */
    uint64_t slow_handlers;

    preferences preferences;
    flight flight;
    notices notices;
    delivery delivery;
    drains drains;
    dead_letters dead_letters;
    retries retries;
    parking parking;
    resumption resumption;
    probe probe;
} consumer;

static inline consumer *consumer_of(const member *any) {
    return OWNER_OF(any, consumer, base.member);
}

void consumer_init(consumer *self, consumer_kind kind);
/* Frees its queue, and counts nothing. */
void consumer_free(consumer *self);

/* Works out its limit and its window again, from the channel's settings and its preferences. */
void consumer_configure(consumer *self);
/* Takes its queue out of the channel's length, or puts it back. */
void consumer_set_read_only(consumer *self, bool read_only);
/* An operator suspends or resumes it. */
void consumer_order(consumer *self, bool suspended);

/* With `may_start`, becoming ready is a program's start; see starting.h. */
ncs_status consumer_take_interest(consumer *self, const Ncs__Interest *sent, bool may_start);
ncs_status consumer_take_ack(consumer *self, const Ncs__Ack *ack);
/* Serves an acknowledgement that came as a request of its own. A failure ends the connection. */
ncs_status consumer_serve_ack(consumer *self, const Ncs__Request *request);
/* Answers a request with nothing but a status, unless it asked for no answer. */
void consumer_answer(const consumer *self, const Ncs__Request *request, ncs_status status);
/* Serves a drain request, and refuses any other. */
void consumer_serve_other(consumer *self, const Ncs__Request *request);

/* Its connection is gone. What is in flight stays so. */
void consumer_disconnect(consumer *self);
/* For a role's table. */
void consumer_source_ended(member *any, uint32_t source_id, bool finished);

/* The nanoseconds for which its oldest pending event has waited. */
int64_t consumer_backlog_age(const consumer *self);

#endif
