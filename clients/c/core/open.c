/* Opening and closing a client: putting its parts together, and taking them apart in order. */
#include <errno.h>
#include <stdlib.h>
#include <strings.h>

#include "base/memory.h"
#include "base/name.h"
#include "clients/c/core/attachment.h"
#include "clients/c/core/client.h"
#include "clients/c/core/naming_notices.h"
#include "clients/c/core/naming_query.h"
#include "transport/key_file.h"
#include "transport/network.h"
#include "transport/same_host/client.h"

enum { DEFAULT_TIMEOUT_MS = 5000, DEFAULT_IDLE_MS = 2000, DEFAULT_CHECK_INTERVAL_MS = 2000 };

#define NAMING_RETRY_INTERVAL (50 * MILLISECOND)

/* The client's memory */

static void client_free(client_sync *sync) {
    ncs_client *self = OWNER_OF(sync, ncs_client, sync);
    callbacks_free(&self->callbacks);
    while (table_count(&self->attachments)) attachment_free(table_first(&self->attachments));
    io_thread_free(&self->io);
    io_loop_close(&self->loop);
    naming_daemons_free(&self->naming);
    sync_free(&self->sync);
    free(self->name);
    free(self);
}

static void wake_waiters(io_thread *io) {
    TABLE_EACH (each, &OWNER_OF(io, ncs_client, io)->attachments, attachment, in_table)
        if (each->kind->wake_waiters) each->kind->wake_waiters(each);
}

static const connection_events connection_handlers = {
    attachments_on_delivery, attachments_on_notice,  attachments_on_lost,
    attachments_on_progress, attachments_on_overdue, naming_notices_take};

static ncs_client *client_new(void) {
    ncs_client *self = calloc(1, sizeof *self);
    if (!self) return NULL;
    sync_init(&self->sync, client_free);
    io_loop_init(&self->loop);
    callbacks_init(&self->callbacks, &self->sync, &self->loop, &self->log);
    self->connections = (connection_set){.sync = &self->sync,
                                         .loop = &self->loop,
                                         .callbacks = &self->callbacks,
                                         .events = &connection_handlers};
    list_init(&self->connections.all);
    io_thread_init(&self->io, &self->sync, &self->loop, &self->connections, wake_waiters);
    return self;
}

/* Its transports */

static ncs_status join_local_broker(ncs_client *self, const char *folder, size_t memory) {
    ncs_status status = local_broker_join(*folder ? folder : NULL, memory, &self->broker);
    if (!status) self->connections.transports = local_broker_transport(self->broker);
    return status;
}

static ncs_status open_network(connection_set *connections, const ncs_client_options *options) {
    const char *choice = getenv("NCS_TRANSPORT");
    bool only_tcp = choice && strcasecmp(choice, "tcp") == 0;
    if (choice && *choice && !only_tcp && strcasecmp(choice, "auto") != 0)
        return fail(NCS_INVALID, "NCS_TRANSPORT is \"%s\", and must be auto or tcp", choice);
    ncs_status status =
        key_files_read(options->key ? options->key : getenv("NCS_KEY"),
                       options->server_key ? options->server_key : getenv("NCS_SERVER_KEY"),
                       &connections->key, &connections->naming_key);
    if (status) return status;
    status = network_open(&connections->transports);
    if (!status && !only_tcp) status = same_host_open(&connections->transports);
    return status == NCS_SYSTEM ? fail(status, "cannot open a client: %s", ncs_last_error())
                                : status;
}

/* It follows the last connection, and runs without the lock, as it waits for threads to end. */
static void close_transports(ncs_client *self) {
    if (self->broker)
        local_broker_leave(self->broker);
    else
        transport_close(&self->connections.transports);
    explicit_bzero(&self->connections.key, sizeof self->connections.key);
}

/* Opening */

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
    self->name = strdup(name);
    status = self->name ? naming_daemons_read(&self->naming, naming) : fail_memory();
    if (status) return status;
    return endpoint_is_local(naming)
               ? join_local_broker(self, naming + strlen(LOCAL_ENDPOINT), options.local_memory)
               : open_network(&self->connections, &options);
}

/* Pings naming until it answers, for as long as the user asked to wait for absent daemons. */
static ncs_status await_naming(ncs_client *self) {
    call_deadline deadline = client_deadline(self, self->wait_ms);
    for (;;) {
        call_deadline answer = client_deadline(self, self->timeout_ms);
        Ncs__Request request = request_empty(NCS__REQUEST__BODY_PING);
        ncs_status status = naming_ask(self, &request, &answer, NULL);
        if (status != NCS_UNREACHABLE || clock_steady() >= deadline.at) return status;
        call_deadline pause = deadline;
        pause.at = MIN(deadline.at, clock_steady() + NAMING_RETRY_INTERVAL);
        do status = client_wait(self, &pause);
        while (!status);
        if (status != NCS_TIMEOUT) return status;
    }
}

static void stop(ncs_client *self) {
    call_deadline deadline = client_deadline(self, self->timeout_ms);
    self->closing.begun = true;
    callbacks_stop(&self->callbacks, &deadline);
    io_thread_stop(&self->io);
    /* Now, and not with the client's memory, which a handler that is still running may keep. */
    client_unlock(self);
    close_transports(self);
    client_lock(self);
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
    if (!status) status = io_loop_open(&self->loop);
    if (!status) status = io_thread_start(&self->io);
    if (!status) status = await_naming(self);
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

/* Closing */

/* Closing one gives up the lock for a time, so a reference keeps its place in the table. */
static void close_attachments(ncs_client *self, bool consumers, failure *first) {
    self->closing.since = clock_steady();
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
    if (!self->closing.begun) {
        self->closing.begun = true;
        self->closing.interrupts = atomic_load(&self->sync.interrupts);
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
