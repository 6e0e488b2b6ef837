/* Puts and deletions that are made all or none, however many and large.
 *
 * The pieces of new rows go ahead, if they are large: see staging.h. If the rest does not fit one
 * transaction, it is first written to a log in etcd. Once that is whole, it is
 * carried out step by step: by its writer, or else by whoever opens the store next. No put may meet
 * another or a deletion. etcd demands that, and it lets the steps be repeated. */
#ifndef ETCD_INTENT_LOG_H
#define ETCD_INTENT_LOG_H

#include "ncservice/etcd/transaction.h"

/* Start from {0}. */
typedef struct intent {
    buffer operations;     /* as in the log */
    buffer new_pieces;     /* more puts, of pieces whose rows have no head yet */
    uint64_t added, freed; /* the weights of the rows that come and go */
} intent;

void intent_put(intent *self, key_name name, const void *value, size_t size);
void intent_put_new_piece(intent *self, key_name name, const void *value, size_t size);
void intent_delete(intent *self, key_name from, key_name until);

/* Leaves the intent empty. After a failure, call intent_recover before any other use of the
 * store, and then intent_undo before any other write. */
ncs_status intent_commit(intent *self, txn_client *to);

void intent_free(intent *self);

/* Carries out a log that is whole, or drops one that is not. Until then the rows may be halfway. */
ncs_status intent_recover(txn_client *in);

/* Deletes the pieces that a failed commit has sent ahead, if there can be any. */
ncs_status intent_undo(txn_client *in);

#endif
