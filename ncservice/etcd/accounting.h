/* Keeps the channels' accounts in etcd, and brings a store of an older format up to date. */
#ifndef ETCD_ACCOUNTING_H
#define ETCD_ACCOUNTING_H

#include "ncservice/etcd/intent_log.h"
#include "ncservice/store/accounts.h"

/* Replaces the accounts with those in etcd. It reads no batches, except for the heads of those
 * whose account is damaged or, in a store of format 1, not there yet. */
ncs_status accounting_load(accounts *all, txn_client *in);

/* Commits the intent together with the changed accounts. After a failure, load them again. */
ncs_status accounting_commit(accounts *all, intent *changes, txn_client *to);

#endif
