/* A snapshot of the store's file, which can be read at leisure while the store goes on changing. */
#ifndef STORE_SQLITE_SNAPSHOT_H
#define STORE_SQLITE_SNAPSHOT_H

#include "ncservice/store/sqlite/database.h"

typedef struct snapshot snapshot;

/* Does one step, as storage.h describes. `*self` is NULL while there is no snapshot. */
ncs_status snapshot_serve(snapshot **self, database *file, snapshot_job *job);

/* Call it before the database is closed. */
void snapshot_end(snapshot **self);

#endif
