/* The children of a consumer of several channels: making them, keeping their selections like the
 * parent's, and letting them go. */
#ifndef CLIENT_PATTERN_CHILD_H
#define CLIENT_PATTERN_CHILD_H

#include "clients/c/pattern/state.h"

/* One that is not open yet, with the parent's options. NULL when out of memory. */
child *child_new(pattern_consumer *parent, child_role role, bool is_durable);

/* Once it is open: gives it to the parent, and gives it the parent's selection. */
void child_adopt(child *self);

/* Takes the parent's selection, and has the service told. */
void child_update(child *self);

/* Ends it for the reason in the last error, which its program is told. */
void child_end(child *self);

/* For a parent that is closing: ends it, and sends the request to detach. `is_unsure` is final once
 * `request` is on no list. */
void child_leave(child *self);

/* Adds its counts to `total`. */
void child_add_stats(child *self, ncs_consumer_stats *total);

/* Takes one that is closed from its parent. */
void child_drop(child *self);

/* For the parent's timer `review`: frees the children that have ended, and ends the parent if it
 * cannot go on without them. */
void children_review(timer *fired);

#endif
