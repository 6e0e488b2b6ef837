/* Reads rows from the SQLite file, and verifies their checksums. */
#ifndef STORE_SQLITE_READ_H
#define STORE_SQLITE_READ_H

#include "ncservice/store/sqlite/database.h"

/* Fills in the job's rows and `complete`. */
ncs_status sqlite_read_batches(database *from, storage_job *job);

/* As store_visit. */
ncs_status sqlite_read_state(database *from,
                             ncs_status (*visit)(void *user, const storage_row *row), void *user);

#endif
