/* A supplier as the service knows it: its credit, and the batches that are not yet accepted. */
#ifndef ENGINE_SUPPLIER_H
#define ENGINE_SUPPLIER_H

#include "ncservice/engine/channel/channel.h"

struct supplier {
    member member;
    source *source;
    list in_due, in_starved;
    uint64_t published; /* events accepted */

    /* Bytes of batches since it attached: consumed <= received <= credit. */
    uint64_t consumed, received, credit;
    uint64_t demand;   /* the credit that it is waiting for, if that is more than it has */
    uint64_t reserved; /* its share of the engine's */
    bool busy;         /* its last batch was large, so more credit ahead is worth it */

    list inbox;
    uint64_t last_sequence; /* received */

    char *waiting; /* why it is held back, as last told; or NULL */
    char *group;   /* whose readiness it is told, or NULL */
    bool has_news;
    timer review; /* of that reason */

    /* News is put off while its last batch said that it may be, and it has heard of all before. */
    bool delayed_ack;
    uint64_t hurried_until, told; /* sequence numbers */
    timer answer;
};

extern const role supplier_role;

/* Tells a supplier what it has yet to hear, as it is about to be sent away and would not know the
 * fate of its last events. Does nothing to other members. */
void supplier_catch_up(member *any);

/* Takes a batch. A failure ends the connection. */
ncs_status supplier_receive(supplier *self, blob *frame);

/* Has the next engine_advance call supplier_run. */
static inline void supplier_wake(supplier *self) {
    list_append(&self->member.channel->engine->suppliers_due, &self->in_due);
}

/* Some of its events have been accepted. */
void supplier_note_accepted(supplier *self, uint32_t count);

/* Accepts what it can, renews the credit, and tells the supplier. */
void supplier_run(supplier *self);

#endif
