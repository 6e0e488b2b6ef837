/* A store's history: the runs of the service that have used it.
 *
 * A client is told the number of the run that it attaches to, and shows it when it returns. A store
 * that does not list that run has gone back in time. See ../going_back.h for what follows. */
#ifndef ENGINE_HISTORY_H
#define ENGINE_HISTORY_H

#include "ncservice/engine/core/store_writer.h"

/* Past this many runs, the oldest is forgotten. */
enum { HISTORY_RUNS = 256 };

/* The ids of its rows, which are part of the stored format. A load into etcd writes the last two.
 */
typedef enum history_id {
    HISTORY_RUN_LIST = 0,
    HISTORY_WENT_BACK = 1, /* says how that is known, until the consumers have been told */
    HISTORY_LOADING = 2,   /* names the folder, until all of it is loaded */
} history_id;

static inline storage_key history_key(history_id id) {
    return (storage_key){.kind = STORAGE_HISTORY, .id = id};
}

static inline bool history_is_row(const storage_key *key, history_id id) {
    return !key->channel && key->kind == STORAGE_HISTORY && key->id == id;
}

typedef struct store_history {
    store_writer *writer;
    store_client writes;
    uint64_t runs[HISTORY_RUNS]; /* in rising order, as each is numbered by the date */
    size_t count;
    uint64_t current;   /* 0 until it is begun, and then the last of `runs` */
    bool is_stored;     /* with the current run */
    uint64_t told_in;   /* the last run that told its consumers that the store had gone back */
    char evidence[256]; /* from the row HISTORY_WENT_BACK, or empty */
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
