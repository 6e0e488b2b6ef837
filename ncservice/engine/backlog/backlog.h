/* A backlog: all the events that one channel holds, in memory and on disk.
 *
 * Each event has a position in its channel. A supplier's batch is held once, as an entry (entry.h).
 * Each consumer has a queue (queue.h) of claims on those entries (claim.h), or of ranges of their
 * rows (disk_range.h). Nothing in this folder knows what a client is. */
#ifndef ENGINE_BACKLOG_H
#define ENGINE_BACKLOG_H

#include "ncservice/engine/backlog/batch_log.h"
#include "ncservice/engine/backlog/positions.h"
#include "ncservice/engine/backlog/retention.h"
#include "ncservice/engine/backlog/tally.h"
#include "ncservice/engine/core/store_writer.h"

/* What the backlogs of all channels share. */
typedef struct backlogs {
    runtime *service;
    store_writer durable, scratch;
    uint32_t last_source; /* id */
    list queues_due;      /* see queue_wake */

    /* The entries in memory, oldest first, by whether they have a row; see spill.h. */
    list unstored, stored;
    list evicted;  /* those whose frame is on disk alone, and whose claims may yet fold */
    size_t claims; /* in memory */
    /* Best-effort channels take no events until the durable write with this number has succeeded.
     */
    uint64_t best_effort_from;
    uint64_t spilling; /* bytes on their way to the scratch storage */
    list over_share;   /* the backlogs that have entries `passed_over` */

    event_qos qos[BATCH_MAX_EVENTS]; /* scratch space for the batch in hand */
} backlogs;

void backlogs_init(backlogs *self, runtime *service);
void backlogs_free(backlogs *self);
/* The bytes that count against --disk. */
uint64_t backlogs_disk_used(const backlogs *self);

/* The rows of any record: what seldom changes, and what changes with every batch. */
enum { PART_DEFINITION = 0, PART_PROGRESS = 1 };

typedef struct backlog backlog;

/* What a backlog needs its channel to do. */
typedef struct backlog_listener {
    store_client_calls durable, scratch; /* for the two members of those names below */
    /* That source is gone. `finished` if no supplier will resend its events. */
    void (*source_ended)(backlog *self, uint32_t source_id, bool finished);
} backlog_listener;

struct backlog {
    runtime *service;
    backlogs *shared;
    const backlog_listener *listener;
    uint64_t id; /* the channel's, in the storages */

    const settings *settings;
    bool keeps_members, keeps_events; /* across restarts */
    bool is_saving; /* it is best-effort, and is writing its records for a clean stop */
    bool
        may_delay; /* it has taken start times at some point, so some events may still be waiting */
    bool closing;  /* so nothing more is written */

    /* Events before `committed` are accepted. Those from there to `position` are being stored. */
    uint64_t committed, position;
    position_map positions;

    memory_account memory;
    uint64_t unwritten; /* bytes of entries on their way to its storage */
    /* The entries whose turn to spill came while its share of the disk was spent, oldest first. */
    list passed_over, in_over_share;
    size_t evicted; /* entries whose frame is on disk alone */
    list queues;
    size_t latest_queues; /* those of them that keep only the newest values */

    /* For source.c. */
    table sources, sources_by_id; /* the first by identity */
    heap vanished;
    size_t vanished_count;
    list ended_sources, ended_in_write;
    bool in_grace;         /* suppliers are returning from a restart */
    uint64_t resent_until; /* no entry from this position on is `resent` */

    /* For type_version.c. */
    table versions, versions_by_id;
    uint32_t last_version;
    bool has_purged; /* some version has a `purged_until` */

    tallies tallies;
    retention retention;
    timer expiry; /* of the oldest retained period */
    batch_log log;
    timer sweep;

    /* What the next write must store besides batches. */
    store_client durable, scratch;
    bool record_changed; /* the channel's own */
    list changed_sources, changed_versions;
    table amendments;
};

void backlog_init(backlog *self, backlogs *shared, uint64_t id, const settings *values,
                  const backlog_listener *listener);
/* Its queues, entries and sources must be gone. */
void backlog_free(backlog *self);
/* Follow this with length_limit_configure and backlog_configure_retention. */
void backlog_set_settings(backlog *self, const settings *values);

/* Storing. Marks do nothing once the backlog is closing. */

/* Whether its records say where its events are. */
static inline bool backlog_stores_events(const backlog *self) {
    return self->keeps_events || self->is_saving;
}

/* The writer of its batches. */
static inline store_writer *backlog_writer(const backlog *self) {
    return self->keeps_events ? &self->shared->durable : &self->shared->scratch;
}

static inline storage_key backlog_key(const backlog *self, storage_kind kind, uint64_t id) {
    return (storage_key){self->id, kind, id, 0};
}

/* Has the changes to its batch log written: soon, or if `urgent` at once. */
void backlog_mark_batches(backlog *self, bool urgent);
/* Has a persistent channel's counters written soon, with the records that are marked as changed. */
void backlog_mark_progress(backlog *self);
/* The same, and the channel's own record too. */
void backlog_mark_record(backlog *self);
/* Erases one record of a persistent channel, with all its parts. */
void backlog_erase_record(backlog *self, storage_kind kind, uint64_t id);
/* Looks soon for rows and sources that nothing needs. */
void backlog_sweep_soon(backlog *self);

/* Retention */

/* The position of the oldest retained event, or if there is none that of the next event. */
static inline uint64_t backlog_retained_from(const backlog *self) {
    return retention_start(&self->retention, INT64_MIN, self->position);
}

/* Has Retention hold the channel's next batch. False when out of memory. */
bool backlog_retain_next(backlog *self, size_t size);
/* Lets go of what Retention no longer holds. */
void backlog_expire(backlog *self);
/* The same after a reload. */
void backlog_configure_retention(backlog *self);

#endif
