/* Transactions that hold only within one term, and are made at most once.
 *
 * Each compares the leader key's create revision with the term, and the serial key's revision with
 * the last one seen. Each write puts a new stamp in the serial key. So no copy of a write passes
 * after the first, and a resend that fails tells by the stamp whether it was made. */
#ifndef ETCD_TRANSACTION_H
#define ETCD_TRANSACTION_H

#include <stdatomic.h>

#include "ncservice/etcd/gateway.h"
#include "ncservice/etcd/layout.h"

/* What one transaction may have besides the serial key, within etcd's default limits. */
enum { FENCE_MAX_OPERATIONS = 127, FENCE_MAX_BYTES = 1408 * 1024 };

/* What the serial key holds besides the stamp. */
typedef struct tally {
    uint64_t used;
    uint64_t log_pieces; /* of the intent log */
    uint64_t log_sum;    /* 0 unless that is whole, and so must be carried out */
} tally;

typedef struct fence {
    gateway *etcd;
    const char *root;
    uint64_t term;
    bool patient; /* it never gives up on an unreachable etcd */
    atomic_bool aborted;

    uint64_t stamp;   /* of the last write that was tried */
    int64_t revision; /* of the serial key, as last seen */
    tally tally;      /* likewise */
    uint64_t garbage; /* about how many bytes a compaction would free */

    buffer request; /* the transaction being put together */
    size_t operations;
} fence;

/* Starts from a zeroed `self`, which needs closing even after a failure. It checks the format, or
 * sets it in an empty root. */
ncs_status fence_open(fence *self, const etcd_options *options, uint64_t term);
void fence_close(fence *self);

/* From any thread. */
void fence_abort(fence *self);

/* NCS_CLOSED after that. */
ncs_status fence_check(const fence *self);

/* These add to the next transaction. Names are under the root, and `until` is not included. */
void fence_put(fence *self, const char *name, const void *value, size_t size);
void fence_delete(fence *self, const char *from, const char *until);
void fence_range(fence *self, const char *from, const char *until, size_t limit);

/* Each sends the transaction, and fails as store_open_etcd does. NCS_CONFLICT means that it was not
 * made, as an earlier write that had failed was made after all. The tally is then that one's. */
ncs_status fence_write(fence *self, tally next);
ncs_status fence_read(fence *self, json_t **answer);

/* What a read's range found, and whether its limit left some out. `more` may be NULL. */
const json_t *fence_found(const json_t *answer, size_t range, bool *more);

/* The row that a found key belongs to, as layout_parse gives it, and the key's value. */
ncs_status fence_take(const fence *self, const json_t *found, storage_key *key, size_t *index,
                      buffer *value);

/* NCS_INVALID, for a key without which the store cannot be used. */
ncs_status fence_fail_damaged(const fence *self, const char *name);

/* Asks etcd, once, to drop its history up to the last write. */
void fence_compact(fence *self);

#endif
