/* What a responder tells the service: one answer for each request, as that is settled. */
#ifndef CLIENT_ANSWERS_H
#define CLIENT_ANSWERS_H

#include "clients/c/consumer/event.h"

#define ANSWER_TOO_LATE "its timeout passed before the responder got to it"

/* Start from {.base = ...}. */
typedef struct answers {
    attachment *base;
    /* Of the last reply that was a message, as the next most likely has them too. */
    const ProtobufCMessageDescriptor *descriptor;
    ncs_type *type;
} answers;

/* Makes a copy of the bytes the reply, or with a failure makes that the error. It needs no lock. */
ncs_status answers_draft(verdict *said, const ncs_type *type, const void *body, size_t size);

/* The rest needs the client's lock. An answer that cannot be sent is dropped, as the service has
 * then told the requester that the request may have been begun. */

/* Answers a request that the program was given. */
void answers_send(answers *self, const event_key *key, const verdict *said);

/* Answers one that it was not given. */
void answers_refuse(const answers *self, const event_key *key, const char *reason);

/* The responder is closing, and has taken only that many of the session's requests. */
void answers_close(const answers *self, uint64_t taken);

void answers_free(answers *self);

#endif
