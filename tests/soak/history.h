/* The history of every event, and the rules that hold it to the promises:
 *
 *   1. An event published after a consumer was ready is owed to it.
 *   2. A handler sees an event once, intact and in its supplier's order. A worker's or a durable
 *      consumer's second sight of it is marked as redelivered.
 *   3. Owed = handled + dead letters + told as discarded, and a supplier is told each event's fate
 *      once.
 *   4. A suspended consumer holds up nobody else, and a service keeps to its memory.
 *   5. Clients return by themselves with their filters and suspension. A best-effort channel loses
 *      only what was published before its service died, or purged since, and tells of the gap. A
 *      clean stop loses nothing.
 *   6. A persistent channel loses nothing.
 *   7. Every call returns, and no program dies by itself.
 *   8. Only a rejected event is a dead letter, and it stays one until an operator acts. A
 *      consumer that starts after the last position that it handled gets each event exactly once.
 *   9. A consumer on a pattern is held to all of that, from when it has reached the channel.
 *  10. A consumer of newest values ends on the newest event of each key, and is told of no discard.
 *  11. A watchdog comes to know exactly the suppliers that are open. It is not told that an open
 *      one has closed, nor that one is lost whose connection has never broken.
 *  12. A request gets one outcome, and is never begun twice or late. It was begun if it has a
 *      reply, which is its own, and never is if its caller was told so.
 *  13. A history query gives each event that was accepted in its window once, in order and always
 *      with the same time. It lacks only a supplier's oldest events, or those that Retention lets
 *      go while it reads, and then tells of the gap.
 *  14. An operator's action does what it says and no more. A consumer gets nothing new while it is
 *      suspended or once it is kicked, and is told of what is purged. Nobody gets an event that was
 *      dismissed, purged as a dead letter, or left behind by a kick or a destroy.
 *  15. The service's counters say owed = handled + pending + dead + superseded + discarded, and
 *      each term equals what the clients saw.
 *  16. A reload takes effect, and one that is refused changes no setting. A key has exactly the
 *      rights of the last reload.
 *  17. A backup opens, and gives a durable consumer the backlog that it had, in order.
 *
 * What has to do with waiting, in 4, 5, 7, 11 and 12, is checked by the callers. Rules 15 to 17
 * are checked in counters.c, reloads.c and backups.c.
 *
 * Rule 15 compares what has changed from one audit to the next, for each channel and for each place
 * that was there at both. It is exact, through cuts, clean stops, and on a persistent channel also
 * through crashes and fail-overs, except in these cases:
 *
 *   - A crash or a fail-over takes a best-effort channel's counters with it. Only pending and dead
 *     are compared in that round, and likewise for a plain consumer that may have lapsed.
 *   - An event whose supplier died or gave up, and which nobody got, may or may not be accepted.
 *   - A reader that died or timed out may have handled events unacknowledged, which were then
 *     discarded or superseded, and a discard may be told again. The sum is still exact.
 *   - Likewise, a value that was handled just before a restart may count as superseded.
 *   - The last acknowledgements of a consumer that leaves can be lost in a fault. So the channel's
 *     total, which includes those who have left, is compared only in rounds without faults.
 *     It is not compared where consumers by pattern have places that no seat follows.
 *
 * Only rules 12 and 13 compare clocks. The driver numbers a channel's events as it asks for them,
 * so an event whose number was given out after a line was read was also published after that line.
 */
#ifndef TESTS_SOAK_HISTORY_H
#define TESTS_SOAK_HISTORY_H

#include <ncs.h>

/* Event n has n % PRIORITIES for its priority and its key, and passes the filter unless n is a
 * multiple of 3. */
enum { PRIORITIES = 4, SUPPLIERS_A_CHANNEL = 2, MOST_PRESENT = 64 };

typedef enum channel_trait {
    PERSISTENT = 1, /* its events are */
    DISCARDS = 2,
    REORDERS = 4, /* by priority */
    HOLDS_BACK = 8,
    FRAMES = 16,   /* some of its events are large and opaque, so nobody filters them */
    PATTERNS = 32, /* most of its consumers come by a pattern, which covers both services */
    COMMANDS = 64, /* it has requests in place of events */
    RETAINS = 128,
    GROUP = 256,
    SCRIPTS = 512, /* one of its suppliers is short-lived */
    TUNED = 1024,  /* reloads give it a limit, and take that away */
} channel_trait;

/* As cast.h describes them. */
typedef enum manner { SURE, FALLIBLE, BATCHES, EXPLICIT, EXACT, LATEST, WATCHDOG } manner;
typedef enum try_outcome { HANDLED, RETRIED, REJECTED } try_outcome;

typedef struct delivery {
    uint32_t number;
    bool redelivered, intact;
    try_outcome outcome;
    uint64_t position;
} delivery;

/* A channel's or a place's counters, as the service gave them at the last audit. */
typedef struct counters {
    bool known;
    int64_t accepted, delivered, discarded, superseded, dead;
} counters;

typedef struct channel_history {
    const char *name;
    unsigned traits;
    struct event_record *events;
    uint32_t count;
    uint32_t count_at_death; /* of its service, the last time */
    uint32_t count_at_purge; /* when the last was done, or UINT32_MAX until then */
    bool service_died;       /* since the last audit */
    int64_t queried_until;   /* where the last audit's query ended */
    uint32_t queried;        /* its count then */
    uint32_t audited;        /* its count at the last audit or destroy */
    uint32_t may_discard;    /* for so many more audits, because of an operator */
    counters counted;
    /* Since the last audit. */
    uint64_t handled; /* events, once for each place */
    bool reader_died;
    bool service_restarted; /* also after a clean stop */
} channel_history;

typedef struct queried_event {
    uint32_t number;
    int64_t accepted;
    uint64_t position;
} queried_event;

typedef struct query_answer {
    int64_t from, until;
    queried_event *events;
    size_t count;
    bool gap;           /* it was told of one */
    uint32_t overtaken; /* how often that was of events that Retention let go during the query */
} query_answer;

/* One opening of a supplier. */
typedef struct source {
    channel_history *channel;
    uint32_t id, seat; /* the seat is below SUPPLIERS_A_CHANNEL */
    uint32_t *numbers; /* the channel's number for each of its events */
    uint32_t count, told;
    bool giving_up;
    bool had_outage, told_lost, told_closed;
    uint32_t open_requests;
} source;

/* What is owed events: one opening of a plain consumer, or a durable one, or a group. */
typedef struct place {
    channel_history *channel;
    const char *name;
    bool filtered, group, by_pattern, latest, ready;
    uint32_t newest[PRIORITIES]; /* by key: 1 + the number of the last event that it handled */
    uint32_t owed_from, audited, audits;
    uint64_t position;          /* of the last event that it handled */
    struct sighting *sightings; /* by event number */
    uint32_t sighting_count;
    bool barred; /* by an operator, from the events that are numbered `barred_from` or later */
    uint32_t barred_from;
    counters counted;
    /* Since the last audit. */
    uint64_t handled, discarded, gaps;
    uint64_t dismissed; /* discards of which nobody is told */
    uint64_t dead_purged;
    bool reader_died;
    uint64_t doubtful; /* at the last audit: events that may yet be told as discarded */
    uint64_t dead;     /* at the last audit */
} place;

/* One opening of a consumer. It must outlive its place. */
typedef struct reader {
    place *place;
    manner manner;
    uint32_t pool_cap; /* 0 if it has a thread of its own */
    bool closed_cleanly;
    bool suspended;
    uint32_t handled_while_suspended;
    struct {
        uint32_t source, number;
    } latest[SUPPLIERS_A_CHANNEL][PRIORITIES];
    const source *present[MOST_PRESENT]; /* as a watchdog has been told */
    uint32_t present_count;
} reader;

typedef struct history_totals {
    uint64_t accepted, delivered, redelivered, discarded, gaps, audited;
    uint64_t retried, rejected, revived, dead; /* the last is as of the latest audits */
    uint64_t pooled, by_pattern, superseded, notices, replies, not_begun;
    uint64_t queried, whole_answers; /* events, and answers with events and no gap */
} history_totals;

/* Returns the first of `count` new numbers. history_withdraw takes back the last of them, whose
 * publish calls failed. */
uint32_t history_publish(source *from, uint32_t count);
void history_withdraw(source *from, uint32_t count);
void history_fate(source *from, ncs_fate fate, uint64_t first, uint64_t count);
void history_service_restarted(channel_history *channel, bool died);

/* After the audits of its places. */
void history_channel_audited(channel_history *channel);

/* How many of the events since the last audit were accepted, of those that pass the filter if
 * `filtered`. The two differ by the events whose fate nobody knows. */
typedef struct bounds {
    int64_t least, most;
} bounds;
bounds history_accepted(const channel_history *channel, bool filtered);

/* The place is no more, and the next reader begins a new one. */
void history_forget(place *at);

/* Operators' actions. A purge is noted before it is asked for, and a destroy once the channel's
 * seats are closed. history_exclude says that the place must never get those of the events from
 * `first` on that are accepted by now, and counts them. */
void history_purged(channel_history *channel);
void history_purge_done(channel_history *channel);
void history_destroyed(channel_history *channel);
uint32_t history_exclude(place *at, uint32_t first);
void history_dead_letters_purged(place *at);

/* The events that it has been barred from were purged: they must be told, and never come. */
void history_expect_purged(place *at);

void history_ready(place *at);
void history_delivery(reader *to, delivery got);
void history_loss(place *at, uint64_t count); /* 0 for a gap */

/* Before each audit, for every dead letter that the service lists for the place. */
void history_dead_letter(place *at, uint64_t number);

/* For a place that has nothing pending. `may_have_lapsed` if it can have been away for the grace
 * period since the last audit. */
void history_audit(place *at, bool may_have_lapsed);

void history_notice(reader *to, ncs_supplier_change kind, source *about);
bool history_is_present(const reader *watchdog, const source *supplier);

/* For a supplier that is open. */
void history_audit_supplier(source *open);

/* Requests are numbered across all channels, and this returns the first of `count` new numbers.
 * Times are the host's steady clock in milliseconds, and no true deadline is later than `deadline`.
 * `status` is as ncs_request gives it, and `echo` is the number in the reply. */
uint32_t history_request(source *from, uint32_t count);
void history_request_made(uint64_t number, int64_t deadline);
void history_request_begun(uint64_t number, int64_t time);
void history_request_ended(uint64_t number, ncs_status status, uint64_t echo);

/* Once the responders have drained. */
void history_audit_requests(void);

/* The window must cover the events from `channel->queried` on, if there are any. */
void history_query(channel_history *channel, const query_answer *answer);

history_totals history_sum(void);

#endif
