/* Writes the pieces of new rows ahead of their heads, in several transactions at once.
 *
 * A row exists only once its head does, so these transactions need no order and no log. Each piece
 * comes with a marker, and the write that puts the heads deletes the markers. A marker that is left
 * therefore names a piece of a write that was never made. */
#ifndef ETCD_STAGING_H
#define ETCD_STAGING_H

#include "ncservice/etcd/transaction.h"

/* The most bytes of operations in one such transaction: a whole piece and some names. A node of
 * etcd keeps its last 5,000 transactions and more in memory, and a lease's renewal may wait behind
 * those under way. */
enum { STAGING_BYTES = LAYOUT_PIECE_SIZE + 8 * 1024 };

/* `pieces` has puts of operation.h, for rows that have no head. This adds the deletion of their
 * markers to `commit`. Unless that is then made, call staging_undo before the next write. */
ncs_status staging_write(txn_client *to, const buffer *pieces, buffer *commit);

/* Deletes the pieces that still have markers. The intent log must have been settled, and the serial
 * key written since they were sent, so that no late copy can follow. */
ncs_status staging_undo(txn_client *in);

#endif
