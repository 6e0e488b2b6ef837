/* The handlers of the browser's URLs. Each runs on the thread of the connection that asks. */
#ifndef BROWSER_ROUTES_H
#define BROWSER_ROUTES_H

#include <pthread.h>
#include <stdatomic.h>

#include "clients/browser/reply.h"
#include "clients/monitor/monitor.h"

/* What all requests share. */
typedef struct backend {
    const char *naming;
    monitor_connect_fn *connect;
    monitor *site;
    pthread_mutex_t snapshot_lock; /* held while a request has a snapshot */
    atomic_int streams;            /* how many are open */
} backend;

typedef struct request {
    backend *shared;
    struct MHD_Connection *connection;
    const char *path;
    const char *channel; /* a valid name, under /api/channels/ */
    json_t *snapshot;    /* borrowed, for the routes that ask for one; they may not wait */
} request;

typedef reply route_fn(const request *asked);

route_fn route_overview, route_channel, route_types, route_history, route_health; /* api.c */
route_fn route_events;                                                            /* stream.c */
route_fn route_metrics;                                                           /* metrics.c */
route_fn route_file;                                                              /* files.c */

/* A parameter of the query, or NULL if it is missing or empty. */
static inline const char *request_parameter(const request *asked, const char *name) {
    const char *value = MHD_lookup_connection_value(asked->connection, MHD_GET_ARGUMENT_KIND, name);
    return value && *value ? value : NULL;
}

#endif
