/* A worker: a consumer whose own queue stays empty, and whose flight holds its group's claims. The
 * claims stay the group's, so when a worker leaves, they just wait again. worker_role.c serves its
 * requests. */
#ifndef ENGINE_WORKER_H
#define ENGINE_WORKER_H

#include "ncservice/engine/roles/group/variant.h"

typedef struct worker {
    consumer consumer;
    group *group;     /* NULL while it has no connection */
    variant *variant; /* NULL until it is ready */
    blob *stated;     /* the Interest by which it has that variant */
    list in_group, in_ready;
    meter meter;
} worker;

static inline worker *worker_of(const consumer *base) {
    return OWNER_OF(base, worker, consumer);
}

/* How many more jobs it can take now. */
static inline uint64_t worker_room(const worker *self) {
    return flight_room(&self->consumer.flight);
}

/* `ack` has what its client has been told so far, and may be NULL. */
void worker_join(worker *self, group *joined, const Ncs__Ack *ack);
/* Its jobs go back to the others: as repeats, unless it left `in_order`. */
void worker_leave(worker *self, bool in_order);

/* Once the worker is ready, the group is owed what it subscribes to. See variant.h. */
ncs_status worker_take_interest(worker *self, const Ncs__Interest *sent);
ncs_status worker_serve_ack(worker *self, const Ncs__Request *request);

/* Puts it in the line of ready workers, or takes it out, by whether it has room. */
void worker_review_room(worker *self);
/* Sends it the group's next job, and moves it to the back of that line. */
void worker_send_job(worker *self);

#endif
