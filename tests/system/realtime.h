/* Real-time suppliers of samples, and a logbook of what any supplier's callbacks tell of each
 * event. */
#ifndef TESTS_SYSTEM_REALTIME_H
#define TESTS_SYSTEM_REALTIME_H

#include "tests/system/harness.h"

#include <stdatomic.h>

enum { LOGBOOK_SIZE = 200000 };

/* Give its callbacks the logbook as `user`. They pass states and fates on to `told`. */
typedef struct logbook {
    recorder *told;
    _Atomic uint8_t fates[LOGBOOK_SIZE]; /* by number; 0 until it is told */
    atomic_bool queued[LOGBOOK_SIZE];
    _Atomic uint64_t queued_count;
    _Atomic uint64_t misreports; /* told twice, or queued after its fate or with no reason */
} logbook;

logbook *logbook_new(site *s);

ncs_state_fn logbook_state;
ncs_fate_fn logbook_fate;
ncs_queued_fn logbook_queued;

/* Waits until each of the events `first` to `last` has a fate, and fails unless it is that one. */
void expect_fates(logbook *book, uint64_t first, uint64_t last, ncs_fate fate);

/* Kills the service, and waits until the logbook's supplier knows. */
void begin_outage(site *s, logbook *book);

/* On channel "fridge", with samples declared. Sets the size and the callbacks of the options. */
ncs_realtime *open_realtime(ncs_client *client, logbook *book, ncs_realtime_options options);

/* Any thread may call it. `number` receives the event's, and may be NULL. */
ncs_status stage_sample(ncs_realtime *supplier, int64_t source, int64_t value, uint64_t *number);

/* Publishes the samples `first` to `last` of source 0. */
void stage_samples(ncs_realtime *supplier, int64_t first, int64_t last);

ncs_realtime_stats realtime_stats(ncs_realtime *supplier);

#endif
