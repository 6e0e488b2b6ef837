/* Making a job's changes. */
#ifndef STORE_WRITING_H
#define STORE_WRITING_H

#include "ncservice/store/database.h"

/* In one transaction. */
ncs_status writing_apply(database *to, const storage_job *job);

#endif
