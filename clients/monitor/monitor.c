/* Polls all services for their reports on a thread of its own, and hands out the newest
 * snapshot. */
#include "clients/monitor/monitor.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/status.h"
#include "base/thread.h"
#include "clients/c/listing.h"
#include "clients/monitor/snapshot.h"

#define FIRST_READING_WAIT (2 * SECOND)
#define INTERRUPT_INTERVAL (20 * MILLISECOND)

struct monitor {
    const char *naming;
    monitor_connect_fn *connect;
    pthread_t thread;
    survey *site; /* the thread's own */

    pthread_mutex_t lock; /* for all below */
    pthread_cond_t changed;
    ncs_client *client; /* set once, by the thread */
    snapshot_builder known;
    json_t *fresh;    /* a snapshot that no caller has seen, or NULL */
    json_t *lent;     /* the one before it, which the thread never touches */
    failure outcome;  /* of the last reading */
    bool has_service; /* one answered in that reading */
    bool has_read, stopping, ended;
};

/* While naming is down it fails, and gives an overview all the same. */
static ncs_status read_overview(monitor *self, json_t **overview) {
    ncs_client *client = self->client;
    ncs_status status = client ? NCS_OK : self->connect(self->naming, NULL, NULL, &client);
    if (status) return status;
    pthread_mutex_lock(&self->lock);
    self->client = client;
    pthread_mutex_unlock(&self->lock);

    if (!self->site) self->site = listing_open_survey(client);
    char *text = NULL;
    status = self->site ? listing_survey(self->site, &text) : fail_memory();
    if (!text) return status;
    *overview = json_loads(text, 0, NULL);
    ncs_free(text);
    return *overview ? status : fail_memory();
}

/* Without the memory for a new snapshot the old one stays, and its time shows that. */
static void take(monitor *self, json_t *overview) {
    const reading latest = {self->naming, overview, self->outcome.text, clock_steady(),
                            clock_utc()};
    json_t *snapshot = snapshot_build(&self->known, &latest);
    if (!snapshot) return;
    self->has_service = snapshot_has_service(snapshot);
    json_decref(self->fresh);
    self->fresh = snapshot;
}

static void *run(void *argument) {
    monitor *self = argument;
    pthread_mutex_lock(&self->lock);
    while (!self->stopping) {
        pthread_mutex_unlock(&self->lock);
        int64_t began = clock_steady();
        json_t *overview = NULL;
        ncs_status status = read_overview(self, &overview);
        pthread_mutex_lock(&self->lock);
        self->outcome = failure_keep(status);
        take(self, overview);
        json_decref(overview);
        self->has_read = true;
        pthread_cond_broadcast(&self->changed);
        /* The services of a site that takes long to read get a rest all the same. */
        int64_t next = MAX(began + MONITOR_STEP, clock_steady() + MONITOR_STEP / 2);
        while (!self->stopping && wait_until(&self->changed, &self->lock, next)) continue;
    }
    self->ended = true;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

static void monitor_free(monitor *self) {
    listing_close_survey(self->site);
    ncs_client_close(&self->client);
    json_decref(self->fresh);
    json_decref(self->lent);
    snapshot_builder_free(&self->known);
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

static monitor *monitor_new(const char *naming, monitor_connect_fn *connect) {
    monitor *self = calloc(1, sizeof *self);
    if (!self) return NULL;
    self->naming = naming;
    self->connect = connect;
    steady_cond_init(&self->changed);
    pthread_mutex_init(&self->lock, NULL);
    self->outcome = failure_keep(fail(NCS_UNREACHABLE, "the site has not answered yet"));
    take(self, NULL);
    if (self->fresh) return self;
    monitor_free(self);
    return NULL;
}

ncs_status monitor_open(const char *naming, monitor_connect_fn *connect, monitor **opened) {
    monitor *self = monitor_new(naming, connect);
    if (!self) return fail_memory();
    int error = pthread_create(&self->thread, NULL, run, self);
    if (error) {
        monitor_free(self);
        return fail(NCS_SYSTEM, "cannot start a thread: %s", strerror(error));
    }
    int64_t deadline = clock_steady() + FIRST_READING_WAIT;
    pthread_mutex_lock(&self->lock);
    while (!self->has_read && wait_until(&self->changed, &self->lock, deadline)) continue;
    failure first = self->outcome;
    pthread_mutex_unlock(&self->lock);
    if (first.status == NCS_INVALID || first.status == NCS_DENIED) {
        monitor_close(&self);
        return failure_restore(&first);
    }
    *opened = self;
    return NCS_OK;
}

void monitor_close(monitor **self) {
    monitor *closing = *self;
    if (!closing) return;
    *self = NULL;
    pthread_mutex_lock(&closing->lock);
    closing->stopping = true;
    pthread_cond_broadcast(&closing->changed);
    /* An interrupt misses a call that has not yet begun, so it is repeated. */
    while (!closing->ended) {
        ncs_client_interrupt(closing->client);
        wait_until(&closing->changed, &closing->lock, clock_steady() + INTERRUPT_INTERVAL);
    }
    pthread_mutex_unlock(&closing->lock);
    pthread_join(closing->thread, NULL);
    monitor_free(closing);
}

json_t *monitor_snapshot(monitor *self) {
    pthread_mutex_lock(&self->lock);
    if (self->fresh) {
        json_decref(self->lent);
        self->lent = self->fresh;
        self->fresh = NULL;
    }
    json_t *snapshot = json_incref(self->lent);
    pthread_mutex_unlock(&self->lock);
    return snapshot;
}

ncs_status monitor_complete(monitor *self, json_t *channel) {
    pthread_mutex_lock(&self->lock);
    bool done = snapshot_complete_channel(&self->known, channel);
    pthread_mutex_unlock(&self->lock);
    return done ? NCS_OK : fail_memory();
}

ncs_status monitor_history(monitor *self, history_scope scope, const char *name, json_t **points) {
    pthread_mutex_lock(&self->lock);
    ncs_status status = history_points(&self->known.past, scope, name, points);
    pthread_mutex_unlock(&self->lock);
    return status;
}

ncs_status monitor_client(monitor *self, ncs_client **client) {
    pthread_mutex_lock(&self->lock);
    *client = self->client;
    bool cut_off = self->outcome.status && !self->has_service;
    ncs_status status = cut_off ? fail(NCS_UNREACHABLE, "%s", self->outcome.text) : NCS_OK;
    pthread_mutex_unlock(&self->lock);
    return status;
}
