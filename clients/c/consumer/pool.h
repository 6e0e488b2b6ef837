/* The handler pool inside the library. Its users are lanes, which it gives turns in rotation.
 *
 * A pool has a lock of its own, which may be taken under a client's, and which is not held during a
 * lane's step. */
#ifndef CLIENT_POOL_H
#define CLIENT_POOL_H

#include <ncs/pool.h>
#include <stdatomic.h>

#include "base/list.h"

typedef struct lane {
    /* Does some work, and returns whether there may be more. Up to `cap` run at once. */
    bool (*step)(struct lane *self);
    /* The pool's last word with a lane that was closed during a step. */
    void (*retire)(struct lane *self);

    /* The pool's own. */
    ncs_pool *pool;
    list in_line;
    uint32_t cap, running;
    bool wanted, closed;
} lane;

/* A cap of 0 is 1. */
void lane_open(lane *self, ncs_pool *pool, uint32_t cap);

/* Asks for a step. */
void lane_wake(lane *self);

/* No further step begins. True if none is under way either, and otherwise `retire` is called later.
 */
bool lane_close(lane *self);

/* Lets the pool be closed, although the lane is still working off what it has. */
void lane_disown(lane *self);

/* How many lanes wait for a thread. A step that could go on ends early while there are any. */
const atomic_size_t *pool_rivals(const ncs_pool *self);

bool pool_owns_this_thread(const ncs_pool *self);
int pool_timeout_ms(const ncs_pool *self);

#endif
