/* A store's history: the runs of the service that have used it.
 *
 * A client is told the number of the run that it attaches to, and shows it when it returns. A store
 * that does not list that run has gone back in time. See ../going_back.h for what follows. */
#ifndef ENGINE_HISTORY_H
#define ENGINE_HISTORY_H

#include "ncservice/engine/core/store_writer.h"

/* Past this many runs, the oldest is forgotten. */
enum { HISTORY_RUNS = 256 };

typedef struct store_history {
    store_writer *writer;
    store_client writes;
    uint64_t runs[HISTORY_RUNS]; /* in rising order, as each is numbered by the date */
    size_t count;
    uint64_t current; /* 0 until it is begun, and then the last of `runs` */
    bool is_stored;   /* with the current run */
    uint64_t told_in; /* the last run that told its consumers that the store had gone back */
} store_history;

void history_init(store_history *self, store_writer *durable);
ncs_status history_restore(store_history *self, const storage_row *row);

/* Adds this run, unless that is done. A service with no persistent channel never needs to. */
void history_begin_run(store_history *self);

/* Whether that run is missing, and not because it was too long ago. */
bool history_lacks(const store_history *self, uint64_t run);

/* Whether consumers have been told in this run, or in another after that one. */
bool history_told_since(const store_history *self, uint64_t run);
void history_note_told(store_history *self);

#endif
