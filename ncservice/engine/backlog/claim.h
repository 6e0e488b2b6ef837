/* A claim: a queue's reference to a run of pending events in one batch. It is staged, queued, taken
 * for sending, and then acknowledged (settled) or discarded. */
#ifndef ENGINE_CLAIM_H
#define ENGINE_CLAIM_H

#include "ncservice/engine/backlog/queue.h"

/* Stages a claim. NULL when out of memory. */
claim *claim_new(queue_source *from, entry *batch, span events, const event_qos *qos);
/* Frees a claim and counts nothing. It must be staged, or its whole queue must be going. */
void claim_free(claim *self);

/* Both act on the staged claims on an entry: all, or those of `only` one queue. The first queues
 * them, at the end or `before` a marker, and the second frees them. */
void claims_commit(entry *batch, const queue *only, claim *before);
void claims_withdraw(entry *batch, const queue *only);

/* Makes the claim's first events a claim of their own, and returns it; NULL when out of memory. */
claim *claim_split(claim *whole, uint32_t count);
/* Gives a claim on one event a copy of that, so that it holds no batch; or without the memory does
 * nothing. It must have no tally, and the copy can never be stored. */
void claim_copy_out(claim *self);
/* Frees a waiting claim whose events stay pending, in a disk range. */
void claim_dissolve(claim *self);

/* Takes a claim for sending, and puts one back. */
void claim_take(claim *self);
void claim_put_back(claim *self);
/* Moves a waiting claim to a heap that has the order of `waiting`, and back. */
void claim_set_aside(claim *self, heap *aside);
void claim_recall(claim *self);

/* Both remove events from a claim, and free it with its last. The first takes the first events of
 * a claim in flight, as the owner of `reporter` has acknowledged them. The second takes the first
 * or the last events of a claim that is not in flight. */
void claim_settle(claim *self, uint32_t count, outcome result, queue *reporter);
void claim_discard(claim *self, uint32_t count, bool last, outcome reason);

/* The first marks a queued claim as redelivered, and sets how many of its tries have failed. The
 * second has that stored. */
void claim_set_failures(claim *self, uint32_t failures);
void claim_store_failures(claim *self);

/* Has a queued claim count towards MaxQueueLength, where that applies to it, and stops that. */
void claim_add_to_tally(claim *self);
void claim_remove_from_tally(claim *self);

/* Brings the queue's `sent_until` down, so that the claims from there on can be discarded again. */
void claims_lower_sent_until(queue *owner, uint64_t position);

#endif
