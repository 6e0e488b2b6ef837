/* Stores the events that leave a queue out of order. A queue's stored position, like a committed
 * offset, covers only those that leave in order. When another leaves, the events of that batch that
 * the queue is still owed (its share) get a small row of their own, an amendment, so that the event
 * does not come again when the batch is read back, in this run or after a restart. */
#ifndef ENGINE_AMENDMENT_H
#define ENGINE_AMENDMENT_H

#include "ncservice/engine/backlog/queue.h"
#include "schemas/stored.pb-c.h"

/* Events of the batch have left the queue out of turn: some, or the last that it was owed. */
void amend_share(queue *owner, entry *batch);
/* Some are marked as redelivered. A row does not say that, even one that is still to be written. */
void amend_marks(queue *owner, entry *batch);
void amend_emptied_share(queue *owner, entry *batch);
/* The queue has counted its whole share of the batch at that position as damaged. */
void amend_lost_share(queue *owner, uint64_t position);
/* The queue is going for good. */
void amendments_forget(const queue *owner);

/* Call it before the queue's claims on the entry fold, as an amendment that is yet to be written is
 * made from them. False when out of memory. */
bool amendment_pack(queue *owner, const entry *batch);
/* Finds the amendment of a share in a disk range: one that is yet to be written, or else among the
 * rows, which are all the parts of one position. `*found` is NULL if there is none, and is freed
 * with its __free_unpacked. */
ncs_status amendment_read(const queue *owner, const storage_row *rows, size_t count,
                          Ncs__StoredShares **found);

/* Adds them all to a write, before its erasures. Call the second if that write then succeeds. */
void amendments_collect(backlog *home, buffer *changes);
void amendments_written(backlog *home);

#endif
