/* Folding: replacing the claims on a stored entry with disk ranges, to free their memory. */
#ifndef ENGINE_FOLDING_H
#define ENGINE_FOLDING_H

#include "ncservice/engine/backlog/entry.h"

/* Folds the claims of the queues that have plain ranges, where that can be done. Returns whether
 * other queues have claims on the entry. The caller must hold a reference to it. */
bool folding_fold_plain(entry *batch);

/* Whether the claims in memory take so much of it that those of every queue should fold. Until
 * then a queue that chooses among its events keeps its claims, and so reads only what it sends. */
bool folding_is_due(const backlogs *all);
/* Folds the oldest entries whose frames are on disk alone, until it has done one. False if there
 * was none. `*read_back` is set if that one had been folded before. */
bool folding_fold_oldest(backlogs *all, bool *read_back);

#endif
