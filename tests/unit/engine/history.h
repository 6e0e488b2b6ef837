/* The history of a run with disks and crashes, and what it allows each consumer to be sent.
 *
 * Unlike the model it predicts nothing exactly. When an event is taken depends on the disks, so one
 * that is undecided while a consumer's wishes change is only perhaps owed. */
#ifndef TESTS_UNIT_ENGINE_HISTORY_H
#define TESTS_UNIT_ENGINE_HISTORY_H

#include "tests/unit/engine/sim_consumer.h"
#include "tests/unit/engine/sim_supplier.h"

enum { HISTORY_EVENTS = 2048, HISTORY_SUPPLIERS = 2, HISTORY_PLACES = 3 };

typedef enum debt { NOT_OWED, PERHAPS_OWED, OWED } debt;

typedef struct past_event {
    sim_event event;
    int supplier;
    uint64_t sequence;
    bool safe;      /* on the durable disk */
    bool forgotten; /* by KeepLast, perhaps */
} past_event;

/* What became of one event at one place. */
typedef struct fate {
    debt debt;
    bool replayed;
    bool excused;      /* it may be discarded */
    bool held;         /* it was sent, and nothing has happened since that allows a repeat */
    bool seen;         /* by the present program */
    bool suspect;      /* an earlier program may have handled it */
    bool settled;      /* by any program */
    bool acknowledged; /* to this run of the service */
    bool final;        /* that is stored */
} fate;

/* A consumer's place in the channel, which if durable passes from program to program. */
typedef struct place {
    sim_consumer *program; /* NULL while the place is free */
    int type;              /* the only one that it takes, or SIM_TYPES */
    bool filtered;         /* it takes only levels above 1 */
    bool counts_lost;
    bool returning; /* to a best-effort channel, after a crash */
    size_t session;
    uint64_t arrivals_read, settled_read;
    uint32_t newest[HISTORY_SUPPLIERS];
    /* For a program that takes newest values, whose keys are the types. */
    uint32_t newest_of_key[HISTORY_SUPPLIERS][SIM_TYPES];
    fate fates[HISTORY_EVENTS];
} place;

typedef struct history {
    bool persistent, in_order, failures;
    bool limited; /* some limit has been in force, so any event may be discarded */
    uint32_t published;
    uint64_t safely_accepted;
    past_event events[HISTORY_EVENTS]; /* by number */
    sim_supplier *suppliers[HISTORY_SUPPLIERS];
    place places[HISTORY_PLACES];
} history;

/* Each is called just before what it tells of. */
void history_publish(history *self, int supplier, const sim_event *events, size_t count);
void history_join(history *self, place *joiner, bool retains_all);
void history_change_wishes(history *self, place *changed);
void history_crash(history *self);
/* A clean stop, which loses nothing on any channel. */
void history_restart(history *self);

/* Each is called just after. */
void history_purge(history *self);
void history_store_acknowledgements(place *own);
void history_end_program(place *own, bool in_good_order);
void history_note_safe(history *self, const storage_row *row);

/* Checks all that was accepted and sent since the last call. */
void history_check(history *self);

/* Checks a place that has nothing pending against its entry in the service's report. */
void history_check_drained(const history *self, const place *own, const json_t *entry);

#endif
