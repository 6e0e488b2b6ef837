/* A channel's batch log: its batches as rows of a storage, keyed by position. A persistent channel
 * writes each batch before it is accepted; any other writes one only when memory is short.
 *
 * A row stays while its entry is in memory, a queue has yet to read it, or Retention holds it. This
 * file knows who needs which rows, and batch_writes.c writes and erases them. */
#ifndef ENGINE_BATCH_LOG_H
#define ENGINE_BATCH_LOG_H

#include "base/buffer.h"
#include "base/list.h"
#include "base/table.h"

/* Rows that one queue has yet to read. */
typedef struct row_range {
    list in_reader;
    uint64_t from, until;
    bool is_replay; /* the queue may want batches that have no share for it */
} row_range;

/* One queue's ranges, in rising order. */
typedef struct log_reader {
    list in_log;
    list ranges;
} log_reader;

typedef struct batch_log {
    table entries; /* those in memory that have a row or are about to, by position */
    list readers;
    size_t ranges, replays; /* of all the readers; the replays are among the ranges */

    /* For the next write, and in the write under way. Each entry has a reference. */
    list outgoing, writing;
    buffer erasures;

    bool wants_sweep; /* the next write looks for all the rows that nobody needs */
} batch_log;

void batch_log_init(batch_log *self);

void batch_log_add_reader(batch_log *self, log_reader *added);
/* `before` is a node of a reader's ranges, or that list itself for its end. */
void batch_log_add_range(batch_log *self, row_range *added, list *before);
void batch_log_remove_range(batch_log *self, row_range *old);

/* Whether the position lies between the start of some reader's first range and the end of its last.
 */
bool batch_log_will_read(const batch_log *self, uint64_t position);

#endif
