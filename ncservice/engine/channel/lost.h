/* What a channel remembers of the consumers and groups that are gone: the totals of them all, and a
 * short list of those that did not leave by their own choice. */
#ifndef ENGINE_LOST_H
#define ENGINE_LOST_H

#include "ncservice/engine/backlog/outcome.h"
#include "schemas/stored.pb-c.h"

enum { MAX_LOST_CONSUMERS = 32, UNKNOWN_COUNT = -1 };

typedef struct lost_consumer {
    list in_channel;
    identity identity;
    uint64_t number;
    uint32_t pid;
    bool is_group;
    int64_t time; /* UTC */
    outcome reason;
    int64_t events;    /* that were pending, or UNKNOWN_COUNT */
    uint64_t position; /* the channel's then */

    /* A consumer's session with its counts of events, by which it can say what had reached it. */
    uint64_t session, settled, sent;
    uint64_t purged; /* the next ones after `settled`, of whose purge it never heard */
    /* A group's next worker has yet to hear of its lapse, and of these discards. */
    bool awaits_worker;
    uint64_t untold[DISCARD_REASONS];

    char *host;
    char name[];
} lost_consumer;

typedef struct lost_consumers {
    uint64_t outcomes[OUTCOME_COUNT]; /* of all that have left, in any way */
    uint64_t gaps;                    /* losses of which nobody knows the count */
    list recent;                      /* the oldest first */
    size_t count;
} lost_consumers;

void lost_init(channel *home);
void lost_free(channel *home);

/* The consumer or group is going, and has just had `events` discarded for that reason. */
void lost_add_departure(const consumer *leaving, outcome reason, uint64_t events);
/* A restart has cost it `events`, and perhaps more. */
void lost_add_restart(const consumer *reader, int64_t events);
/* A consumer that was ready has come back, and found its place gone. */
void lost_note_return(const consumer *reader, const Ncs__Attach *attach);
/* A new group takes over what an earlier one of its name had not told its workers. */
void lost_pass_to_group(consumer *holder);

/* One allocation to free(); NULL when out of memory. */
Ncs__StoredLostConsumer **lost_to_store(const channel *home, size_t *count);
void lost_restore(channel *home, const Ncs__StoredLostConsumer *stored);

#endif
