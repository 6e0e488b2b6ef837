/* Making a job's changes. */
#ifndef STORE_SQLITE_WRITE_H
#define STORE_SQLITE_WRITE_H

#include "ncservice/store/sqlite/database.h"

/* In one transaction. */
ncs_status writing_apply(database *to, const storage_job *job);

#endif
