/* Finding the first row of a batch log that is late enough, without reading the rows before it.
 * Within one period of Retention, the times of the rows rise with their positions. */
#ifndef ENGINE_BISECTION_H
#define ENGINE_BISECTION_H

#include "ncservice/engine/backlog/backlog.h"

typedef struct bisection {
    /* A row is too early if it was accepted before `since`, or ends before `position`. */
    int64_t since;
    uint64_t position;
    /* The rows that begin before `low` are too early, and those from `high` on are not. */
    uint64_t low, high;
    uint64_t untelling_until; /* the rows from the middle to here tell no time; 0 at first */
} bisection;

static inline bool bisection_is_done(const bisection *self) {
    return self->low >= self->high;
}

/* The next read to make, and then taking its outcome. After a failed read the search may end too
 * early, which costs only reading. */
storage_job bisection_next_read(const bisection *self, const backlog *home);
void bisection_narrow(bisection *self, const storage_job *read);

#endif
