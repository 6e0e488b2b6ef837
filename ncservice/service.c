/* A running service: its loop, and how it starts, stands by and stops.
 *
 * It serves for a term, with an engine, stores and a registration that last as long. Without etcd
 * there is one term. With it there is one for each election won, and the service stands by between
 * them; nothing in memory outlives a term, as another instance may have gone on meanwhile. */
#include "ncservice/service.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/memory.h"
#include "base/notify.h"
#include "daemon/reload.h"
#include "naming/registrar.h"
#include "ncservice/backlog_file.h"
#include "ncservice/data_folder.h"
#include "ncservice/etcd/election.h"
#include "ncservice/etcd/etcd_store.h"
#include "ncservice/known_channels.h"
#include "ncservice/reserve.h"
#include "ncservice/stores.h"
#include "transport/advertise.h"
#include "transport/key_file.h"
#include "transport/same_host/server.h"

/* How long stopping waits for etcd to take the last write. */
#define LAST_WRITE_TIMEOUT (2 * SECOND)

/* How long a service that is not ready, for want of naming or etcd, keeps systemd waiting. */
#define NOTIFY_TIMEOUT (3 * SECOND)

/* Time for each busy thread to free something, and so to cut its arena back. */
#define TRIM_TIME (200 * MILLISECOND)

typedef struct service {
    process *host;
    const service_options *options;
    listener *listener;
    data_folder folder;
    known_channels *known;
    endpoint_list advertised; /* empty without --advertise */
    key_text naming_key;
    election *election;  /* NULL without etcd */
    endpoint_text label; /* by which the other instances name this one */
    lock_name lock;
    /* For the election, which gives way if the loop or the scratch store's thread hangs. The loop
     * does not count as working while it waits for events, for etcd or for a store. */
    progress loop, disk;
    bool said_ready;
    int64_t notify_at; /* 0 until it serves or stands by, and NEVER once systemd has been told */
    int64_t trim_at;   /* when the next trim of its memory begins, or the present one ends */
    bool is_trimming;
    moment now; /* read once for each turn of the loop */

    /* Of the present term. */
    uint64_t term;
    etcd_options etcd;
    identity instance;
    listener *same_host;
    bool lost_term;
    /* Until when the consumers of earlier terms may return. It is NEVER while naming does not know
     * of this service, and 0 once it has passed. */
    int64_t grace_ends_at;
    engine *engine;
    registrar *registrar;
    stores stores;
} service;

/* This is asked before each message leaves, as the process may have been stopped at any point. Once
 * a message has been withheld the term must end, even if the lease turns out to have been renewed.
 */
static bool has_lost_term(service *self) {
    if (self->election && !election_time_left(self->election, self->term)) self->lost_term = true;
    return self->lost_term;
}

/* What the listener and the engine call */

static moment read_clocks(void) {
    return (moment){clock_steady(), clock_utc()};
}

static ncs_status configure(void *user, const cdb *tree) {
    service *self = user;
    return self->engine ? engine_configure(self->engine, tree, self->now) : NCS_OK;
}

static void on_frame(void *user, peer *from, blob *frame) {
    service *self = user;
    if (reload_if_asked(self->host, &self->instance, from, frame, configure, self)) return;
    if (!self->engine) {
        peer_dismiss(from, fail(NCS_UNREACHABLE, "this instance is standing by"));
        return;
    }
    /* A client bounds our clock by the answer to a hello or a ping, so that must be read after it.
     */
    if (!from->owner || frame_is_heartbeat(frame)) self->now = read_clocks();
    connection *added = engine_receive(self->engine, from, from->owner, frame, self->now);
    if (added) from->owner = added;
}

static void on_gone(void *user, void *owner) {
    service *self = user;
    engine_disconnect(self->engine, owner, self->now);
}

static void on_progress(void *user, void *owner) {
    service *self = user;
    engine_note_progress(self->engine, owner, self->now);
}

static uint64_t in_flight(void *owner) {
    return engine_in_flight(owner);
}

static size_t largest_credit(void *owner) {
    return engine_largest_credit(owner);
}

static void send_to_peer(void *to, blob *head, blob *tail) {
    if (!has_lost_term(peer_user(to))) peer_send(to, head, tail);
}

static void dismiss_peer(void *to, ncs_status status) {
    peer_dismiss(to, status);
}

static const char *peer_key(void *from) {
    return ((peer *)from)->key;
}

static void channel_changed(void *user, const char *channel, int64_t created) {
    service *self = user;
    registrar_update(self->registrar, channel, created);
    if (self->known && created) known_channels_add(self->known, channel);
    if (self->known && !created) known_channels_remove(self->known, channel);
}

static bool had_channel(void *user, const char *channel) {
    const service *self = user;
    /* With etcd, the list of the instance that was active before is on that instance's host. So
     * any channel may have existed. */
    return self->election ? self->now.steady < self->grace_ends_at
                          : known_channels_had(self->known, channel);
}

static json_t *list_standbys(void *user) {
    return election_standbys(((service *)user)->election);
}

static void list_channels(void *user, buffer *bindings) {
    engine_list_channels(((service *)user)->engine, bindings);
}

static ncs_status restore(void *user, const storage_row *row) {
    service *self = user;
    return engine_restore(self->engine, row, self->now);
}

static ncs_status restore_saved(void *user, const storage_row *row) {
    service *self = user;
    progress_begin(&self->loop);
    engine_restore_saved(self->engine, row);
    return NCS_OK;
}

static void say_ready_once(service *self) {
    if (!self->said_ready) process_say_ready();
    self->said_ready = true;
    self->notify_at = NEVER;
}

/* Another host's outage must not hold up this host's boot, nor make systemd restart the service.
 * Returns when it must be called again. */
static int64_t notify_if_overdue(service *self, int64_t now) {
    if (!self->notify_at) self->notify_at = now + NOTIFY_TIMEOUT;
    if (now < self->notify_at) return self->notify_at;
    notify_ready();
    return self->notify_at = NEVER;
}

/* Otherwise the service would stay as large as each thread's largest burst has made it. */
static void trim_if_due(service *self, int64_t now) {
    if (now < self->trim_at) return;
    self->is_trimming = self->trim_at && !self->is_trimming;
    if (self->is_trimming)
        memory_begin_trim();
    else
        memory_end_trim();
    self->trim_at = now + (self->is_trimming ? TRIM_TIME : MEMORY_TRIM_INTERVAL);
}

static void wait_for_events(service *self, struct pollfd *fds, size_t count, int64_t deadline) {
    progress_end(&self->loop);
    process_wait(self->host, fds, count, deadline);
    progress_begin(&self->loop);
}

/* A term */

static ncs_status open_scratch(service *self) {
    ncs_status status = stores_open_scratch(&self->stores, engine_wants_saved(self->engine));
    if (status) return status;
    store *scratch = self->stores.by_mode[STORE_SCRATCH];
    store_show_progress(scratch, &self->disk);
    engine_set_scratch(self->engine, store_storage(scratch), store_used(scratch));
    return store_visit(scratch, restore_saved, self);
}

static void reopen_if_expected(void *user, const char *channel) {
    engine_reopen_if_expected(((service *)user)->engine, channel);
}

/* With etcd there is no list of earlier channels, so those that have a file stand in. A persistent
 * one needs no such guess, as it has been restored if it existed. */
static void reopen_expected_channels(service *self) {
    const cdb *tree = self->host->tree;
    if (self->known) known_channels_each(self->known, reopen_if_expected, self);
    for (size_t i = 0; self->election && i < cdb_channel_count(tree); i++) {
        const char *name = cdb_channel_name(tree, i);
        if (cdb_settings(tree, name)->connection_reliability != RELIABILITY_PERSISTENT)
            reopen_if_expected(self, name);
    }
}

static ncs_status start_engine(service *self, const engine_options *options) {
    store *durable = self->stores.by_mode[STORE_DURABLE];
    engine_host host = {.send = send_to_peer,
                        .dismiss = dismiss_peer,
                        .channel_changed = channel_changed,
                        .had_channel = had_channel,
                        .user = self,
                        .log = &self->host->log,
                        .durable = store_storage(durable),
                        .peer_key = peer_key,
                        .peer_transport = peer_transport,
                        .standbys = self->election ? list_standbys : NULL};
    self->engine = engine_new(options, &host);
    if (!self->engine) return fail_memory();
    engine_set_findable(self->engine, false, self->now);
    ncs_status status = configure(self, self->host->tree);
    if (!status) status = store_visit(durable, restore, self);
    progress_begin(&self->loop);
    if (!status) status = open_scratch(self);
    progress_end(&self->loop);
    if (!status) engine_restored(self->engine, store_used(durable));
    const char *evidence = status ? NULL : store_went_back(durable);
    if (evidence) engine_went_back(self->engine, evidence);
    if (!status) reopen_expected_channels(self);
    return status;
}

static ncs_status begin_term(service *self) {
    process *host = self->host;
    engine_options options = self->options->engine;
    options.max_connections = host->max_connections;
    options.reload_refused = &host->reload_refused;
    options.saved = backlog_file_token(&self->folder);
    self->lost_term = false;
    self->grace_ends_at = NEVER;
    ncs_status status = identity_new(&self->instance);
    options.instance = self->instance;
    if (!status) status = same_host_listen(self->listener, &self->instance, &self->same_host);
    /* The rest takes as long as etcd and the size of the store make it, but for the disk's part. */
    progress_end(&self->loop);
    if (!status)
        status =
            stores_open_durable(&self->stores, self->election ? &self->etcd : NULL, self->term);
    if (status) return status;
    registrar_options registration = {
        .transports = host->transports,
        .naming = self->options->naming,
        .naming_key = self->naming_key,
        .key = &host->key,
        .service = options.name,
        .listening = &self->listener->endpoints,
        .advertised = &self->advertised,
        .term = self->term,
        .instance = options.instance,
        .list_channels = list_channels,
        .user = self,
        .log = &host->log,
    };
    self->now = read_clocks();
    status = registrar_new(&registration, &self->registrar);
    return status ? status : start_engine(self, &options);
}

static storage_job *take_job(service *self, store *from, bool wait) {
    progress_end(&self->loop);
    storage_job *job = store_take(from, wait);
    progress_begin(&self->loop);
    return job;
}

/* Hands the jobs that the store has done back to the engine. Returns whether there were any. */
static bool finish_jobs(service *self, store *from, bool wait) {
    bool any = false;
    for (storage_job *job; (job = take_job(self, from, wait)); any = true) {
        self->lost_term |= self->election && job->outcome.status == NCS_CLOSED;
        if (!self->election || from == self->stores.by_mode[STORE_SCRATCH])
            reserve_follow(&self->folder, job, &self->stores.has_reserve);
        engine_finish_job(self->engine, job, self->now);
    }
    return any;
}

/* The clients of earlier terms get a whole grace period in which naming knows of this one. Returns
 * when it must be called again. */
static int64_t watch_registration(service *self) {
    int64_t now = self->now.steady;
    bool registered = registrar_is_registered(self->registrar);
    if (self->grace_ends_at) engine_set_findable(self->engine, registered, self->now);
    if (self->grace_ends_at && !registered) self->grace_ends_at = NEVER;
    if (self->grace_ends_at == NEVER && registered) {
        say_ready_once(self);
        self->grace_ends_at = MIN(clock_after(now, self->options->engine.grace), NEVER - 1);
    }
    if (self->grace_ends_at && now >= self->grace_ends_at) {
        if (self->known) known_channels_forget_earlier(self->known);
        self->grace_ends_at = 0;
    }
    return self->grace_ends_at ? self->grace_ends_at : NEVER;
}

static int64_t watch_lease(service *self, const struct pollfd *election_fd) {
    if (!self->election) return NEVER;
    if (election_fd->revents) election_read_state(self->election, &(election_state){0});
    return self->now.steady + election_time_left(self->election, self->term);
}

/* Until a signal comes; or, if it `is_stopping`, for as long as the engine asks. */
static ncs_status serve(service *self, bool is_stopping) {
    struct pollfd fds[2 + 2 * LISTENER_FD_COUNT + REGISTRAR_FD_COUNT + STORE_COUNT] = {{0}};
    struct pollfd *election_fd = fds + 1, *listener_fds = fds + 2;
    struct pollfd *same_host_fds = listener_fds + LISTENER_FD_COUNT;
    struct pollfd *store_fds = same_host_fds + LISTENER_FD_COUNT,
                  *registrar_fds = store_fds + STORE_COUNT;
    *election_fd = (struct pollfd){.fd = self->election ? election_descriptor(self->election) : -1,
                                   .events = POLLIN};
    for (int i = 0; i < STORE_COUNT; i++)
        store_fds[i] =
            (struct pollfd){.fd = store_descriptor(self->stores.by_mode[i]), .events = POLLIN};
    listener_descriptors(self->listener, listener_fds);
    listener_descriptors(self->same_host, same_host_fds);
    /* A stop may end after one turn, which must read what has come. */
    listener_fds->revents = same_host_fds->revents = POLLIN;
    while ((is_stopping || !self->host->stopping) && !has_lost_term(self)) {
        self->now = read_clocks();
        int64_t now = self->now.steady;
        reload_if_signalled(self->host, configure, self);
        for (int i = 0; i < STORE_COUNT; i++)
            if (store_fds[i].revents) finish_jobs(self, self->stores.by_mode[i], false);
        listener_run(self->listener, listener_fds, now);
        listener_run(self->same_host, same_host_fds, now);
        int64_t due = engine_advance(self->engine, self->now), stop_due = NEVER;
        int64_t lease_due = watch_lease(self, election_fd);
        if (is_stopping) due = MIN(due, MAX(now, stop_due = engine_stop_due(self->engine)));
        if (has_lost_term(self) || stop_due <= now) break;
        listener_flush(self->same_host);

        ncs_status status = registrar_run(self->registrar, registrar_fds, now);
        if (status) return status;
        int64_t grace_due = watch_registration(self);
        trim_if_due(self, now);
        due = MIN(due, notify_if_overdue(self, now));
        int64_t listener_due =
            MIN(listener_deadline(self->listener, now), listener_deadline(self->same_host, now));
        int64_t registrar_due = registrar_deadline(self->registrar);
        registrar_descriptors(self->registrar, registrar_fds);
        due = MIN(MIN(due, lease_due), MIN(listener_due, MIN(registrar_due, grace_due)));
        wait_for_events(self, fds, COUNT_OF(fds), due);
    }
    return NCS_OK;
}

/* The engine's time is not advanced here, so a write that fails is not tried again. */
static void finish_writing(service *self) {
    store *durable = self->stores.by_mode[STORE_DURABLE];
    int64_t deadline = clock_steady() + LAST_WRITE_TIMEOUT;
    for (bool busy = true; busy;) {
        engine_stop(self->engine);
        engine_advance(self->engine, self->now);
        progress_end(&self->loop);
        struct pollfd done = {.fd = store_descriptor(durable), .events = POLLIN};
        if (self->election && store_is_busy(durable) &&
            (has_lost_term(self) ||
             poll(&done, 1, clock_poll_timeout(deadline, clock_steady())) == 0))
            store_abort(durable);
        busy = finish_jobs(self, durable, !self->election) || store_is_busy(durable);
        busy |= finish_jobs(self, self->stores.by_mode[STORE_SCRATCH], true);
    }
}

static void stop_serving(service *self) {
    engine_free(&self->engine);
    listener_close(&self->same_host);
    registrar_free(&self->registrar);
}

/* After the last write to etcd, so that a standby does not wait for this host's disk. The lease is
 * given up last, when nothing can reach a client any more. */
static void hand_over(service *self, bool saved) {
    engine_report_stop(self->engine, saved);
    stop_serving(self);
    listener_close(&self->listener);
    election_close(&self->election);
}

/* The persistent channels have been written first, so that no failure here can cost them anything.
 */
static void save_backlogs(service *self) {
    uint64_t token = engine_save(self->engine);
    if (token) {
        /* These writes get only one try. Closing the stores takes the reserve again. */
        reserve_give_up(&self->folder);
        finish_writing(self);
    }
    if (!engine_is_saved(self->engine)) token = 0;
    if (self->election && self->host->stopping) hand_over(self, token != 0);
    ncs_status status =
        backlog_file_close(&self->folder, token, &self->stores.by_mode[STORE_SCRATCH]);
    if (status) log_write(&self->host->log, NCS_LOG_ERROR, "%s", ncs_last_error());
    if (self->engine) engine_report_stop(self->engine, token && !status);
}

static ncs_status run_term(service *self) {
    ncs_status status = begin_term(self);
    progress_begin(&self->loop);
    if (!status) {
        if (!self->election) process_say_listening(self->listener);
        failure outcome = failure_keep(serve(self, false));
        if (!outcome.status && !self->lost_term) {
            engine_begin_stop(self->engine, self->election);
            serve(self, true);
        }
        if (self->lost_term)
            engine_dismiss_all(self->engine,
                               fail(NCS_UNREACHABLE, "this instance is no longer active"));
        finish_writing(self);
        if (!self->lost_term) save_backlogs(self);
        status = failure_restore(&outcome);
    }
    /* The next term's threads may get other arenas, so what this one's keep would add up. */
    memory_begin_trim();
    stop_serving(self);
    stores_close(&self->stores);
    memory_end_trim();
    return status;
}

/* Between terms */

static ncs_status stand_by(service *self) {
    struct pollfd fds[2 + LISTENER_FD_COUNT] = {
        [1] = {.fd = election_descriptor(self->election), .events = POLLIN}};
    listener_descriptors(self->listener, fds + 2);
    while (!self->host->stopping) {
        election_state now;
        ncs_status status = election_read_state(self->election, &now);
        self->term = now.term;
        /* The first member on the list may have gone silent with the last instance's host. */
        self->etcd = self->options->etcd;
        self->etcd.first_member = now.member;
        if (status || now.term) return status;
        if (now.has_rival) say_ready_once(self);
        reload_if_signalled(self->host, configure, self);
        listener_run(self->listener, fds + 2, clock_steady());
        int64_t notify_due = notify_if_overdue(self, clock_steady());
        wait_for_events(self, fds, COUNT_OF(fds),
                        MIN(notify_due, listener_deadline(self->listener, clock_steady())));
    }
    return NCS_OK;
}

static ncs_status run_with_failover(service *self) {
    const logger *log = &self->host->log;
    progress_begin(&self->loop);
    process_say_listening(self->listener);
    for (;;) {
        ncs_status status = stand_by(self);
        if (status || self->host->stopping) return status;
        log_write(log, NCS_LOG_INFO, "active, for term %" PRIu64, self->term);
        status = run_term(self);
        if (status && status != NCS_UNREACHABLE && status != NCS_CLOSED && status != NCS_FULL)
            return status;
        if (self->host->stopping) return NCS_OK;
        log_write(log, NCS_LOG_WARNING, "no longer active: %s",
                  status ? ncs_last_error()
                         : "its lease in etcd is over, or could not be renewed in time");
        election_resign(self->election, self->term);
    }
}

/* Starting */

static ncs_status start(service *self) {
    process *host = self->host;
    const service_options *options = self->options;
    endpoint_list naming;
    ncs_status status = endpoint_list_read(options->naming, false, &naming);
    if (!status && options->advertise)
        status = endpoint_list_read_own(options->advertise, false, &self->advertised);
    if (!status)
        status = key_files_read(host->options.key_file, options->server_key, &host->key,
                                &self->naming_key);
    if (!status)
        status = process_listen(
            host, options->listen, options->engine.name,
            &(listener_events){on_frame, on_gone, in_flight, self, on_progress, largest_credit},
            &self->listener);
    if (!status) status = data_folder_open(&self->folder, options->data, options->engine.name);
    if (status) return status;
    if (!options->etcd.urls)
        return known_channels_open(data_folder_file(&self->folder, "channels").text, &host->log,
                                   &self->known);
    endpoint_list own = self->advertised;
    if (!own.count) advertise_choose(&self->listener->endpoints, &naming, &own);
    self->label = own.items[0];
    self->lock = data_folder_lock_name(&self->folder);
    election_options candidacy = {.etcd = &options->etcd,
                                  .endpoint = self->label.text,
                                  .lease = options->lease,
                                  .log = &host->log,
                                  .lock = self->lock.text,
                                  .loop = &self->loop,
                                  .disk = &self->disk};
    status = stores_check_none_in_files(&self->folder);
    return status ? status : election_open(&candidacy, &self->election);
}

ncs_status service_run(process *host, const service_options *options) {
    service self = {.host = host, .options = options, .folder.fd = -1};
    self.stores = (stores){.folder = &self.folder, .log = &host->log};
    memory_bound_allocator();
    ncs_status status = start(&self);
    if (!status) status = self.election ? run_with_failover(&self) : run_term(&self);
    failure outcome = failure_keep(status);
    listener_close(&self.listener);
    election_close(&self.election);
    known_channels_close(&self.known);
    data_folder_close(&self.folder);
    return failure_restore(&outcome);
}
