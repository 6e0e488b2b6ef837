/* Spilling: keeping within the memory budget by moving the oldest batches to disk. */
#ifndef ENGINE_SPILL_H
#define ENGINE_SPILL_H

#include "ncservice/engine/backlog/backlog.h"

/* If memory is short, frees the frames that are stored, and has more of them written. */
void spill_run(backlogs *all);

/* Has every batch written that has no row, whatever the budgets. */
void spill_all(backlogs *all);

#endif
