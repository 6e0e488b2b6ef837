/* Tells whether a thread is hung. The thread marks where its work begins and ends, and one other
 * thread looks at those marks from time to time. */
#ifndef STORE_PROGRESS_H
#define STORE_PROGRESS_H

#include <stdatomic.h>
#include <stdint.h>

/* Start from zeros. */
typedef struct progress {
    atomic_uint_fast64_t marks; /* odd while the thread works */
    atomic_int thread;

    /* The observer's own. */
    uint64_t seen_marks, seen_calls;
    int64_t seen_at;
} progress;

/* For the observed thread; NULL is ignored. Beginning again shows that a step is done. */
void progress_begin(progress *self);
void progress_end(progress *self);

/* For how long it has been seen at work without finishing a step, a read or a write. */
int64_t progress_stalled_for(progress *self, int64_t now);

#endif
