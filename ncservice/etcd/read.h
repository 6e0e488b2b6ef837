/* Reading rows from etcd. */
#ifndef ETCD_READ_H
#define ETCD_READ_H

#include "ncservice/etcd/transaction.h"
#include "ncservice/store/backend.h"

/* Leaves the job without rows if it fails. */
ncs_status fetch_batches(fence *from, storage_job *job);

ncs_status fetch_state(fence *from, store_visitor *visit, void *user);

#endif
