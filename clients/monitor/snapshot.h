/* A survey turns successive overviews into snapshots. It does no I/O, and time is an input. */
#ifndef MONITOR_SNAPSHOT_H
#define MONITOR_SNAPSHOT_H

#include "base/clock.h"
#include "clients/monitor/history.h"

/* How long a service that has left naming is still expected. */
#define SURVEY_MEMORY (600 * SECOND)

typedef struct reading {
    const char *naming;
    json_t *overview;  /* parts of it go into the snapshot; NULL if there was no answer */
    const char *error; /* why there was none */
    int64_t steady, utc;
} reading;

/* Start from {0}. */
typedef struct survey {
    table tracks;
    json_t *services; /* by name: {"endpoint", "started", "listed": steady time} */
    history past;
} survey;

/* A new snapshot, as monitor.h describes it, or NULL when out of memory. */
json_t *survey_take(survey *self, const reading *latest);

/* As monitor_complete. False when out of memory. */
bool survey_complete(const survey *self, json_t *channel);

void survey_free(survey *self);

#endif
