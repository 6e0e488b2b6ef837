/* The last few minutes of rate and backlog: of the site, each service and each channel. */
#ifndef MONITOR_HISTORY_H
#define MONITOR_HISTORY_H

#include <jansson.h>
#include <ncs/status.h>

#include "base/table.h"

enum { HISTORY_POINTS = 300 };

typedef enum history_scope {
    HISTORY_SITE, /* its name is "" */
    HISTORY_SERVICE,
    HISTORY_CHANNEL,
    HISTORY_SCOPES,
} history_scope;

/* Start from {0}. */
typedef struct history {
    table series[HISTORY_SCOPES];
    int64_t times[HISTORY_POINTS];
    uint64_t count; /* of points ever begun */
} history;

/* Begins a point, unknown in every series, and forgets the series that have no other left. */
void history_advance(history *self, int64_t utc);

/* Fills the newest point of a series. NAN is unknown. False when out of memory. */
bool history_record(history *self, history_scope scope, const char *name, double rate,
                    double pending);

/* [{"time": ms since 1970, "rate", "pending"}], oldest first, with null where a figure is unknown.
 * NCS_NOT_FOUND if no point has that name. */
ncs_status history_points(const history *self, history_scope scope, const char *name,
                          json_t **points);

void history_free(history *self);

#endif
