/* Transactions that hold only within one term, and are made at most once.
 *
 * Each compares the leader key's create revision with the term, and the serial key's revision with
 * the last one seen. Each write puts a new stamp in the serial key. So no copy of a write passes
 * after the first, and a resend that fails tells by the stamp whether it was made. */
#ifndef ETCD_TRANSACTION_H
#define ETCD_TRANSACTION_H

#include <stdatomic.h>

#include "ncservice/etcd/grpc.h"
#include "ncservice/etcd/layout.h"

/* What one transaction may have besides the serial key, within etcd's default limits. */
enum { TXN_MAX_OPERATIONS = 127, TXN_MAX_BYTES = 1408 * 1024 };

/* What the serial key holds besides the stamp. */
typedef struct serial_state {
    uint64_t used;
    uint64_t log_pieces; /* of the intent log */
    uint64_t log_sum;    /* 0 unless that is whole, and so must be carried out */
} serial_state;

typedef struct txn_client {
    gateway *etcd;
    grpc_client *direct;
    const char *root;
    uint64_t term;
    bool retries_for_ever; /* when etcd is unreachable */
    atomic_bool aborted;

    bool is_outdated;    /* the store still has format 1 */
    uint64_t stamp;      /* of the last write that was tried */
    int64_t revision;    /* of the serial key, as last seen */
    serial_state serial; /* likewise */
    uint64_t garbage;    /* about how many bytes it has added to the history */

    bool has_staged; /* pieces may be in etcd, or on their way, that staging.h must undo */

    buffer changes; /* of the write being put together, as in operation.h */
    buffer request; /* the same in JSON, or a read */
    size_t operations;
} txn_client;

/* Starts from a zeroed `self`, which needs closing even after a failure. It checks the format, or
 * sets it in an empty root. */
ncs_status txn_open(txn_client *self, const etcd_options *options, uint64_t term);
void txn_close(txn_client *self);

/* Sets the format to this release's, in a write of its own. */
ncs_status txn_set_version(txn_client *self);

/* From any thread. */
void txn_abort(txn_client *self);

/* NCS_CLOSED once txn_abort has been called. */
ncs_status txn_check(const txn_client *self);

/* These add to the next transaction. Names are under the root, and `until` is not included. */
void txn_put(txn_client *self, const char *name, const void *value, size_t size);
void txn_delete(txn_client *self, const char *from, const char *until);
void txn_range(txn_client *self, const char *from, const char *until, size_t limit);

/* Each sends the transaction, and fails as store_open_etcd does. NCS_CONFLICT means that it was not
 * applied, because an earlier write that seemed to have failed was applied after all. `serial` then
 * has that write's state. */
ncs_status txn_write(txn_client *self, serial_state next);
ncs_status txn_read(txn_client *self, json_t **answer);

/* Sends writes at once, each a buffer of operation.h. They leave the serial key as it is, so they
 * may be made in any order and more than once, but none after the next txn_write. */
enum { TXN_MAX_TOGETHER = GRPC_MAX_WRITES };
ncs_status txn_write_together(txn_client *self, const buffer *writes, size_t count);

/* What a read's range found, and whether its limit left some out. `more` may be NULL. */
const json_t *txn_found(const json_t *answer, size_t range, bool *more);

/* The row that a found key belongs to, as layout_parse gives it, and the key's value. */
ncs_status txn_take(const txn_client *self, const json_t *found, storage_key *key, size_t *index,
                    buffer *value);

/* NCS_INVALID, for a key without which the store cannot be used. */
ncs_status txn_fail_damaged(const txn_client *self, const char *name);

/* NCS_INVALID, for a key that the store did not write. It takes the whole name. */
ncs_status txn_fail_foreign(const char *name);

#endif
