/* A queue: the events owed to one consumer or group, and the order in which they are sent and
 * discarded.
 *
 * It holds claims. A claim is a run of an entry's events that have the same QoS, so a consumer that
 * takes whole batches costs one claim a batch. A claim is delayed until its start time, waits, is
 * taken for sending, and is settled when the consumer acknowledges it. Until it is taken it may be
 * discarded. claim.h has those steps. */
#ifndef ENGINE_QUEUE_H
#define ENGINE_QUEUE_H

#include "ncservice/engine/backlog/entry.h"
#include "ncservice/engine/backlog/latest.h"
#include "ncservice/engine/backlog/outcome.h"
#include "ncservice/engine/backlog/summary.h"

typedef struct queue queue;

/* What one queue keeps for each supplier. */
typedef struct queue_source {
    table_node in_table;
    queue *queue;
    uint32_t id; /* the source's */
    size_t claims;
    uint64_t floor; /* the queue holds no event of the source up to this sequence number */
    /* The floor as of the queue's position in the write under way, and as of that on disk. */
    uint64_t floor_in_write, floor_stored;
} queue_source;

typedef enum claim_state {
    CLAIM_STAGED, /* made, but its entry is not yet accepted */
    CLAIM_DELAYED,
    CLAIM_WAITING,
    CLAIM_SET_ASIDE, /* a job that no ready worker takes */
    CLAIM_TAKEN,
    CLAIM_ON_DISK, /* the marker of a disk range */
} claim_state;

typedef struct claim {
    entry *entry; /* NULL in the marker of a disk range */
    queue *queue;
    queue_source *from;
    span events;
    event_qos qos;
    claim_state state : 8;
    bool redelivered : 1;
    bool maybe_handled : 1; /* see `sent_until` */
    bool last_try : 1;      /* an operator has set it aside while it was in flight */
    bool dying : 1;         /* it is about to become a dead letter */
    uint32_t failures;      /* tries that have failed */
    blob *reason;           /* for its death, or NULL */

    list in_entry;
    list in_queue;      /* in order of arrival, until it is settled or discarded */
    heap_node in_order; /* among the delayed, the waiting, or the jobs in `aside` */
    heap *aside;
    heap_node in_victims, in_expiring;
    list in_tally;
    latest_event *latest; /* in a queue of newest values, and otherwise NULL */

    list in_flight;  /* its consumer's, once sent; or among the dying */
    uint64_t number; /* of its first event in that flight */
    /* On the last claim of a delivery: what that takes of the window, and of memory as a copy. */
    uint32_t window_bytes, copy_bytes;
} claim;

/* A part of a queue that is on disk alone; see disk_range.h. */
typedef struct disk_range {
    claim marker;      /* its place among the claims; the deadline is the last of its events' */
    row_range rows;    /* `from` is the next row to read */
    uint64_t position; /* of its first event, which may lie inside that row */
    uint64_t
        count;     /* of pending events; 0 in a replay, whose events are matched as they are read */
    int64_t since; /* steady; none of them was accepted earlier */

    summary summary;   /* empty in a plain range */
    bool amended_only; /* it came from a replay, so only amendments give its events */
    bool counted;      /* its events are part of the channel's length; see range_tally.h */
    bool uncounted;    /* they should be, but it must first be read */
    heap_node in_sending, in_discarding, in_shortening, in_expiring, in_starting;
} disk_range;

/* A queue's disk ranges, by which must be read first for each purpose. */
typedef struct range_heaps {
    heap sending;            /* those that may have an event to send */
    heap discarding;         /* for the queue's limit */
    heap shortening;         /* for MaxQueueLength */
    heap expiring, starting; /* by their earliest deadline and start */
    size_t plain;            /* ranges with no summary, which are only in the first heap */
    size_t uncounted;
    uint64_t uncounted_events;
    disk_range *last_found; /* or NULL; the next search starts there */
} range_heaps;

/* What a queue needs its consumer to do. */
typedef struct queue_listener {
    /* Events are about to be counted as discarded: by the service, or as `reported` by a client. */
    void (*discarding)(queue *self, outcome reason, bool reported);
    /* Whether the discards that limits and deadlines call for must wait. */
    bool (*defers_discards)(const queue *self);
    /* A start time or a deadline has come. */
    void (*time_due)(timer *fired);
    /* The events that its program holds unsettled must make room. */
    void (*discard_held)(queue *self);
} queue_listener;

struct queue {
    list in_backlog, in_due;
    backlog *backlog;
    /* These are NULL and 0 for the queue that holds every event after a restart, which is nobody's.
     */
    const queue_listener *listener;
    uint64_t id;
    bool parked;    /* it takes no new events, and holds no supplier back */
    bool read_only; /* its consumer has only the right Read, so it may cost nobody else anything */

    list claims, staged;
    table sources; /* by id */
    log_reader on_disk;
    range_heaps ranges;
    bool reads_to_send; /* its consumer has room, and waits for a read that is under way */

    /* Every claim that is neither staged nor taken is in one of the first two heaps, or set aside.
     */
    policy order, discard;
    uint64_t limit; /* on pending events, or 0 */
    heap delayed, waiting;
    heap victims;  /* with a limit: all that are not taken, in order of discarding */
    heap expiring; /* all that are not taken and have a deadline */
    timer timer;   /* no later than the next start or deadline */
    size_t claims_aside;
    latest_keys latest;

    /* Always, owed = pending + the sum of the outcomes. */
    uint64_t pending, outcomes[OUTCOME_COUNT];
    uint64_t reported[DISCARD_REASONS]; /* the part of the discards that clients made themselves */
    uint64_t sendable;                  /* the pending events that are waiting */
    uint64_t retrying;                  /* the pending events in memory that have failed a try */

    /* Positions that tell how far the rows on disk still describe the queue. */
    uint64_t disturbed_until; /* before here, events left out of turn with no amendment or hole */
    uint64_t replay_until;    /* what it is owed before here is in no row's shares */
    uint64_t purged_until;    /* what is pending before here has been purged */
    uint64_t passed_until;    /* it has handled events before here, or began here */
    uint32_t rewinds;         /* how often it was taken back, which ends all amendments */
    buffer holes;             /* see disk_range.h */

    /* After a restart, the events before this position may have been handled with no record of it.
     * Only the consumer knows, so the service discards none of them, and sends them all again. */
    uint64_t sent_until;
    uint64_t maybe_handled; /* how many of the pending events those are, but for plain ranges */

    bool is_stored; /* its consumer has a record */
    bool changed;   /* since that was last written */
};

void queue_init(queue *self, backlog *home, uint64_t id, const queue_listener *listener);
/* It must hold nothing; discard_queue sees to that. */
void queue_free(queue *self);

/* Has the next engine_advance look at what its consumer can be sent. */
static inline void queue_wake(queue *self) {
    if (self->listener) list_append(&self->backlog->shared->queues_due, &self->in_due);
}

/* Has its position and counts stored again, where they are stored at all. */
static inline void queue_mark_changed(queue *self) {
    if (!self->is_stored) return;
    self->changed = true;
    backlog_mark_progress(self->backlog);
}

/* Finds or makes what it keeps for that source. NULL when out of memory. */
queue_source *queue_open_source(queue *self, uint32_t source_id);
queue_source *queue_find_source(const queue *self, uint32_t source_id);
void queue_forget_source(queue *self, uint32_t source_id);

/* Outcomes */

/* The one place where events stop being pending. The counters, the consumer's notices, the log and
 * the stored record all follow from here.
 *
 * `reporter` is the own queue of the consumer or worker that acknowledged the events, or NULL if
 * the service decided their outcome. */
void queue_record_outcome(queue *self, outcome result, uint64_t count, queue *reporter);
/* The same for events that are discarded in the moment they become owed. */
void queue_record_unqueued(queue *self, outcome reason, uint64_t count);

/* Order */

/* It is for discard_enforce to bring the queue within the limit. */
void queue_set_limit(queue *self, uint64_t limit, policy discard);
/* Puts a claim that is in no heap among the delayed or the waiting, and takes one out of them all.
 */
void queue_line_up(claim *one);
void queue_step_out(claim *one);
/* The same for a disk range, which may change only while it is out of its heaps. */
void queue_line_up_range(disk_range *range);
void queue_step_out_range(disk_range *range);
/* Does both for all its ranges, after a change to the rules that they are lined up by. */
void queue_line_up_ranges(queue *self);
/* Moves the claims and ranges whose start time has come among the waiting. */
void queue_start_due(queue *self);
/* Sets the timer for the next deadline. */
void queue_watch_deadlines(queue *self);

/* Looking */

static inline uint64_t claim_position(const claim *self) {
    return self->entry->position + self->events.first;
}

/* Its place in line, where the order policy leaves a tie. */
static inline uint64_t claim_turn(const claim *self) {
    return self->latest ? self->latest->turn : claim_position(self);
}

static inline disk_range *claim_range(const claim *marker) {
    return OWNER_OF(marker, disk_range, marker);
}

/* The first position of a claim or a marker, and its number of pending events. */
static inline uint64_t claim_start(const claim *self) {
    return self->entry ? claim_position(self) : claim_range(self)->position;
}

static inline uint64_t claim_count(const claim *self) {
    return self->entry ? self->events.count : claim_range(self)->count;
}

/* The first disk range, or NULL. */
static inline disk_range *queue_first_range(const queue *self) {
    return LIST_FRONT(&self->on_disk.ranges, disk_range, rows.in_reader);
}

/* The first range that ends after that position, or else the last; NULL if it has none. */
disk_range *queue_range_near(queue *self, uint64_t position);
/* The range that has the row at that position, or NULL. */
disk_range *queue_range_at(queue *self, uint64_t position);

static inline bool range_is_plain(const disk_range *self) {
    return !self->summary.has_events;
}

/* No event of the range is discarded before this one. */
policy_key range_first_discarded(const disk_range *self, policy rule);

/* The first waiting claim in memory, or NULL. */
static inline claim *queue_top(const queue *self) {
    return self->waiting.top ? OWNER_OF(self->waiting.top, claim, in_order) : NULL;
}

/* The claim to send next; NULL if there is none, or something must first be read from disk. */
claim *queue_next(const queue *self);
/* Whether a limit or an order policy chooses among its events, so that its ranges need summaries.
 */
bool queue_needs_summaries(const queue *self);
/* Whether its events count towards MaxQueueLength. */
bool queue_is_counted(const queue *self, bool maybe_handled);

/* Each gives the range that must be read for a purpose, or NULL: before the next event is sent; to
 * find events that have expired; and before the queue can be brought within its limit. */
disk_range *queue_range_to_send(const queue *self);
disk_range *queue_range_to_expire(const queue *self);
disk_range *queue_range_to_discard(const queue *self);

/* Every event before this position that the queue was owed is settled or discarded. */
uint64_t queue_settled_position(const queue *self);
/* The position of the batch in which that lies. */
uint64_t queue_settled_row(const queue *self);
/* Whether an event that replaced one from before that position is pending. */
bool queue_has_replacement(const queue *self, uint64_t position);
/* The pending events of the claims and ranges that start before that position. */
uint64_t queue_count_before(const queue *self, uint64_t position);
/* The nanoseconds for which its oldest pending event has waited, not counting a start time.
 * `first_sent` is its oldest claim in flight, or NULL. */
int64_t queue_age(const queue *self, const claim *first_sent);

#endif
