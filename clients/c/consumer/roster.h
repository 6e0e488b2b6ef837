/* A consumer's roster: the suppliers and silences that the service has told it of. It is kept as
 * notices arrive, so it covers those that still wait in the inbox. On each attach it goes back to
 * the service, which then tells only what has changed. Everything here needs the client's lock. */
#ifndef CLIENT_ROSTER_H
#define CLIENT_ROSTER_H

#include <ncs/consumer.h>

#include "clients/c/consumer/inbox.h"
#include "clients/c/core/attachment.h"

/* Start from the first two members. */
typedef struct roster {
    attachment *base;
    ncs_supplier_notice_fn *on_supplier; /* or NULL */

    table suppliers, silences;
    uint64_t received, told; /* notices, over the consumer's life */
    bool is_taken;           /* the service is new enough to act on it */
} roster;

void roster_free(roster *self);

static inline bool roster_is_empty(const roster *self) {
    return !table_count(&self->suppliers) && !table_count(&self->silences);
}

/* For an attach request, in one allocation to free(). NULL when out of memory. */
Ncs__Roster *roster_for_attach(const roster *self);
void roster_note_attached(roster *self, const Ncs__Attached *answer);

/* Takes a notice from the service, and adds it to the inbox if it is for the program. */
ncs_status roster_receive(roster *self, inbox *items, Ncs__Response **sent);
/* Tells the program of such a notice, releasing the lock meanwhile. */
void roster_report(roster *self, const Ncs__SupplierNotice *notice);

#endif
