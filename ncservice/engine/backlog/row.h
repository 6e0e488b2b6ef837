/* Turning an entry into a row of the batch log, and back. Besides the batch, a row describes its
 * supplier, and holds each queue's share: the events of the batch that the queue was owed when the
 * row was written. */
#ifndef ENGINE_ROW_H
#define ENGINE_ROW_H

#include "ncservice/engine/backlog/queue.h"
#include "schemas/stored.pb-c.h"

/* Puts the entry's frame, with the shares of every queue that has claims on it. */
void row_put_batch(buffer *changes, storage_key key, const entry *batch);
/* Packs what is left of one queue's share, for an amendment. With no `batch`, nothing is left. NULL
 * when out of memory. */
blob *row_pack_share(const entry *batch, const queue *owner);

/* NCS_INVALID for a row that is damaged. The head is freed with its __free_unpacked, and is NULL
 * after a failure. */
ncs_status row_read_batch(const storage_row *row, Ncs__StoredBatch **head);

/* Marks the queue's share of a batch, and returns how many events it has from record `first` on. */
uint32_t row_mark_share(const Ncs__StoredShares *shares, const queue *owner, uint32_t first,
                        uint32_t count, bool *wanted);

/* Checks that the frame has that many events of that source, and maps it. NCS_INVALID, with why it
 * is of no use. */
ncs_status row_check(const source *from, const blob *frame, size_t count, batch_map *map);
/* Makes an entry, on no list, and maps its frame. NCS_INVALID as for the last. */
ncs_status row_to_entry(backlog *home, const Ncs__StoredBatch *head, blob *frame, batch_map *map,
                        entry **made);

#endif
