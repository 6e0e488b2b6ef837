/* Builds the monitor's snapshots from successive results of listing_survey, adding rates,
 * troubles and history. It does no I/O, and time is an input. */
#ifndef MONITOR_SNAPSHOT_H
#define MONITOR_SNAPSHOT_H

#include "base/clock.h"
#include "clients/monitor/history.h"

/* How long a service that has left naming is still expected. */
#define MISSING_SERVICE_MEMORY (600 * SECOND)

/* How long a lost client stays in the site's list. */
#define LOST_CLIENT_MEMORY (3600 * SECOND)

typedef struct reading {
    const char *naming;
    json_t *overview;  /* parts of it go into the snapshot; NULL if nothing could be read */
    const char *error; /* why there was none */
    int64_t steady, utc;
} reading;

/* Start from {0}. */
typedef struct snapshot_builder {
    table tracks;
    json_t *services; /* by name: {"endpoint", "started", "listed": steady time} */
    int64_t utc;      /* of the last reading */
    history past;
} snapshot_builder;

/* A new snapshot, as monitor.h describes it, or NULL when out of memory. */
json_t *snapshot_build(snapshot_builder *self, const reading *latest);

/* As monitor_complete. False when out of memory. */
bool snapshot_complete_channel(const snapshot_builder *self, json_t *channel);

/* Whether any service answered in that reading. */
bool snapshot_has_service(const json_t *snapshot);

void snapshot_builder_free(snapshot_builder *self);

#endif
