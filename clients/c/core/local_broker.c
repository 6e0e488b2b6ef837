/* Starts, shares and stops the engine that hosts a process's "local:" channels, and passes it
 * frames and the time. */
#include "clients/c/core/local_broker.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/list.h"
#include "base/name.h"
#include "base/thread.h"
#include "base/units.h"
#include "clients/c/core/local_naming.h"
#include "ncservice/engine/core/memory_storage.h"
#include "ncservice/engine/engine.h"
#include "transport/inproc/inproc.h"

/* As in ncservice. */
#define DEFAULT_MEMORY (256 * MIB)
#define LEAST_MEMORY (64 * KIB)
#define GRACE (10 * SECOND)

/* After so many of the storage's jobs the lock is given up, so that a long replay stops nobody. */
enum { JOBS_IN_A_TURN = 8 };

/* The first byte of a log line's frame. The level and the text with its NUL follow. */
enum { FRAME_LOG_LINE = 0xff, LOG_LINE_HEADER = 2 };

struct local_broker {
    /* Under the registry's lock. */
    size_t clients;
    char *folder; /* the tree's, with links resolved */
    cdb *tree;

    /* Fixed once it has started. */
    pid_t pid;
    engine_options options;
    logger log;
    transport *transport;
    listener *naming, *service;
    pthread_t timer_thread;

    /* The lock guards the rest, and the transport holds it while it calls the listeners' events. */
    pthread_mutex_t lock;
    pthread_cond_t due_sooner;
    engine *engine;
    storage *store; /* of the persistent channels */
    list peers;     /* of both listeners, oldest first */
    int64_t asleep_until;
    bool stopping;
};

/* The `owner` of a peer. */
typedef struct local_peer {
    list in_broker;
    peer *peer;
    connection *connection; /* the engine's; NULL for a peer of naming */
} local_peer;

/* The registry, which is all the global state that the library has. */
static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static local_broker *registered;

/* Peers */

/* Makes the peer's record if this is its first frame. Out of memory, it ends the connection. */
static local_peer *record_of(local_broker *self, peer *from) {
    if (from->owner) return from->owner;
    local_peer *added = from->owner = calloc(1, sizeof *added);
    if (added) {
        added->peer = from;
        list_append(&self->peers, &added->in_broker);
    } else {
        peer_send(from, NULL, NULL);
    }
    return added;
}

static void forget(local_peer *old) {
    list_remove(&old->in_broker);
    free(old);
}

/* What the engine sends */

static void send_to_peer(void *to, blob *head, blob *tail) {
    peer_send(to, head, tail);
}

static void dismiss_peer(void *to, ncs_status status) {
    forget(((peer *)to)->owner);
    peer_dismiss(to, status);
}

static void send_log_line(ncs_log_level level, const char *message, void *broker) {
    local_peer *oldest = LIST_FRONT(&((local_broker *)broker)->peers, local_peer, in_broker);
    size_t size = strlen(message) + 1;
    blob *frame = oldest ? blob_new(LOG_LINE_HEADER + size) : NULL;
    if (!frame) return;
    frame->data[0] = FRAME_LOG_LINE;
    frame->data[1] = (uint8_t)level;
    memcpy(frame->data + LOG_LINE_HEADER, message, size);
    peer_send(oldest->peer, frame, NULL);
    blob_release(frame);
}

const char *local_broker_read_log(const blob *frame, ncs_log_level *level) {
    if (frame->size <= LOG_LINE_HEADER || frame->data[0] != FRAME_LOG_LINE) return NULL;
    *level = (ncs_log_level)frame->data[1];
    return (const char *)frame->data + LOG_LINE_HEADER;
}

/* Driving the engine. All of this runs under the lock. */

/* Reading the clocks under the lock means that the engine never sees time go back. */
static moment read_clocks(void) {
    return (moment){clock_steady(), clock_utc()};
}

static bool finish_job(local_broker *self, moment now) {
    storage_job *job = memory_storage_work(self->store);
    if (job) engine_finish_job(self->engine, job, now);
    return job != NULL;
}

/* Returns the steady time at which there is more to do. */
static int64_t work(local_broker *self, moment now) {
    int64_t due = engine_advance(self->engine, now);
    for (int i = 0; i < JOBS_IN_A_TURN; i++) {
        if (!finish_job(self, now)) return due;
        due = engine_advance(self->engine, now);
    }
    return now.steady;
}

static void advance(local_broker *self, moment now) {
    int64_t due = work(self, now);
    if (due < self->asleep_until) {
        self->asleep_until = due;
        pthread_cond_signal(&self->due_sooner);
    }
}

static void on_service_frame(void *broker, peer *from, blob *frame) {
    local_broker *self = broker;
    local_peer *record = record_of(self, from);
    if (!record) return;
    moment now = read_clocks();
    connection *added = engine_receive(self->engine, from, record->connection, frame, now);
    if (added) record->connection = added;
    advance(self, now);
}

static void on_naming_frame(void *broker, peer *from, blob *frame) {
    local_broker *self = broker;
    if (!record_of(self, from)) return;
    blob *answer = local_naming_answer(self->engine, &self->options, frame);
    peer_send(from, answer, NULL);
    blob_release(answer);
}

static void on_gone(void *broker, void *owner) {
    local_broker *self = broker;
    connection *gone = ((local_peer *)owner)->connection;
    /* First, so that what the engine logs now goes to a peer that will read it. */
    forget(owner);
    if (!gone) return;
    moment now = read_clocks();
    engine_disconnect(self->engine, gone, now);
    advance(self, now);
}

static void *run_timers(void *broker) {
    local_broker *self = broker;
    pthread_mutex_lock(&self->lock);
    while (!self->stopping) {
        int64_t due = self->asleep_until = work(self, read_clocks());
        /* Not wait_until, which would keep the lock from the clients while work is always due. */
        if (due == NEVER)
            pthread_cond_wait(&self->due_sooner, &self->lock);
        else
            pthread_cond_timedwait(&self->due_sooner, &self->lock,
                                   &(struct timespec){due / SECOND, due % SECOND});
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

/* Starting and stopping */

static void free_broker(local_broker *self) {
    while (self->engine && finish_job(self, read_clocks())) {
    }
    engine_free(&self->engine);
    memory_storage_free(self->store);
    listener_close(&self->naming);
    listener_close(&self->service);
    transport_close(&self->transport);
    cdb_free(&self->tree);
    pthread_cond_destroy(&self->due_sooner);
    pthread_mutex_destroy(&self->lock);
    free(self->folder);
    free(self);
}

static ncs_status open_listeners(local_broker *self) {
    const endpoint_list local = {{{LOCAL_ENDPOINT}}, 1};
    listen_options naming = {
        .endpoints = &local, .service = "", .events = {on_naming_frame, on_gone, NULL, self}};
    listen_options service = {.endpoints = &local,
                              .service = self->options.name,
                              .events = {on_service_frame, on_gone, NULL, self}};
    ncs_status status = inproc_open(&self->lock, &self->transport);
    if (!status) status = transport_listen(self->transport, &naming, &self->naming);
    return status ? status : transport_listen(self->transport, &service, &self->service);
}

static ncs_status start(size_t memory, local_broker **started) {
    local_broker *self = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    pthread_mutex_init(&self->lock, NULL);
    steady_cond_init(&self->due_sooner);
    list_init(&self->peers);
    self->pid = getpid();
    self->log = (logger){send_log_line, self, NCS_LOG_DEBUG};
    self->options = (engine_options){
        .name = "local",
        .memory = memory ? memory : DEFAULT_MEMORY,
        .disk = memory ? memory : DEFAULT_MEMORY,
        .local = true,
        .grace = GRACE,
        /* A client cannot die or be cut off apart from the broker, so its silence means nothing. */
        .client_timeout = NEVER,
        .max_connections = MAX_CONNECTIONS,
    };
    ncs_status status = identity_new(&self->options.instance);
    if (!status && !(self->store = memory_storage_new())) status = fail_memory();
    if (!status) status = open_listeners(self);
    if (!status) {
        engine_host host = {.send = send_to_peer,
                            .dismiss = dismiss_peer,
                            .log = &self->log,
                            .durable = self->store,
                            .peer_transport = peer_transport};
        self->engine = engine_new(&self->options, &host);
        status = self->engine ? thread_start(&self->timer_thread, run_timers, self) : fail_memory();
    }
    if (status)
        free_broker(self);
    else
        *started = self;
    return status;
}

static void stop(local_broker *self) {
    pthread_mutex_lock(&self->lock);
    self->stopping = true;
    pthread_cond_signal(&self->due_sooner);
    pthread_mutex_unlock(&self->lock);
    pthread_join(self->timer_thread, NULL);
    free_broker(self);
}

/* Joining and leaving */

static ncs_status load_tree(local_broker *self, const char *folder) {
    ncs_status status = cdb_load(folder, NULL, NULL, &self->tree);
    if (status) return status;
    pthread_mutex_lock(&self->lock);
    moment now = read_clocks();
    failure outcome = failure_keep(engine_configure(self->engine, self->tree, now));
    advance(self, now);
    pthread_mutex_unlock(&self->lock);
    if (!outcome.status) return NCS_OK;
    cdb_free(&self->tree);
    return fail(outcome.status, "the tree at %s must be named before its channels are opened: %s",
                folder, outcome.text);
}

static ncs_status use_tree(local_broker *self, const char *folder) {
    char *resolved = realpath(folder, NULL);
    if (!resolved)
        return errno == ENOMEM ? fail_memory()
                               : fail(NCS_INVALID, "cannot read the configuration tree at %s: %s",
                                      folder, strerror(errno));
    ncs_status status = self->folder ? NCS_OK : load_tree(self, folder);
    if (!status && !self->folder) {
        self->folder = resolved;
        return NCS_OK;
    }
    if (!status && strcmp(self->folder, resolved) != 0)
        status = fail(NCS_CONFLICT,
                      "this process's local channels already use the tree at %s, not %s; open "
                      "\"local:\" to share it",
                      self->folder, resolved);
    free(resolved);
    return status;
}

static ncs_status check_memory(const local_broker *self, size_t memory) {
    if (!memory || memory == self->options.memory) return NCS_OK;
    return fail(NCS_CONFLICT,
                "this process's local channels already have a budget of %s; leave local_memory at "
                "0 to share it",
                format_size(self->options.memory).text);
}

static void stop_if_unused(local_broker *self) {
    if (self->clients) return;
    if (registered == self) registered = NULL;
    stop(self);
}

ncs_status local_broker_join(const char *folder, size_t memory, local_broker **joined) {
    if (memory && memory < LEAST_MEMORY)
        return fail(NCS_INVALID, "local_memory is in bytes, and must be at least 64 KiB");
    pthread_mutex_lock(&registry_lock);
    /* One inherited through fork has no thread here, and its descriptors are the parent's. */
    if (registered && registered->pid != getpid()) registered = NULL;
    ncs_status status = registered ? check_memory(registered, memory) : start(memory, &registered);
    if (!status && folder) status = use_tree(registered, folder);
    if (!status) {
        registered->clients++;
        *joined = registered;
    } else if (registered) {
        stop_if_unused(registered);
    }
    pthread_mutex_unlock(&registry_lock);
    return status;
}

void local_broker_leave(local_broker *self) {
    pthread_mutex_lock(&registry_lock);
    self->clients--;
    stop_if_unused(self);
    pthread_mutex_unlock(&registry_lock);
}

void local_broker_detach(void) {
    pthread_mutex_lock(&registry_lock);
    registered = NULL;
    pthread_mutex_unlock(&registry_lock);
}

transport *local_broker_transport(const local_broker *self) {
    return self->transport;
}
