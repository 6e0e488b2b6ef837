/* The hub. */
#include "clients/c/core/local_broker.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/units.h"
#include "clients/c/core/client.h"
#include "clients/c/core/local_naming.h"

/* As in ncservice. */
#define DEFAULT_MEMORY (256 * MIB)
#define LEAST_MEMORY (64 * KIB)
#define GRACE (10 * SECOND)

struct hub {
    /* Under the registry's lock. */
    size_t clients;
    char *folder; /* the tree's, with links resolved */
    cdb *tree;

    pid_t pid;
    engine_options options;
    logger log;
    pthread_t timekeeper;

    pthread_mutex_t lock;
    pthread_cond_t due_sooner;
    engine *engine;
    list lines;
    int64_t asleep_until;
    bool stopping;
};

/* The registry, which is all the global state that the library has. */
static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static hub *registered;

/* What the engine sends */

static void post_message(void *to, blob *head, blob *tail) {
    mailbox_post(&((hub_line *)to)->inbox, (mail){.head = head, .tail = tail});
}

static void dismiss(void *to, ncs_status status) {
    hub_line *line = to;
    line->connection = NULL;
    line->dismissed = true;
    Ncs__Response notice = response_with(0, 0, status);
    blob *frame = frame_from_response(&notice);
    post_message(line, frame, NULL);
    blob_release(frame);
}

static void post_log_line(ncs_log_level level, const char *message, void *owner) {
    hub_line *oldest = LIST_FRONT(&((hub *)owner)->lines, hub_line, in_hub);
    if (!oldest) return;
    blob *text = blob_copy(message, strlen(message) + 1);
    mailbox_post(&oldest->inbox, (mail){.head = text, .level = level});
    blob_release(text);
}

/* Driving the engine */

/* Clocks are read under the lock, so that the engine never sees time go back. */
static moment enter(hub *self) {
    pthread_mutex_lock(&self->lock);
    return (moment){clock_steady(), clock_utc()};
}

static void advance_and_unlock(hub *self, moment now) {
    int64_t due = engine_advance(self->engine, now);
    if (due < self->asleep_until) {
        self->asleep_until = due;
        pthread_cond_signal(&self->due_sooner);
    }
    pthread_mutex_unlock(&self->lock);
}

static void *keep_time(void *argument) {
    hub *self = argument;
    pthread_mutex_lock(&self->lock);
    while (!self->stopping) {
        int64_t due = engine_advance(self->engine, (moment){clock_steady(), clock_utc()});
        struct timespec until = {due / SECOND, due % SECOND};
        self->asleep_until = due;
        if (due == NEVER)
            pthread_cond_wait(&self->due_sooner, &self->lock);
        else
            pthread_cond_timedwait(&self->due_sooner, &self->lock, &until);
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

/* Lines */

ncs_status hub_connect(hub *self, bool to_naming, hub_line *line) {
    *line = (hub_line){.hub = self, .to_naming = to_naming};
    ncs_status status = mailbox_open(&line->inbox);
    if (status) return status;
    pthread_mutex_lock(&self->lock);
    list_append(&self->lines, &line->in_hub);
    pthread_mutex_unlock(&self->lock);
    return NCS_OK;
}

/* The engine's refusals pass through the last error of whichever thread it borrows. */
static void restore_error(const failure *before) {
    if (strcmp(before->text, ncs_last_error()) != 0) failure_restore(before);
}

void hub_disconnect(hub_line *line) {
    hub *self = line->hub;
    failure before = failure_keep(NCS_OK);
    moment now = enter(self);
    list_remove(&line->in_hub);
    if (line->connection) engine_disconnect(self->engine, line->connection, now);
    advance_and_unlock(self, now);
    mailbox_close(&line->inbox);
    restore_error(&before);
}

void hub_send(hub_line *from, blob *frame) {
    hub *self = from->hub;
    failure before = failure_keep(NCS_OK);
    moment now = enter(self);
    if (from->to_naming) {
        blob *answer = local_naming_answer(self->engine, &self->options, frame);
        post_message(from, answer, NULL);
        blob_release(answer);
    } else if (!from->dismissed) {
        connection *added = engine_receive(self->engine, from, from->connection, frame, now);
        if (added) from->connection = added;
    }
    advance_and_unlock(self, now);
    restore_error(&before);
}

/* Life */

static void free_hub(hub *self) {
    engine_free(&self->engine);
    cdb_free(&self->tree);
    pthread_cond_destroy(&self->due_sooner);
    pthread_mutex_destroy(&self->lock);
    free(self->folder);
    free(self);
}

static ncs_status start(size_t memory, hub **started) {
    hub *self = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    pthread_mutex_init(&self->lock, NULL);
    steady_cond_init(&self->due_sooner);
    list_init(&self->lines);
    self->pid = getpid();
    self->log = (logger){post_log_line, self, NCS_LOG_DEBUG};
    self->options = (engine_options){
        .name = "local",
        .memory = memory ? memory : DEFAULT_MEMORY,
        .local = true,
        .grace = GRACE,
        /* A client cannot die or be cut off apart from the hub, so its silence means nothing. */
        .client_timeout = NEVER,
        .max_connections = MAX_CONNECTIONS,
    };
    ncs_status status = identity_new(&self->options.instance);
    if (!status) {
        engine_host host = {.send = post_message, .dismiss = dismiss, .log = &self->log};
        self->engine = engine_new(&self->options, &host);
        status = self->engine ? thread_start(&self->timekeeper, keep_time, self) : fail_memory();
    }
    if (status)
        free_hub(self);
    else
        *started = self;
    return status;
}

static void stop(hub *self) {
    pthread_mutex_lock(&self->lock);
    self->stopping = true;
    pthread_cond_signal(&self->due_sooner);
    pthread_mutex_unlock(&self->lock);
    pthread_join(self->timekeeper, NULL);
    free_hub(self);
}

static ncs_status load_tree(hub *self, const char *folder) {
    ncs_status status = cdb_load(folder, NULL, NULL, &self->tree);
    if (status) return status;
    moment now = enter(self);
    failure outcome = failure_keep(engine_configure(self->engine, self->tree, now));
    advance_and_unlock(self, now);
    if (!outcome.status) return NCS_OK;
    cdb_free(&self->tree);
    return fail(outcome.status, "the tree at %s must be named before its channels are opened: %s",
                folder, outcome.text);
}

static ncs_status use_tree(hub *self, const char *folder) {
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

static ncs_status check_memory(const hub *self, size_t memory) {
    if (!memory || memory == self->options.memory) return NCS_OK;
    return fail(NCS_CONFLICT,
                "this process's local channels already have a budget of %s; leave local_memory at "
                "0 to share it",
                format_size(self->options.memory).text);
}

static void stop_if_unused(hub *self) {
    if (self->clients) return;
    if (registered == self) registered = NULL;
    stop(self);
}

ncs_status hub_join(const char *folder, size_t memory, hub **joined) {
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

void hub_leave(hub *self) {
    pthread_mutex_lock(&registry_lock);
    self->clients--;
    stop_if_unused(self);
    pthread_mutex_unlock(&registry_lock);
}
