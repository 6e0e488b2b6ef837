/* A channel: its backlog, its types and its members; and the directory of a service's channels.
 * Channels are created, reconfigured and destroyed in lifecycle.c, at the top of the engine. */
#ifndef ENGINE_CHANNEL_H
#define ENGINE_CHANNEL_H

#include "base/identity.h"
#include "base/name.h"
#include "ncservice/engine/backlog/queue.h"
#include "ncservice/engine/channel/first_events.h"
#include "ncservice/engine/channel/keep_last.h"
#include "ncservice/engine/channel/known_types.h"
#include "ncservice/engine/channel/lost.h"
#include "ncservice/engine/channel/silence.h"
#include "ncservice/engine/core/backup.h"
#include "ncservice/engine/core/history.h"
#include "ncservice/engine/core/tombstone.h"

/* The lists on which a channel keeps its members. Workers and groups are among the consumers. */
typedef enum member_kind {
    KIND_SUPPLIER,
    KIND_CONSUMER,
    KIND_WATCHER,
    KIND_RESPONDER,
    KIND_COUNT
} member_kind;

/* history_queries.c, at the top of the engine, keeps this. */
typedef struct history_line {
    list requests; /* that wait for their turn, the oldest first */
    size_t waiting, running;
    timer turn;
    int64_t next_start;
    double pause_factor; /* how many times its own work a query pauses for */
    uint64_t live_work;  /* the total when that was last worked out */
    int64_t measured_at;
} history_line;

typedef struct directory {
    runtime *service;
    backlogs backlogs;
    tombstones tombstones;
    store_history history;
    backup backup;
    history_line queries;
    awaited_channels awaited;

    /* pattern.c, at the top of the engine, keeps these. */
    list patterns;
    uint64_t last_pattern; /* number */
    store_client pattern_writes;

    table channels;        /* by folded name, in order of id */
    uint64_t last_channel; /* id */
    uint64_t
        positions_used; /* programs have seen none from here on in a channel that was destroyed */
    list suppliers_due; /* for the next engine_advance */
    list suppliers_waiting; /* for room, the longest waiting first */
} directory;

void directory_init(directory *self, runtime *service);
/* Its channels must be gone. */
void directory_free(directory *self);

typedef struct channel {
    table_node in_directory;
    directory *directory;
    runtime *service;
    char *name;
    int64_t created;
    identity creator; /* the supplier or consumer whose opening created it, if any */
    name_key near;    /* a configured name that the creator may have meant, or empty */

    backlog backlog;
    uint64_t accepted,
        awaiting; /* events, less those repeated for late joiners; the second are being stored */
    known_types types;
    first_events first;
    last_events last;
    lost_consumers lost;
    lost_consumers lost_others; /* suppliers, workers and responders, which crowd no consumer out */
    /* roles/commands.c keeps these. */
    struct {
        list waiting; /* for a responder, oldest first */
        size_t waiting_count;
        uint64_t outcomes[NCS__REPLY__KIND__NOT_BEGUN + 1];
    } commands;
    presence presence;
    silence silence;

    /* member.c keeps these. */
    table members; /* by identity */
    list by_kind[KIND_COUNT];
    int64_t counts[KIND_COUNT];
    uint64_t last_member;    /* the last number given to a member, or to a variant of a group */
    bool has_dropped_member; /* which may yet return */

    list groups;
    list dead_letters; /* of the consumers that have had any */

    /* For a clean stop, and the start after it; see stopping.h. */
    bool only_saved;          /* it has records for no other reason */
    bool was_saved, was_kept; /* it had such records, and its events came with them */

    /* For the grace period after a restart. */
    queue *held; /* every event, for the consumers that have yet to return; or NULL */
    bool had_grace;
    timer grace;

    char key[]; /* the folded name */
} channel;

static inline const settings *channel_settings(const channel *self) {
    return self->backlog.settings;
}

/* NCS_NOT_FOUND if there is none, and NCS_CONFLICT if one differs only in letter case. */
ncs_status channel_find(const directory *all, const char *name, channel **found);

/* Turns the position of an event, as programs see it, into the backlog's. NCS_NOT_FOUND if the
 * channel has stored no event there. */
ncs_status channel_find_position(const channel *self, uint64_t seen, uint64_t *position);

/* NCS_CONFLICT if the tree would change what cannot change while the channel lives. */
ncs_status channel_check_settings(const channel *self, const cdb *tree);
/* The settings that clients are told, in one allocation to free(); NULL when out of memory. */
Ncs__ClientSettings *channel_client_settings(const channel *self);

static inline bool channel_is_in_etcd(const channel *self) {
    return self->backlog.keeps_events && self->service->options.etcd_budget;
}

/* Whether the backlogs of clients from an earlier run are gone. */
static inline bool channel_has_lost_events(const channel *self) {
    return !self->backlog.keeps_events && (!self->was_kept || self->held);
}

#endif
