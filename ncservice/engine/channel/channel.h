/* A channel: its settings, its members, and the queues into which it accepts events. */
#ifndef ENGINE_CHANNEL_H
#define ENGINE_CHANNEL_H

#include "ncservice/engine/backlog/batch_writes.h"
#include "ncservice/engine/backlog/length_limit.h"
#include "ncservice/engine/channel/keep_last.h"
#include "ncservice/engine/channel/lost.h"
#include "ncservice/engine/channel/member.h"
#include "ncservice/engine/records.h"

struct channel {
    table_node in_table;
    engine *engine;
    char *name;
    uint64_t id;                      /* in the storages */
    bool keeps_members, keeps_events; /* across restarts */
    bool closing;                     /* so nothing more is written */
    int64_t created;
    const settings *settings;
    bool has_delayed; /* it has taken start times at some point, so some may still be waiting */

    table members; /* by identity */
    list roles[ROLE_COUNT];
    int64_t counts[ROLE_COUNT];
    uint64_t last_member;
    table sources_by_id;
    table sources; /* by identity */
    table types;   /* known_types, by name */

    list queues, groups;
    ledger ledger;
    lost_consumers lost;
    /* Events before `committed` are accepted. Those from there to `position` are being stored. */
    uint64_t committed, position;
    uint64_t accepted, awaiting; /* counts, which leave out what is repeated for late joiners */
    uint64_t bytes;              /* its share of the engine's `used` */
    size_t evicted;              /* entries whose frame is on disk alone */

    shelf shelf;
    journal journal;
    last_events last;
    seat seats[ARCHIVE_COUNT];
    bool kept_events_before, position_restored; /* for recovery */

    /* After a restart, every event waits here for consumers that have yet to return. */
    queue *held;
    bool had_grace;
    timer grace;

    char key[]; /* the folded name */
};

/* NCS_NOT_FOUND if there is none, and NCS_CONFLICT if one differs only in letter case. */
ncs_status channel_find(const engine *owner, const char *name, channel **found);

ncs_status channel_create(engine *owner, const char *name, uint64_t id, channel **created);

/* Finds it or creates it. */
ncs_status channel_open(engine *owner, const char *name, channel **opened);

/* Removes it for good, telling its members and naming. */
void channel_destroy(channel *self);
void channel_free(channel *self);

/* Starts waiting for consumers to return after a restart, once in the channel's life. A best-effort
 * channel holds its events for them meanwhile. */
void channel_begin_grace(channel *self);

/* NCS_CONFLICT if the tree would change what cannot change while the channel lives. */
ncs_status channel_check_settings(const channel *self, const cdb *tree);

/* Takes its settings from the engine's new tree. */
void channel_reconfigure(channel *self);

/* One allocation, to be freed with free(); NULL when out of memory. */
Ncs__ClientSettings *channel_client_settings(const channel *self);

/* Takes over a new entry, which `map` describes and whose position is the channel's next, for every
 * queue or for `only` that one; or fails having changed nothing. It is accepted at once, or on a
 * persistent channel by channel_commit when it is stored, which needs no map. */
ncs_status channel_take(entry *added, const batch_map *map, queue *only);
void channel_commit(entry *stored, const batch_map *map);

/* Discards what has expired or is over a limit. */
void channel_enforce(channel *self);

/* The consumer with the most events pending, or NULL if none has any. */
const consumer *channel_slowest(const channel *self);

#endif
