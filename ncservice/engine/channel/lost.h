/* What a channel remembers of the consumers and groups that are gone: the totals of them all, and a
 * short list of those that did not leave by their own choice. roles/consumer/departure.c fills it.
 * A second such list has the other clients that it lost, and is not stored. */
#ifndef ENGINE_LOST_H
#define ENGINE_LOST_H

#include "base/identity.h"
#include "base/list.h"
#include "ncservice/engine/backlog/outcome.h"
#include "schemas/stored.pb-c.h"

enum { MAX_LOST_CONSUMERS = 32, UNKNOWN_COUNT = -1 };

typedef struct lost_consumer {
    list in_channel;
    identity identity;
    uint64_t number;
    uint32_t pid;
    bool is_group;
    const char *role; /* in a channel's `lost_others`: the role's noun */
    int64_t time;     /* UTC */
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

void lost_init(lost_consumers *self);
void lost_free(lost_consumers *self);

/* Adds a copy to the list, and returns that. NULL when out of memory; the totals and the log then
 * still have the loss. */
lost_consumer *lost_add(lost_consumers *self, const lost_consumer *facts, const char *name,
                        const char *host);
/* The newest with that identity, or NULL. */
lost_consumer *lost_find(const lost_consumers *self, const identity *who);

/* One allocation to free(); NULL when out of memory. */
Ncs__StoredLostConsumer **lost_to_store(const lost_consumers *self, size_t *count);
void lost_restore(lost_consumers *self, const Ncs__StoredLostConsumer *stored);

#endif
