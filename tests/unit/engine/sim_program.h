/* A simulated consumer that keeps the books as libncs does: through all its sessions it skips
 * repeats, and counts what it handled and what it was told it had lost. */
#ifndef TESTS_UNIT_ENGINE_SIM_PROGRAM_H
#define TESTS_UNIT_ENGINE_SIM_PROGRAM_H

#include "tests/unit/engine/sim_consumer.h"

enum { PROGRAM_EVENTS = 1024 };
enum { GROUP_TRIES = 5 }; /* the default MaxDeliveries */

typedef enum told_kind {
    TOLD_LIMIT,
    TOLD_EXPIRED,
    TOLD_PURGED,
    TOLD_LAPSED,
    TOLD_GAPS,
    TOLD_KINDS
} told_kind;

/* What programs have experienced. Those that share a place add to the same. */
typedef struct experience {
    bool handled[PROGRAM_EVENTS]; /* by number */
    uint64_t handled_count;
    uint64_t told[TOLD_KINDS];
    /* By number, as are the rest. A try that is about to be lost in a crash may not count. */
    uint32_t least_tries[PROGRAM_EVENTS], most_tries[PROGRAM_EVENTS];
    bool rejected[PROGRAM_EVENTS];
    uint64_t positions[PROGRAM_EVENTS];
} experience;

typedef struct sim_program {
    sim_consumer *consumer;
    bool seen[PROGRAM_EVENTS];
    uint64_t heard[TOLD_KINDS]; /* the service's totals, as far as it has passed them on */
    uint64_t expired, purged;   /* what its place has dropped */
} sim_program;

/* Attaches its consumer, and counts a gap if the answer calls for one. */
ncs_status program_attach(sim_program *self, experience *into);
/* Handles, drops or skips its next events, and tells the service nothing. */
void program_settle(sim_program *self, uint64_t count, experience *into);
/* Fails its next event, if that is one that it would handle, and tells the service. `counts` is
 * false if the service may not have the time to store that. */
void program_fail(sim_program *self, Ncs__Outcome__Kind kind, int64_t delay, bool counts,
                  experience *into);
/* Takes in the losses that it has been sent, and acknowledges them with all that it has settled. */
void program_acknowledge(sim_program *self, experience *into);

static inline uint64_t program_unsettled(const sim_program *self) {
    return self->consumer->received - self->consumer->ack.settled;
}

/* How many of the events that it has yet to settle it does not know to be purged. */
uint64_t program_unpurged(const sim_program *self);

#endif
