/* Writes a storage job's changes to the SQLite file. */
#ifndef STORE_SQLITE_WRITE_H
#define STORE_SQLITE_WRITE_H

#include "ncservice/store/sqlite/database.h"

/* In one transaction. */
ncs_status sqlite_write(database *to, const storage_job *job);

#endif
