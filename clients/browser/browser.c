/* The server: its limits, the checks on every request, and the table of routes.
 *
 * Each connection has a thread, so one that waits, for a service or for its own peer, holds up no
 * other. None is ever suspended: libmicrohttpd would not see it close, and aborts if it is stopped
 * meanwhile. */
#include "clients/browser/browser.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/name.h"
#include "clients/browser/address.h"
#include "clients/browser/feed.h"

enum { MAX_CONNECTIONS = 256 };

/* Room for a request's head, which may hold the longest filter with every byte escaped. */
#define CONNECTION_MEMORY (96 * KIB)

#define CHANNELS "/api/channels/"

struct browser {
    const browser_options *options;
    listener place;
    backend shared;
    struct MHD_Daemon *server;
};

/* The states of a request, beside NULL. */
static const char holds_nul, head_seen;

typedef struct route {
    const char *path;
    route_fn *answer;
    bool needs_snapshot;
} route;

static const route site_routes[] = {
    {"/api/overview", route_overview, true},     {"/api/history", route_history, false},
    {"/api/history/events", route_query, false}, {"/healthz", route_health, true},
    {"/metrics", route_metrics, true},           {NULL, route_file, false},
};

/* By what follows the channel's name. */
static const route channel_routes[] = {
    {"", route_channel, false},   {"/types", route_types, false}, {"/events", route_events, false},
    {"/live", route_live, false}, {"/dead", route_dead, false},   {NULL, route_file, false},
};

static reply follow(const route *routes, const char *path, request *asked) {
    while (routes->path && strcmp(routes->path, path) != 0) routes++;
    if (!routes->needs_snapshot) return routes->answer(asked);
    pthread_mutex_lock(&asked->shared->snapshot_lock);
    asked->snapshot = monitor_snapshot(asked->shared->site);
    reply answer = routes->answer(asked);
    json_decref(asked->snapshot);
    pthread_mutex_unlock(&asked->shared->snapshot_lock);
    return answer;
}

static reply dispatch(request asked) {
    if (strncmp(asked.path, CHANNELS, strlen(CHANNELS)) != 0)
        return follow(site_routes, asked.path, &asked);
    const char *name = asked.path + strlen(CHANNELS);
    size_t length = strcspn(name, "/");
    char channel[NAME_MAX_CHANNEL + 2]; /* one more, so that a name too long stays so */
    snprintf(channel, sizeof channel, "%.*s", (int)length, name);
    asked.channel = channel;
    ncs_status status = name_check_channel(channel);
    return status ? reply_failure(status) : follow(channel_routes, name + length, &asked);
}

static ncs_status check_host(const browser *self, struct MHD_Connection *connection) {
    const char *host = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host");
    if (address_admits(&self->place, &self->options->hosts, host)) return NCS_OK;
    return fail(NCS_DENIED,
                "this server does not answer to the host \"%.255s\"; if it should, start it with "
                "--allow-host",
                host ? host : "");
}

/* A connection's context says whether its user has been let in. */
static void on_connection(void *user, struct MHD_Connection *connection, void **context,
                          enum MHD_ConnectionNotificationCode change) {
    (void)user, (void)connection;
    if (change == MHD_CONNECTION_NOTIFY_STARTED)
        *context = calloc(1, sizeof(bool));
    else
        free(*context);
}

/* The pages have no login, so this holds with keys too. */
static ncs_status check_user(const browser *self, struct MHD_Connection *connection) {
    bool *let_in =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (self->options->insecure || (let_in && *let_in)) return NCS_OK;
    int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    uid_t user = UNKNOWN_USER;
    ncs_status status = socket_user(fd, &user) ? allowed_users_refuse_unknown(ncs_last_error())
                                               : allowed_users_check(&self->options->allowed, user);
    if (let_in) *let_in = !status;
    return status;
}

/* Once decoded, a %00 would cut a name or a filter short unseen. Returns the request's state. */
static void *on_target(void *user, const char *target, struct MHD_Connection *connection) {
    (void)user, (void)connection;
    return target && strstr(target, "%00") ? (void *)&holds_nul : NULL;
}

static enum MHD_Result on_request(void *user, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *upload,
                                  size_t *upload_size, void **state) {
    (void)version, (void)upload;
    browser *self = user;
    ncs_status status = check_host(self, connection);
    if (!status) status = check_user(self, connection);
    if (!status && *state == &holds_nul) status = fail(NCS_INVALID, "a URL may not hold %%00");
    if (status) return reply_send(connection, reply_failure(status));
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0) {
        json_t *body = json_pack("{ss}", "error", "the browser is read-only: use GET or HEAD");
        return reply_send(connection, reply_json(MHD_HTTP_METHOD_NOT_ALLOWED, body));
    }
    /* The first call has only the head, and an answer to that would close the connection. */
    if (!*state) {
        *state = (void *)&head_seen;
        return MHD_YES;
    }
    if (*upload_size) return MHD_NO;
    const request asked = {.shared = &self->shared, .connection = connection, .path = path};
    return reply_send(connection, dispatch(asked));
}

/* Each feed and each query has a client, and together those can pass the usual soft limit. */
static void allow_more_files(void) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
}

static ncs_status serve(browser *self) {
    allow_more_files();
    self->server = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
        on_request, self, MHD_OPTION_LISTEN_SOCKET, self->place.descriptor,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT,
        (unsigned)IDLE_SECONDS, MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY,
        MHD_OPTION_URI_LOG_CALLBACK, on_target, NULL, MHD_OPTION_NOTIFY_CONNECTION, on_connection,
        NULL, MHD_OPTION_END);
    if (self->server) return NCS_OK;
    return fail(NCS_SYSTEM, "cannot start the web server: %s", strerror(errno));
}

ncs_status browser_open(const browser_options *options, browser **opened) {
    browser *self = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    self->options = options;
    self->shared.naming = options->naming;
    self->shared.connect = options->connect;
    pthread_mutex_init(&self->shared.snapshot_lock, NULL);
    pthread_mutex_init(&self->shared.feeds_lock, NULL);
    self->place.descriptor = -1;
    ncs_status status = NCS_OK;
    for (size_t i = 0; i < options->hosts.count && !status; i++)
        status = address_check_name(options->hosts.items[i]);
    if (!status) status = address_listen(options->listen, options->insecure, &self->place);
    if (!status) status = monitor_open(options->naming, options->connect, &self->shared.site);
    if (!status) status = serve(self);
    if (status) browser_close(&self);
    *opened = self;
    return status;
}

const char *browser_url(const browser *self) {
    return self->place.url;
}

void browser_close(browser **self) {
    browser *closing = *self;
    if (!closing) return;
    *self = NULL;
    /* It closes the listener, shuts every connection down, and waits for their threads. */
    if (closing->server)
        MHD_stop_daemon(closing->server);
    else if (closing->place.descriptor >= 0)
        close(closing->place.descriptor);
    for (size_t i = 0; i < MAX_FEEDS; i++) feed_stop(closing->shared.feeds[i]);
    for (size_t i = 0; i < MAX_FEEDS; i++) feed_close(&closing->shared.feeds[i]);
    pthread_mutex_destroy(&closing->shared.feeds_lock);
    monitor_close(&closing->shared.site);
    pthread_mutex_destroy(&closing->shared.snapshot_lock);
    free(closing);
}
