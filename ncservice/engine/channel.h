/* A channel: its settings, its members, and the queues into which it accepts events. */
#ifndef ENGINE_CHANNEL_H
#define ENGINE_CHANNEL_H

#include "ncservice/engine/ledger.h"
#include "ncservice/engine/member.h"

struct channel {
    table_node in_table;
    engine *engine;
    char *name;
    int64_t created;
    const settings *settings;
    bool has_delayed; /* it has taken start times at some point, so some may still be waiting */

    table members; /* by identity */
    list roles[ROLE_COUNT];
    int64_t counts[ROLE_COUNT];
    uint64_t last_member;
    table sources; /* by identity */
    table types;   /* known_types, by name */

    list queues;
    ledger ledger;
    uint64_t accepted; /* which is also the position of the next event */
    uint64_t bytes;    /* its share of the engine's `used` */

    /* After a restart, every event waits here for consumers that have yet to return. */
    queue *held;
    bool had_grace;
    timer grace;

    char key[]; /* the folded name */
};

/* NCS_NOT_FOUND if there is none, and NCS_CONFLICT if one differs only in letter case. */
ncs_status channel_find(const engine *owner, const char *name, channel **found);

/* Finds it or creates it. */
ncs_status channel_open(engine *owner, const char *name, channel **opened);

/* Removes it for good, telling its members and naming. */
void channel_destroy(channel *self);
void channel_free(channel *self);

/* Starts holding events for returning consumers, once in the channel's life. */
void channel_begin_grace(channel *self);

/* NCS_CONFLICT if the tree would change what cannot change while the channel lives. */
ncs_status channel_check_settings(const channel *self, const cdb *tree);

/* Takes its settings from the engine's new tree. */
void channel_reconfigure(channel *self);

/* One allocation, to be freed with free(); NULL when out of memory. */
Ncs__ClientSettings *channel_client_settings(const channel *self);

/* Accepts a whole batch, which `map` describes, or fails having changed nothing. */
ncs_status channel_accept(channel *self, source *from, blob *frame, const batch_map *map);

/* Discards every pending event, and returns how many that were for all consumers together. */
uint64_t channel_purge(channel *self);

/* The consumer with the most events pending, or NULL if none has any. */
const consumer *channel_slowest(const channel *self);

#endif
