/* Stores the events that leave a queue out of order. A queue's stored position, like a committed
 * offset, covers only those that leave in order. When another leaves, the events of that batch that
 * the queue is still owed (its share) get a small row of their own, an amendment, so that the event
 * is not redelivered after a restart. Only a persistent channel has them. */
#ifndef ENGINE_AMENDMENT_H
#define ENGINE_AMENDMENT_H

#include "ncservice/engine/backlog/queue.h"

/* Events of the batch have left the queue out of turn. */
void amend_share(queue *owner, entry *batch);
/* The queue has counted its whole share of the batch at that position as damaged. */
void amend_lost_share(queue *owner, uint64_t position);
/* The queue is going for good. */
void amendments_forget(const queue *owner);

/* Adds them all to a write. Call the second if that write then succeeds whole. */
void amendments_collect(backlog *home, buffer *changes);
void amendments_written(backlog *home);

#endif
