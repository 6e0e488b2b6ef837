/* Writes a storage job's changes to the SQLite file. */
#ifndef STORE_SQLITE_WRITE_H
#define STORE_SQLITE_WRITE_H

#include "ncservice/store/sqlite/database.h"

/* In one transaction. What it has no time to delete, it leaves in the accounts' erased spans. */
ncs_status sqlite_write(database *to, const storage_job *job);

/* Deletes some of the rows in those spans, in one short transaction. */
ncs_status sqlite_delete_erased(database *to);

#endif
