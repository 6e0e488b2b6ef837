/* The reference model of what a channel owes, and to whom. It shares no code with the engine.
 *
 * It does not predict which event a limit or a deadline takes. It knows what each consumer and
 * group was owed, when each must be gone and why, and what their programs handled and were told,
 * and it holds the service's report to that. Times are milliseconds. */
#ifndef TESTS_UNIT_ENGINE_ACCOUNTS_H
#define TESTS_UNIT_ENGINE_ACCOUNTS_H

#include "tests/unit/engine/sim_program.h"
#include "tests/unit/engine/sim_supplier.h"

enum { ACCOUNTS = 5, ACCOUNT_GRACE = 1000, ANY_TYPE = SIM_TYPES };

/* The workers of a group that subscribe to one type, or to any. A consumer is the only one of its.
 */
typedef struct subscribers {
    bool wanted;
    int connected;
    int64_t lapse; /* 0 while none is due */
} subscribers;

/* A consumer's or a group's. */
typedef struct account {
    char name[16];
    bool open, is_group, durable;
    subscribers of_type[ANY_TYPE + 1];
    int64_t lapse;         /* 0 while none is due */
    uint32_t parked_after; /* the last event before Retention began to keep its place */
    bool parked, has_replayed;
    bool replaying;       /* so some of what it is owed may not be counted yet */
    bool owed_is_unknown; /* a purge took a part of that while it was not listed */
    bool listed_for_restart;
    uint64_t owed;
    uint32_t newest; /* that it is owed */
    experience seen;
    uint64_t discarded_before; /* in the last report */
} account;

typedef struct accounts {
    bool keeps_members, retains;

    bool may_discard;  /* some limit, timeout or purge has applied */
    bool keeps_newest; /* only a consumer's limit discards, and it takes the oldest */
    int64_t now;
    uint32_t published;
    sim_type types[PROGRAM_EVENTS]; /* by number */
    account all[ACCOUNTS];

    /* Of the channel, with the accounts that are closed. */
    uint64_t owed, handled;
    bool owed_is_unknown;
    struct departure {
        char name[16];
        const char *reason;
    } lost[32];
    size_t lost_count;
} accounts;

void accounts_publish(accounts *self, sim_type type);
void accounts_wait(accounts *self, int64_t milliseconds);
/* The channel starts afresh, with no accounts. */
void accounts_reset(accounts *self);

/* A program comes or goes. `type` is what it subscribes to. */
void account_connect(accounts *self, account *own, int type);
void account_disconnect(accounts *self, account *own, int type);
/* Owes it the events after that number. */
void account_owe_since(accounts *self, account *own, uint32_t number);
/* It lapses or times out, so it is closed unless Retention keeps its place. */
void account_lapse(accounts *self, account *own, const char *reason);
/* `reason` is NULL if it is no loss, and so is not listed. */
void account_close(accounts *self, account *own, const char *reason);

/* Lists its dead letters, by number, and holds them to what its programs did. */
void account_check_dead(const account *own, uint32_t listed[PROGRAM_EVENTS]);

/* Its part of the report, or NULL. */
const json_t *account_find(const account *own, const json_t *report);
/* `all_told` says that the connected programs have had the time to hear of every loss. */
void accounts_check(accounts *self, const json_t *report, bool all_told);

#endif
