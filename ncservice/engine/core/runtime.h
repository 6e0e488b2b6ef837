/* What every part of the engine shares: the host, the configuration, the time and the budgets. */
#ifndef ENGINE_RUNTIME_H
#define ENGINE_RUNTIME_H

#include "base/timer.h"
#include "base/unread_bytes.h"
#include "cdb/cdb.h"
#include "ncservice/engine/core/host.h"
#include "ncservice/engine/core/memory.h"
#include "schemas/batch.h"

/* For transfer.c. */
typedef struct transfers {
    unread_bytes *unread; /* of all connections; NULL until it is needed */
    list line;            /* the connections that wait for a turn */
    uint64_t in_turns;    /* bytes */
} transfers;

typedef struct runtime {
    /* Only engine.c sets these. */
    engine_options options;
    engine_host host;
    const cdb *tree;
    moment now;
    int64_t started; /* UTC */
    /* Since when clients can find the service, in steady time. It is NEVER while they cannot, and 0
     * if they always could. */
    int64_t findable_since;
    bool stopping;

    bool restoring; /* while recovery.c rebuilds the stored channels */
    timers timers;
    memory_budget memory;
    transfers transfers;
    uint64_t declared; /* see quota.h */
    list connections;  /* see connection.h */
    size_t connection_count;
    uint64_t last_connection;                  /* serial number */
    uint64_t batches_received, bytes_received; /* from suppliers, in this run */

    /* Sessions count up from a random number, so one from another run is told by its value. */
    uint64_t first_session, next_session;

    batch_map map; /* scratch space for the batch in hand */
} runtime;

void runtime_init(runtime *self, const engine_options *options, const engine_host *host);

/* Sets the timer for that many nanoseconds from now. */
static inline void runtime_set_timer(runtime *self, timer *one, int64_t delay) {
    timer_set(&self->timers, one, clock_after(self->now.steady, delay));
}

static inline uint64_t runtime_new_session(runtime *self) {
    return self->next_session++;
}

/* Whether a client that shows this session was let in by an earlier run of the service. */
bool runtime_is_earlier_session(const runtime *self, uint64_t session);

/* For a timer that ends a grace period. If clients have not been able to find the service for a
 * whole one, this sets the timer again and returns true. */
bool runtime_extend_grace(runtime *self, timer *fired);

#endif
