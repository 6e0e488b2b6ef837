/* Bundles: runs of events that are lent to a language binding, which reads them as plain memory.
 * See <ncs/binding.h>.
 *
 * A bundle is one turn of dispatch.h, in which all its events are taken at once. They are settled
 * as the binding counts them done, and the rest go back to the inbox when it is finished. While it
 * is out, the turn is used only under the client's lock, which everything here needs. */
#ifndef CLIENT_BUNDLE_H
#define CLIENT_BUNDLE_H

#include <ncs/binding.h>

#include "clients/c/consumer/dispatch.h"

typedef struct bundle_lender {
    dispatch *from;  /* set by the consumer when it opens */
    ncs_bundle *out; /* or NULL */
} bundle_lender;

/* Leaves `lent` alone if there is no event for now. It releases the lock meanwhile. */
ncs_status bundle_lend(bundle_lender *lender, uint32_t most, ncs_bundle **lent);

/* Both do nothing unless one is out. The first settles what the binding has handled so far, and the
 * second also asks for the bundle back. */
void bundle_note_progress(bundle_lender *lender);
void bundle_recall(bundle_lender *lender);

/* The thread that has the bundle is closing the consumer, so item `done` counts as handled. */
void bundle_settle_own(bundle_lender *lender);

#endif
