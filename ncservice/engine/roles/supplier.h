/* A supplier as the service knows it: its credit, and the batches that are not yet accepted.
 *
 * Memory is decided on when credit is given, so a batch that arrives has already been paid for. */
#ifndef ENGINE_SUPPLIER_H
#define ENGINE_SUPPLIER_H

#include "ncservice/engine/channel/member.h"
#include "ncservice/engine/roles/commands.h"

typedef struct supplier {
    member member;
    source *source;
    requester requests;
    list in_due, in_waiting;
    uint64_t declared;  /* what its offers count for against the quotas */
    uint64_t published; /* events accepted */
    supplier_presence presence;
    supplier_silence silence;

    /* Bytes of batches since it attached: consumed <= received <= credit. */
    uint64_t consumed, received, credit;
    uint64_t demand;   /* the credit that it is waiting for, if that is more than it has */
    uint64_t reserved; /* its share of the memory budget's */
    bool busy;         /* its last batch was large, so more credit ahead is worth it */

    list inbox;             /* batches that could not be accepted when they came */
    uint64_t last_sequence; /* received */
    char *waiting;          /* why it is held back, as last told; or NULL */
    timer review;           /* of that reason */
    char *group;            /* whose free slots it is told, or NULL */

    /* Progress is reported late while its last batch allowed that, and it has heard of all the
     * batches before that did not. */
    bool has_progress; /* that it has not been told */
    bool delayed_ack;
    uint64_t urgent_until, told; /* sequence numbers */
    timer ack;
} supplier;

extern const role supplier_role;

/* Takes a batch. A failure ends the connection. */
ncs_status supplier_receive(supplier *self, blob *frame);

/* Has the next engine_advance run it. */
static inline void supplier_wake(supplier *self) {
    list_append(&self->member.channel->directory->suppliers_due, &self->in_due);
}

/* Has it sent a report of its progress. */
void supplier_note_progress(supplier *self);

#endif
