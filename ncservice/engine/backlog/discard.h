/* Choosing what one queue discards: for its deadlines, for its limit in the order that policy.h
 * gives, or for a purge. Events in flight count towards the limit, but are never chosen. */
#ifndef ENGINE_DISCARD_H
#define ENGINE_DISCARD_H

#include "ncservice/engine/backlog/queue.h"

/* Discards what has expired, and then by the policy what is over the limit. */
void discard_enforce(queue *target);
/* Whether the queue's consumer needs discards to wait. */
bool discard_is_deferred(const queue *target);

/* Newest values; see latest.h. The first must follow claims_commit, with the same arguments, and
 * the caller must hold a reference to the entry. The second supersedes what newer events replace,
 * and holds back what the rate does not yet allow. It is part of discard_enforce, and must also
 * come before any sending. */
void discard_note_new_claims(entry *batch, const queue *only);
void discard_superseded(queue *target);

/* Discards the events before a position, except those that only their consumer can judge. */
void discard_before(queue *target, uint64_t position, outcome reason);

/* Discards the events whose type was purged, of one claim or of all the claims on an entry. The
 * entry's frame must be in memory, and for the second the caller must hold a reference to it. */
void discard_purged_of_claim(claim *target);
void discard_purged_of_entry(entry *batch);

/* Replaces all that is pending with a replay, and counts nothing, as that owes the events anew.
 * Nothing may be in flight. */
ncs_status discard_for_replay(queue *target, const disk_range *replay);

/* Frees a queue with all that it holds, and counts nothing. */
void discard_queue(queue *target);

#endif
