/* A tab counts the bytes of the frames that were sent to one peer and are still in memory. libzmq
 * limits only their number. Its frames may be released on any thread, and may outlive it. */
#ifndef TRANSPORT_TAB_H
#define TRANSPORT_TAB_H

#include "base/blob.h"

typedef struct tab tab;

/* NULL when out of memory. */
tab *tab_open(void);

/* NULL is allowed. */
void tab_close(tab *self);

/* A reference to the same bytes, which are counted until it and its copies are released, unless
 * they are few. NULL when out of memory. */
blob *tab_charge(tab *self, blob *frame);

size_t tab_total(const tab *self);

#endif
