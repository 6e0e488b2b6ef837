/* The dead letters of one durable consumer or group: the events that it could not handle, kept for
 * an operator. Their number is the outcome OUTCOME_DEAD of its queue.
 *
 * A dead event is copied out of its batch into a row of its own, with others that die with it. So
 * it holds no batch back, and costs no memory once the row is written. The rows are of the kind of
 * batches, with ids far above any position; each consumer has a range of those ids to itself. They
 * go to the storage that the channel's batches go to, and without one they stay in memory.
 *
 * On a persistent channel an event's death, or its return to the queue, is stored in the same write
 * as the change to the queue, so no crash loses the event or doubles it. A partial write leaves out
 * returning events, and must not leave out deaths, so the two never wait for the same write. */
#ifndef ENGINE_DEAD_LETTERS_H
#define ENGINE_DEAD_LETTERS_H

#include "ncservice/engine/channel/subscriber.h"

#define DEAD_FIRST_ID (1ULL << 62)
#define DEAD_IDS_EACH (1ULL << 40)

/* The row of a consumer's record that says which rows are its dead letters. */
enum { PART_DEAD_LETTERS = 2 };

typedef struct dead_letters {
    subscriber *owner;
    list in_channel; /* in order of id, once it has ids */
    /* Its rows lie between the first two ids, with gaps. Those from the third on are in memory
     * alone. */
    uint64_t first_id, next_id, stored_until;
    table versions; /* of the types that they have had since there were none, with references */

    store_client writes;
    table changed; /* rows that are new, rewritten or erased, until that is stored */
    size_t new_bytes;
    uint64_t until_in_write; /* what `stored_until` will be; 0 if the write under way has nothing of
                                it */
    bool reviving,
        reviving_in_write; /* events have gone back to the queue, and that is not yet stored */

    engine_read *read; /* of dead_scan.c, or NULL. No event dies meanwhile. */
} dead_letters;

void dead_letters_init(dead_letters *self, subscriber *owner);
/* Discards them all for that reason, and returns how many that is. */
uint64_t dead_letters_discard(dead_letters *self, outcome reason);
/* They must have been discarded. */
void dead_letters_free(dead_letters *self);

static inline uint64_t dead_letters_count(const dead_letters *self) {
    return self->owner->queue.outcomes[OUTCOME_DEAD];
}

/* Makes dead letters of a claim that is taken and in no flight. `reason` is text with its NUL, or
 * NULL. The events stay pending until they are copied, for which they may have to be read from
 * disk. */
void dead_letters_add(dead_letters *self, claim *dying, blob *reason);
/* Copies the ones that can be copied now. */
void dead_letters_run(dead_letters *self);

/* Whether a row differs from the one on disk. `*value` is then the row, or NULL if it is erased. */
bool dead_letters_find_changed(const dead_letters *self, uint64_t id, blob **value);
/* Takes `count` events out of a row, of which `rest` is left, or with NULL nothing.
 * `use` then has them, and the change is made only if it succeeds. They are counted nowhere. */
ncs_status dead_letters_remove(dead_letters *self, uint64_t id, blob *rest, uint64_t count,
                               ncs_status (*use)(void *user), void *user);
/* Those that were last removed are going back to the queue. */
void dead_letters_note_revived(dead_letters *self);

/* A DeadLetters message as a row, with `batch` for its events. NULL when out of memory. */
blob *dead_letters_pack(Ncs__DeadLetters letters, const blob *batch, uint64_t *positions,
                        size_t count);

/* Has the rows that are in memory alone written. */
void dead_letters_mark(dead_letters *self);
/* Adds the record that says which rows they are to a write. */
void dead_letters_put_record(const dead_letters *self, buffer *changes);
ncs_status dead_letters_restore(dead_letters *self, const Ncs__StoredDeadLetters *record);
/* After a channel is restored: erases the rows that belong to none of its consumers. */
void dead_letters_erase_strays(channel *home);

#endif
