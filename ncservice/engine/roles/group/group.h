/* A load-balanced group: one queue whose events, called jobs, each go to one of several workers.
 *
 * The group is a consumer that never has a connection, so its queue is filtered, limited, spilled
 * and stored like any other. Its durable name is the group's name. group_role.c has its life. */
#ifndef ENGINE_GROUP_H
#define ENGINE_GROUP_H

#include "ncservice/engine/roles/consumer/consumer.h"
#include "ncservice/engine/roles/group/meter.h"
#include "ncservice/engine/roles/group/set_aside.h"

/* A worker that is away for more clean stops than this is told of a gap. */
enum { KEPT_RUNS = 8 };

typedef struct group {
    consumer consumer;
    list in_channel;

    /* From the channel's settings. */
    bool configured; /* they name it */
    bool lax;        /* a job that finds no ready worker is dismissed */

    list workers; /* worker.c keeps these two */
    list ready;   /* those with room, the longest ready first */

    /* variant.c keeps these two, and the subscriber's selectors, which are the variants. */
    uint64_t variant_bits;    /* those in use */
    uint64_t unmatched_until; /* a job before this position may be one that no variant wants */

    /* run_control.c keeps these two, and the subscriber's `dismisses`, which says that it is
     * stopped. */
    bool stop_untold; /* the workers hear of it when all earlier events are settled */
    bool terminating; /* a terminate stopped it, and the workers have heard nothing yet */

    set_aside set_aside;
    uint64_t slots; /* how many more events would find a worker at once */
    meter meter;

    /* On a best-effort channel: the first sessions of the earlier runs, oldest first, since which
     * only clean stops have come. Workers that return from those runs have no gap. */
    uint64_t kept_runs[KEPT_RUNS];
    size_t kept_run_count;
} group;

static inline group *group_of(const consumer *base) {
    return OWNER_OF(base, group, consumer);
}

static inline subscriber *group_subscriber(const group *self) {
    return (subscriber *)&self->consumer.base;
}

static inline queue *group_queue(const group *self) {
    return &group_subscriber(self)->queue;
}

static inline channel *group_channel(const group *self) {
    return self->consumer.base.member.channel;
}

static inline const char *group_name(const group *self) {
    return self->consumer.base.member.durable;
}

group *group_find(const channel *home, const char *name);
/* Whether it stays with no workers, until an operator removes it. */
bool group_keeps_place(const group *self);
/* Starts or stops its grace period, as its workers or its settings have changed. */
void group_review_lapse(group *self);

#endif
