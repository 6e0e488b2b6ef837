/* The jobs of a group that no ready worker subscribes to. They are set aside, so that they hold up
 * no other. `takers` is the set of variants whose workers may be given a job. */
#ifndef ENGINE_SET_ASIDE_H
#define ENGINE_SET_ASIDE_H

#include "ncservice/engine/backlog/queue.h"

typedef struct set_aside {
    queue *queue;
    list heaps; /* one for each set of takers, in the queue's order */
} set_aside;

void set_aside_init(set_aside *self, queue *jobs);

/* Sets the claim's first `count` jobs aside. False if they must stay: what is set aside cannot move
 * to disk, and so may take only a part of the memory. */
bool set_aside_add(set_aside *self, claim *next, uint32_t count, uint64_t takers);
/* Of the jobs that one of those variants takes, brings back the first if it is its turn. */
void set_aside_recall_next(set_aside *self, uint64_t ready);
/* Has them all wait in turn again. */
void set_aside_recall_all(set_aside *self);

/* The takers of a claim that is set aside. */
uint64_t set_aside_takers(const claim *job);

#endif
