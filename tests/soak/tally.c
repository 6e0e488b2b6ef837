/* The soak's counts of what it has done. */
#include "tests/soak/tally.h"

#include "tests/soak/journal.h"

#include <inttypes.h>
#include <stdio.h>

static const char *const names[TALLY_KINDS] = {
    [FREEZES] = "freezes",
    [CUTS] = "cuts",
    [LAPSED_LEASES] = "lapsed leases",
    [BOUNDED_PLACES] = "places counted within bounds",
    [KILLS] = "kills",
    [HALF_OPENS] = "half-open",
    [CLEAN_STOPS] = "clean stops",
    [FAIL_OVERS] = "fail-overs",
    [FULL_DISKS] = "full disks",
    [SHORT_LIVED_SUPPLIERS] = "short-lived suppliers",
    [SUSPENSIONS] = "suspensions",
    [PURGES] = "purges",
    [PURGED_DEAD_LETTERS] = "purged dead letters",
    [KICKS] = "kicks",
    [DESTROYS] = "destroys",
    [GROUP_STOPS] = "group stops",
    [RELOADS] = "reloads",
    [REFUSED_RELOADS] = "refused reloads",
    [BACKUPS] = "backups",
    [RESTORED_EVENTS] = "restored events",
    [SAME_HOST_CONSUMERS] = "same-host consumers",
    [TCP_CONSUMERS] = "TCP consumers",
    [EXACT_PLACES] = "places counted exactly",
    [EXACT_CHANNELS] = "channels counted exactly",
    [DENIALS] = "denials",
    [REVOCATIONS] = "revocations",
};

static uint64_t counts[TALLY_KINDS];

void tally_add(tally_kind kind, uint64_t count) {
    counts[kind] += count;
}

void tally_print(void) {
    for (int i = 0; i < TALLY_KINDS; i++)
        printf("%s%" PRIu64 " %s", i ? ", " : "", counts[i], names[i]);
}

void tally_judge(bool with_keys) {
    for (int i = KILLS; i < (with_keys ? TALLY_KINDS : DENIALS); i++)
        if (!counts[i]) journal_fault("coverage", "the run had no %s", names[i]);
}
