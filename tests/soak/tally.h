/* How often the soak has done each thing, so that a run cannot pass by leaving one out. */
#ifndef TESTS_SOAK_TALLY_H
#define TESTS_SOAK_TALLY_H

#include <stdbool.h>
#include <stdint.h>

typedef enum tally_kind {
    /* A short run may lack these four. */
    FREEZES,
    CUTS,
    LAPSED_LEASES,
    BOUNDED_PLACES, /* comparisons of counters with the slack that history.h describes */

    KILLS,
    HALF_OPENS,
    CLEAN_STOPS,
    FAIL_OVERS,
    FULL_DISKS,
    SHORT_LIVED_SUPPLIERS,
    SUSPENSIONS,
    PURGES,
    PURGED_DEAD_LETTERS,
    KICKS,
    DESTROYS,
    GROUP_STOPS,
    RELOADS,
    REFUSED_RELOADS,
    BACKUPS,
    RESTORED_EVENTS,
    SAME_HOST_CONSUMERS, /* these two as the audits find them */
    TCP_CONSUMERS,
    EXACT_PLACES, /* comparisons of counters with no slack */
    EXACT_CHANNELS,

    /* Only with keys. */
    DENIALS,
    REVOCATIONS,
    TALLY_KINDS
} tally_kind;

void tally_add(tally_kind kind, uint64_t count);

/* Prints them all, with no end of line. */
void tally_print(void);

/* It is a fault if one that must have happened has not. */
void tally_judge(bool with_keys);

#endif
