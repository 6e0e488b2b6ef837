/* The send limit of a consumer or a group on a persistent channel: a position, stored in its
 * record, before which lies all that it may have been sent. After a crash only those events can be
 * repeats, and the rest of a backlog is not marked as redelivered.
 *
 * The limit is kept a little ahead of the sending, and further ahead the faster that goes, so that
 * sending seldom waits for a write. */
#ifndef ENGINE_SEND_LIMIT_H
#define ENGINE_SEND_LIMIT_H

#include "ncservice/engine/backlog/queue.h"

typedef struct send_limit {
    uint64_t stored, in_write;
    uint64_t sent,
        sent_at_write; /* all that was sent lies before these: now, and at the last write */
    uint64_t wanted;   /* the limit that the next event needs */
    uint64_t lead;     /* how far ahead the last write put it */
} send_limit;

/* Gives the limit for a record that is being written, and takes it as stored once that has
 * succeeded. Unless a program `may_have` events, the record promises that none is sent. */
uint64_t send_limit_choose(send_limit *self, const queue *own, bool may_have);
void send_limit_written(send_limit *self);

/* Whether the claim may be sent now. If not, a write must raise the limit first. */
bool send_limit_allows(send_limit *self, const claim *next);
/* Notes that a claim is being sent, and has the limit raised if that is due. */
void send_limit_note_sent(send_limit *self, const claim *sent);

#endif
