/* A bundle: the front of a consumer's inbox, lent to a binding. Nothing leaves the inbox until it
 * is finished, so whatever was not handled is simply still there. */
#ifndef CLIENT_BUNDLE_H
#define CLIENT_BUNDLE_H

#include "clients/c/consumer/consumer.h"

/* Both do nothing unless one is out. The first settles what the binding has handled so far, and the
 * second also asks for it back. */
void bundle_note_progress(ncs_consumer *owner);
void bundle_recall(ncs_consumer *owner);

#endif
