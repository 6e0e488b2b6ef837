/* Reads from etcd a range of stored batches, or the channels' records for recovery. */
#ifndef ETCD_READ_H
#define ETCD_READ_H

#include "ncservice/etcd/transaction.h"
#include "ncservice/store/backend.h"

/* Leaves the job without rows if it fails. */
ncs_status etcd_read_batches(txn_client *from, const accounts *channels, storage_job *job);

ncs_status etcd_read_state(txn_client *from, storage_key first, store_visitor *visit, void *user);

#endif
