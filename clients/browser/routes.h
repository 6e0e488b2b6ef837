/* The handlers of the browser's URLs. Each runs on the thread of the connection that asks. */
#ifndef BROWSER_ROUTES_H
#define BROWSER_ROUTES_H

#include <pthread.h>
#include <stdatomic.h>

#include "clients/browser/reply.h"
#include "clients/monitor/monitor.h"

/* A connection that neither sends nor reads for this long is closed. */
enum { IDLE_SECONDS = 30 };

enum { MAX_FEEDS = 64 };

/* What all requests share. */
typedef struct backend {
    const char *naming;
    monitor_connect_fn *connect;
    monitor *site;
    pthread_mutex_t snapshot_lock; /* held while a request has a snapshot */
    atomic_int streams, queries;   /* how many are open */
    pthread_mutex_t feeds_lock;
    struct feed *feeds[MAX_FEEDS]; /* those that readers share, or NULL */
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
route_fn route_dead;                                                              /* api.c */
route_fn route_live;                                                              /* live.c */
route_fn route_events;                                                            /* stream.c */
route_fn route_query;                                                             /* query.c */
route_fn route_metrics;                                                           /* metrics.c */
route_fn route_file;                                                              /* files.c */

/* A parameter of the query, or NULL if it is missing or empty. */
static inline const char *request_parameter(const request *asked, const char *name) {
    const char *value = MHD_lookup_connection_value(asked->connection, MHD_GET_ARGUMENT_KIND, name);
    return value && *value ? value : NULL;
}

/* The connection's socket, borrowed. */
static inline int request_socket(const request *asked) {
    return MHD_get_connection_info(asked->connection, MHD_CONNECTION_INFO_CONNECTION_FD)
        ->connect_fd;
}

#endif
