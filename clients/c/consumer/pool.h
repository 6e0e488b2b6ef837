/* A pool of threads that consumers and job queues share. Those are its members, and it serves the
 * ones that have work in rotation.
 *
 * A pool has a lock of its own, which may be taken under a client's. It is not held while a member
 * works. */
#ifndef CLIENT_POOL_H
#define CLIENT_POOL_H

#include <ncs/pool.h>
#include <stdatomic.h>

#include "base/list.h"

typedef struct pool_member {
    /* Does some work, and returns whether there may be more. Up to `cap` calls run at once. */
    bool (*work)(struct pool_member *self);
    /* For a member that was closed while it worked: the pool will not touch it again. */
    void (*release)(struct pool_member *self);

    /* Only the pool changes these. */
    ncs_pool *pool;
    list in_waiting;
    uint32_t cap, running;
    bool wanted, closed;
} pool_member;

/* A cap of 0 is 1. */
void pool_member_open(pool_member *self, ncs_pool *pool, uint32_t cap);

/* Asks for a call of `work`. */
void pool_member_wake(pool_member *self);

/* No further work begins. True if none is under way either; otherwise `release` is called later. */
bool pool_member_close(pool_member *self);

/* Lets the pool be closed, although the member may still be finishing its work. */
void pool_member_disown(pool_member *self);

/* How many members wait for a thread. While there are any, work should end early. */
const atomic_size_t *pool_waiting_count(const ncs_pool *self);

bool pool_owns_this_thread(const ncs_pool *self);
int pool_timeout_ms(const ncs_pool *self);

#endif
