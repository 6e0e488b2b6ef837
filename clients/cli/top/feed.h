/* Polls the monitor for ncs top, and tells when there is a new snapshot. */
#ifndef CLI_TOP_FEED_H
#define CLI_TOP_FEED_H

#include "clients/monitor/monitor.h"

/* Start from {.source = source}, and drop `snapshot` at the end. */
typedef struct feed {
    monitor *source;
    json_t *snapshot;
    int64_t due; /* when to look again, on the steady clock */
} feed;

/* Looks for a newer snapshot if that is due, and says whether it took one. */
bool feed_advance(feed *self);

#endif
