/* A supplier's requests, from when they enter its outbox until the program has their outcome.
 * Everything here needs the client's lock.
 *
 * A request is an event in the outbox, marked with the supplier's present attempt to attach. So the
 * outbox may resend it as it does any event, and no service then takes it for a command. */
#ifndef CLIENT_OPEN_REQUESTS_H
#define CLIENT_OPEN_REQUESTS_H

#include "clients/c/core/attachment.h"
#include "clients/c/supplier/outbox.h"

typedef struct open_request {
    list in_supplier;
    struct open_requests *owner;
    uint64_t sequence;
    timer expiry;
    bool overdue;

    /* Whoever makes it sets this. It is called once, and the reason for a failure is then the last
     * error. With NCS_OK `reply` is the service's notice; to keep that, take it and leave NULL. */
    void (*done)(struct open_request *self, ncs_status status, Ncs__Response **reply);
} open_request;

typedef struct open_requests {
    attachment *base;
    const outbox *outbox;
    list open;
    size_t count; /* of those, and of the callbacks that are due */

    /* For ../request.c. */
    list due;             /* the requests whose callbacks have yet to run */
    ncs_type *reply_type; /* of the last reply, as the next most likely has it too */
    void (*end_due)(
        struct open_requests *self); /* runs those callbacks now; NULL if none was due */
} open_requests;

void open_requests_init(open_requests *self, attachment *base, const outbox *events);

/* For the event that was last added to the outbox. */
void open_requests_add(open_requests *self, open_request *added, int64_t deadline);

/* Ends one for which no answer will be awaited any longer. The cause is the last error. */
void open_request_give_up(open_request *self);

void open_requests_take_reply(open_requests *self, Ncs__Response **notice);

/* The supplier is no longer attached, so no answer will come. */
void open_requests_interrupted(open_requests *self);

#endif
