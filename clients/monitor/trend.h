/* How the counters of a channel, supplier, consumer, group or worker have moved between readings.
 */
#ifndef MONITOR_TREND_H
#define MONITOR_TREND_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* The counters that should not rise. */
typedef enum incident {
    INCIDENT_DISCARD,
    INCIDENT_SLOW,
    INCIDENT_FILTER,
    INCIDENT_FAILURE,
    INCIDENT_UNANSWERED,
    INCIDENT_KINDS,
} incident;

/* A rate spans the last step between readings if that had TREND_BUSY events. Fewer say little, so
 * it then spans all such steps in a row, up to TREND_STEPS. It is 0 as soon as the events have
 * paused for longer than their earlier pace explains. */
enum { TREND_BUSY = 5, TREND_STEPS = 10 };

typedef struct trend_step {
    double seconds, events;
} trend_step;

/* Times are of the steady clock. */
typedef struct trend {
    int64_t read_at;
    int64_t events;
    trend_step steps[TREND_STEPS]; /* the newest first; zero before the start */
    double rate;                   /* NAN until known */
    int64_t waiting_since;         /* since when it has had events due and handled none, or NEVER */
    struct {
        int64_t count;
        int64_t rose_at; /* or NEVER */
    } incidents[INCIDENT_KINDS];
} trend;

/* The pending events that the service is not itself holding back, for pacing or for a retry. */
int64_t trend_due(const json_t *report);

/* `key` names the member of `report` that counts its events. `newcomer` says that it was not there
 * at the last reading, so that its incidents are all recent. */
trend trend_start(const json_t *report, const char *key, int64_t now, bool newcomer);

/* A count of events that has fallen was reset, and the trend starts again. */
void trend_update(trend *self, const json_t *report, const char *key, int64_t now);

#endif
