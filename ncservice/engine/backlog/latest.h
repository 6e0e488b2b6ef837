/* What the queue of a consumer of newest values knows of each key: which event is the newest, and
 * when one was last sent. discard.h removes the events that this shows to be superseded.
 *
 * Each event of such a queue has a claim of its own, and those claims never fold into disk ranges.
 * The queue reads any range that it has before it sends, so no older event can turn up later. */
#ifndef ENGINE_LATEST_H
#define ENGINE_LATEST_H

#include "ncservice/engine/backlog/backlog.h"

typedef struct latest_key {
    table_node in_table;
    list in_changed, in_recent;
    size_t references;
    list unsent;     /* its latest_events that are not in flight, by position */
    uint64_t newest; /* the highest position among its events whose start time has come */
    uint64_t turn;   /* the best of the events just superseded, or UINT64_MAX */
    int64_t last_sent;
    char text[];
} latest_key;

/* The part of a claim that only such a queue needs. */
typedef struct latest_event {
    struct claim *claim;
    latest_key *key;
    list in_key;
    uint64_t position;
    uint64_t turn; /* its place in line: the position of the first event that it replaced */
} latest_event;

typedef struct latest_keys {
    backlog *backlog;
    bool enabled;
    double max_rate;  /* for each key, or 0 */
    int64_t interval; /* the least time between two events of a key, or 0 */
    table by_text;
    list changed; /* keys that may have events to supersede or to hold back */
    list recent;  /* keys that are kept for their `last_sent`, oldest first */
} latest_keys;

void latest_init(latest_keys *self, backlog *home);
/* Its events must be gone. */
void latest_free(latest_keys *self);
/* `enabled` may change only while the queue is empty. */
void latest_configure(latest_keys *self, bool enabled, double max_rate);

/* The most events that such a queue may have pending, since their claims stay in memory. */
uint64_t latest_capacity(const latest_keys *self);

/* Gives a reference to the key with that text; NULL when out of memory. */
latest_key *latest_open_key(latest_keys *self, const char *text);
void latest_release_key(latest_keys *self, latest_key *key);

/* NULL when out of memory. */
latest_event *latest_event_new(latest_keys *self, latest_key *key, struct claim *owner,
                               uint64_t position);
void latest_event_free(latest_keys *self, latest_event *event);

/* The event is not in flight. It replaces older ones only once it has `started`. */
void latest_note_unsent(latest_keys *self, latest_event *event, bool started);
void latest_note_sent(latest_keys *self, latest_event *event);

/* The time before which the rate allows no event of that key, or 0. */
int64_t latest_held_until(const latest_keys *self, const latest_key *key);

#endif
