/* How the counters of a channel, supplier, consumer or group have moved between readings. */
#ifndef MONITOR_TREND_H
#define MONITOR_TREND_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* The counters that should not rise. */
typedef enum mishap { MISHAP_DISCARD, MISHAP_SLOW, MISHAP_FILTER, MISHAP_KINDS } mishap;

/* Times are of the steady clock. */
typedef struct trend {
    int64_t read_at;
    int64_t events;
    double rate;           /* NAN until known */
    int64_t waiting_since; /* since when it has had events pending and handled none, or NEVER */
    struct {
        int64_t count;
        int64_t rose_at; /* or NEVER */
    } mishaps[MISHAP_KINDS];
} trend;

/* `key` names the member of `report` that counts its events. `newcomer` says that it was not there
 * at the last reading, so that its mishaps are all recent. */
trend trend_start(const json_t *report, const char *key, int64_t now, bool newcomer);

/* A count of events that has fallen was reset, and the trend starts again. */
void trend_update(trend *self, const json_t *report, const char *key, int64_t now);

#endif
