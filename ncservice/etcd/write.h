/* Writing and erasing rows in etcd. */
#ifndef ETCD_WRITE_H
#define ETCD_WRITE_H

#include "ncservice/etcd/transaction.h"

/* Makes a job's changes. Making them again does no harm. */
ncs_status etcd_write(txn_client *to, const storage_job *job);

#endif
