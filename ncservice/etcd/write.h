/* Writing and erasing rows in etcd. */
#ifndef ETCD_WRITE_H
#define ETCD_WRITE_H

#include "ncservice/etcd/head_cache.h"
#include "ncservice/store/accounts.h"

/* Makes a job's changes. Making them again does no harm. */
/* What it has no time to delete, it leaves in the accounts' erased spans. */
ncs_status etcd_write(txn_client *to, accounts *all, head_cache *known, const storage_job *job);

/* Deletes some of the rows in those spans, in one transaction. */
ncs_status etcd_delete_erased(txn_client *to, accounts *all, head_cache *known);

#endif
