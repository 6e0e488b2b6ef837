/* A load-balanced group: one queue whose events each go to one of several workers.
 *
 * The queue belongs to a consumer that never has a connection, so it is filtered, limited, spilled
 * and stored like any other. A worker is a consumer whose own queue stays empty, and whose flight
 * holds the group's claims. */
#ifndef ENGINE_GROUP_H
#define ENGINE_GROUP_H

#include "ncservice/engine/state.h"

/* Events settled, their rate, and the size of those sent. */
typedef struct meter {
    uint64_t events, sent, bytes;
    int64_t since;         /* the start of the present interval */
    uint64_t events_since; /* in it */
    double rate;           /* in the one before */
} meter;

double meter_rate(const meter *self, int64_t now);

typedef struct group {
    list in_channel;
    consumer *holder;
    list workers;
    list ready; /* those with room, the longest ready first */
    list variants;
    uint64_t variant_bits;    /* those in use */
    uint64_t unmatched_until; /* a job before this position may be one that no variant wants */
    list lines;               /* see jobs.c */

    bool configured, lax;
    uint32_t max_deliveries;
    bool stopped;     /* so new events are dismissed */
    bool stop_untold; /* the workers hear of it when all earlier events are settled */
    bool terminating; /* a terminate stopped it, and the workers have heard nothing yet */
    uint64_t slots;   /* how many more events would find a worker at once */
    meter meter;
} group;

/* Numbered as in wire.proto. */
typedef enum run_signal { RUN_START = 1, RUN_STOP, RUN_TERMINATE } run_signal;

/* Makes a consumer with a durable name the holder of the group of that name. */
ncs_status group_adopt(consumer *holder);

/* Its holder is going, and takes the workers along. */
void group_free(group *self);

/* Creates the groups that the settings name, and has all follow them. */
void groups_retune(channel *home);

group *group_find(const channel *home, const char *name);

/* Whether it stays with no workers, until an operator removes it. */
bool group_keeps_place(const group *self);
/* Removes it for good, with its workers and its jobs. One that the settings name starts afresh. */
void group_kick(group *self, const char *reason);

/* Creates the group if it is new. */
ncs_status group_join(consumer *worker, const char *name);

/* The worker's events go back to the others: as repeats, unless it left `in_order`. */
void group_leave(consumer *worker, bool in_order);

/* Once the worker is ready, the group is owed what it subscribes to. See variant.h. */
ncs_status group_take_interest(consumer *worker, const Ncs__Interest *sent);

/* For delivery_run: of a worker, and of the holder. */
void group_review_worker(consumer *worker);
void group_run(group *self);

void group_note_sent(consumer *worker, size_t bytes);
void group_note_settled(consumer *worker, uint32_t count);

/* Run control, for all the channel's groups. NCS_BUSY while earlier events are unsettled; asking
 * again does no harm. */
ncs_status groups_signal(channel *home, run_signal signal);

#endif
