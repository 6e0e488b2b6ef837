/* Opening and closing a client, and its threads. */
#include "clients/c/core/client.h"

#include <errno.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/name.h"
#include "base/units.h"
#include "clients/c/core/attachment.h"
#include "clients/c/core/callbacks.h"
#include "clients/c/core/io_thread.h"
#include "clients/c/core/naming_query.h"
#include "clients/c/core/pipe.h"

enum { DEFAULT_TIMEOUT_MS = 5000, DEFAULT_IDLE_MS = 2000, DEFAULT_CHECK_INTERVAL_MS = 2000 };

#define GREETING_INTERVAL (50 * MILLISECOND)

/* Threads */

ncs_status client_thread_start(ncs_client *self, client_thread *one, void *(*run)(void *),
                               void *argument) {
    ncs_status status = thread_start(&one->thread, run, argument);
    if (status) return status;
    one->started = true;
    self->sync.references++;
    return NCS_OK;
}

void client_thread_end(ncs_client *self) {
    client_broadcast(self);
    client_leave(self);
}

bool client_thread_is_current(const client_thread *one) {
    return one->started && !one->ended && pthread_equal(one->thread, pthread_self());
}

ncs_status client_thread_join(ncs_client *self, client_thread *one, const call_deadline *deadline) {
    if (!one->started) return NCS_OK;
    ncs_status status = NCS_OK;
    while (!one->ended && !client_thread_is_current(one) && !status)
        status = client_wait(self, deadline);
    if (one->ended)
        pthread_join(one->thread, NULL);
    else
        pthread_detach(one->thread);
    return one->ended ? NCS_OK : status;
}

/* Options */

static ncs_status size_of_struct(const void *theirs, size_t *size) {
    memcpy(size, theirs, sizeof *size);
    if (*size >= sizeof *size && *size <= 4 * KIB) return NCS_OK;
    return fail(NCS_INVALID, "the struct's size is not set; begin it with {.size = sizeof ...}");
}

ncs_status options_read(void *ours, size_t size, const void *theirs) {
    size_t given = 0;
    ncs_status status = theirs ? size_of_struct(theirs, &given) : NCS_OK;
    if (status || !theirs) return status;
    for (size_t i = size; i < given; i++)
        if (((const uint8_t *)theirs)[i])
            return fail(NCS_UNSUPPORTED, "an option is set that libncs " NCS_VERSION " lacks");
    memcpy(ours, theirs, MIN(size, given));
    return NCS_OK;
}

ncs_status options_write(void *theirs, const void *ours, size_t size) {
    size_t given = 0;
    ncs_status status = size_of_struct(theirs, &given);
    if (status) return status;
    memset(theirs, 0, given);
    memcpy(theirs, ours, MIN(size, given));
    memcpy(theirs, &given, sizeof given);
    return NCS_OK;
}

/* Life */

void client_leave(ncs_client *self) {
    bool last = --self->sync.references == 0;
    pthread_mutex_unlock(&self->sync.lock);
    if (!last) return;
    callbacks_discard(self, NULL);
    while (table_count(&self->attachments)) attachment_free(table_first(&self->attachments));
    io_free(self);
    pthread_cond_destroy(&self->notice_added);
    pthread_cond_destroy(&self->sync.changed);
    pthread_mutex_destroy(&self->sync.lock);
    naming_daemons_free(self);
    free(self->naming);
    free(self->name);
    free(self);
}

static ncs_status configure(ncs_client *self, const char *naming, const ncs_client_options *given) {
    ncs_client_options options = {0};
    ncs_status status = options_read(&options, sizeof options, given);
    if (status) return status;
    if (!naming) naming = getenv("NCS_NAMING");
    if (!naming || !*naming) naming = DEFAULT_NAMING;
    const char *name = options.name ? options.name : program_invocation_short_name;
    if (!options.name && name_check_label("", name)) name = "unnamed";
    status = name_check_label("client name", name);
    if (status) return status;
    if (options.idle_ms < 0 || options.check_interval_ms < 0)
        return fail(NCS_INVALID, "idle_ms and check_interval_ms may not be negative");
    if (options.timeout_ms < NCS_FOREVER)
        return fail(NCS_INVALID, "a client's timeout_ms must be positive, or NCS_FOREVER");
    self->timeout_ms = options.timeout_ms ? options.timeout_ms : DEFAULT_TIMEOUT_MS;
    self->wait_ms = options.wait_ms < NCS_FOREVER ? 0 : options.wait_ms;
    self->reconnect = !options.no_reconnect;
    self->idle = (options.idle_ms ? options.idle_ms : DEFAULT_IDLE_MS) * MILLISECOND;
    self->check_interval =
        (options.check_interval_ms ? options.check_interval_ms : DEFAULT_CHECK_INTERVAL_MS) *
        MILLISECOND;
    self->log = options.log ? (logger){options.log, options.log_user, options.log_level}
                            : (logger){log_to_stderr, "libncs", options.log_level};
    if (!self->log.least) self->log.least = NCS_LOG_INFO;
    self->naming = strdup(naming);
    self->name = strdup(name);
    if (!self->naming || !self->name) return fail_memory();
    status = naming_daemons_read(self);
    if (status) return status;
    self->transport = endpoint_is_local(naming) ? &local_transport : &remote_transport;
    return self->transport->join(self, &options);
}

static ncs_status greet_naming(ncs_client *self) {
    call_deadline deadline = client_deadline(self, self->wait_ms);
    for (;;) {
        call_deadline answer = client_deadline(self, self->timeout_ms);
        Ncs__Request request = request_empty(NCS__REQUEST__BODY_PING);
        ncs_status status = naming_ask(self, &request, &answer, NULL);
        if (status != NCS_UNREACHABLE || clock_steady() >= deadline.at) return status;
        call_deadline pause = deadline;
        pause.at = MIN(deadline.at, clock_steady() + GREETING_INTERVAL);
        do status = client_wait(self, &pause);
        while (!status);
        if (status != NCS_TIMEOUT) return status;
    }
}

static ncs_client *client_new(void) {
    ncs_client *self = calloc(1, sizeof *self);
    if (!self) return NULL;
    steady_cond_init(&self->sync.changed);
    pthread_cond_init(&self->notice_added, NULL);
    pthread_mutex_init(&self->sync.lock, NULL);
    self->epoll_fd = self->sockets_fd = self->wake_fd = self->recall_fd = -1;
    list_init(&self->connections);
    list_init(&self->notices);
    timers_init(&self->timers);
    return self;
}

static void stop(ncs_client *self) {
    call_deadline deadline = client_deadline(self, self->timeout_ms);
    self->closing = true;
    callbacks_stop(self, &deadline);
    io_stop(self);
    /* Now, and not with the client's memory, which a handler that is still running may keep. */
    pthread_mutex_unlock(&self->sync.lock);
    if (self->transport) self->transport->leave(self);
    pthread_mutex_lock(&self->sync.lock);
}

ncs_status ncs_client_open(const char *naming, const ncs_client_options *options,
                           ncs_client **client) {
    REQUIRE(client);
    *client = NULL;
    ncs_client *self = client_new();
    if (!self) return fail_memory();
    memory_expect_batches();
    client_enter(self);
    ncs_status status = configure(self, naming, options);
    if (!status) status = io_start(self);
    if (!status) status = greet_naming(self);
    if (status) {
        failure first = failure_keep(status);
        stop(self);
        status = failure_restore(&first);
    } else {
        self->sync.references++;
        *client = self;
    }
    client_leave(self);
    return status;
}

/* Closing gives up the lock for a time, so a reference keeps the place in the table. */
static void close_attachments(ncs_client *self, bool consumers, failure *first) {
    self->closing_since = clock_steady();
    TABLE_EACH (each, &self->attachments, attachment, in_table)
        if (each->kind->consumes == consumers && each->kind->stop) each->kind->stop(each);
    attachment *next = table_first(&self->attachments);
    while (next) {
        attachment *each = next;
        each->references++;
        if (each->kind->consumes == consumers && !each->closed) {
            ncs_status status = attachment_close(each);
            if (status && !first->status) *first = failure_keep(status);
        } else if (each->kind->consumes == consumers && each->kind->help_close) {
            each->kind->help_close(each);
        }
        next = table_next(&each->in_table);
        attachment_release(each);
    }
}

ncs_status ncs_client_close(ncs_client **client) {
    if (!client || !*client) return NCS_OK;
    ncs_client *self = *client;
    *client = NULL;
    client_enter(self);
    /* Closing keeps the last error of a program's earlier call, unless it fails itself. */
    failure first = failure_keep(NCS_OK);
    if (!self->closing) {
        self->closing = true;
        self->closing_interrupts = atomic_load(&self->interrupts);
        /* Consumers go first, as their handlers may still be publishing. The memory of both stays
         * until the client's own goes, for any handler that outlasts this call. */
        close_attachments(self, true, &first);
        close_attachments(self, false, &first);
        stop(self);
        self->sync.references--;
    }
    client_leave(self);
    return failure_restore(&first);
}
