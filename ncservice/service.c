/* A running service. */
#include "ncservice/service.h"

#include "base/clock.h"
#include "base/macros.h"
#include "naming/registrar.h"
#include "ncservice/folder.h"
#include "ncservice/notes.h"
#include "ncservice/store/store.h"
#include "transport/router.h"
#include "transport/socket.h"

enum { STORE_COUNT = 2 }; /* by store_mode */

typedef struct service {
    process *host;
    engine *engine;
    router *router;
    registrar *registrar;
    folder folder;
    notes *notes;
    store *stores[STORE_COUNT];
    moment now; /* read once for each turn of the loop */
} service;

static moment read_clocks(void) {
    return (moment){clock_steady(), clock_utc()};
}

static void on_frame(void *user, peer *from, void **owner, blob *frame) {
    service *self = user;
    connection *added = engine_receive(self->engine, from, *owner, frame, self->now);
    if (added) *owner = added;
}

static void on_gone(void *user, void *owner) {
    service *self = user;
    engine_disconnect(self->engine, owner, self->now);
}

static void send_to_peer(void *to, blob *head, blob *tail) {
    router_send(to, head, tail);
}

static void dismiss_peer(void *to, ncs_status status) {
    router_dismiss(to, status);
}

static const char *peer_key(void *from) {
    return router_peer_key(from);
}

static void channel_changed(void *user, const char *channel, int64_t created) {
    service *self = user;
    registrar_update(self->registrar, channel, created);
    if (created) notes_add(self->notes, channel);
}

static bool had_channel(void *user, const char *channel) {
    return notes_had(((service *)user)->notes, channel);
}

static void list_channels(void *user, buffer *bindings) {
    engine_list_channels(((service *)user)->engine, bindings);
}

static ncs_status configure(void *user, const cdb *tree) {
    service *self = user;
    return engine_configure(self->engine, tree, self->now);
}

static ncs_status restore(void *user, const storage_row *row) {
    service *self = user;
    return engine_restore(self->engine, row, self->now);
}

static ncs_status open_data(service *self, const service_options *options) {
    const folder *own = &self->folder;
    ncs_status status = folder_open(&self->folder, options->data, options->engine.name);
    if (!status)
        status = store_open(folder_file(own, "store.db").text, STORE_DURABLE,
                            &self->stores[STORE_DURABLE]);
    if (!status)
        status = store_open(folder_file(own, "backlog.db").text, STORE_SCRATCH,
                            &self->stores[STORE_SCRATCH]);
    return status ? status
                  : notes_open(folder_file(own, "channels").text, &self->host->log, &self->notes);
}

static ncs_status start_engine(service *self, const engine_options *tuning) {
    store *durable = self->stores[STORE_DURABLE];
    engine_host host = {.send = send_to_peer,
                        .dismiss = dismiss_peer,
                        .channel_changed = channel_changed,
                        .had_channel = had_channel,
                        .user = self,
                        .log = &self->host->log,
                        .durable = store_storage(durable),
                        .scratch = store_storage(self->stores[STORE_SCRATCH]),
                        .peer_key = peer_key};
    self->engine = engine_new(tuning, &host);
    if (!self->engine) return fail_memory();
    ncs_status status = configure(self, self->host->tree);
    if (!status) status = store_visit(durable, restore, self);
    if (!status) engine_restored(self->engine, store_used(durable));
    return status;
}

static ncs_status start(service *self, const service_options *options) {
    process *host = self->host;
    engine_options tuning = options->engine;
    tuning.max_connections = host->max_connections;
    ncs_status status = identity_new(&tuning.instance);
    if (!status && options->advertise) status = endpoint_check(options->advertise, false);
    key_text naming_key = {{0}};
    if (!status)
        status =
            key_files_read(host->options.key_file, options->server_key, &host->key, &naming_key);
    if (!status)
        status = router_open(host, options->listen, &(router_events){on_frame, on_gone, self},
                             &self->router);
    if (!status) status = open_data(self, options);
    if (status) return status;
    registrar_options registration = {
        .context = host->context,
        .naming = options->naming,
        .naming_key = naming_key,
        .key = &host->key,
        .service = tuning.name,
        .endpoint = options->advertise ? options->advertise : router_endpoint(self->router),
        .instance = tuning.instance,
        .list_channels = list_channels,
        .user = self,
        .log = &host->log,
    };
    status = registrar_new(&registration, &self->registrar);
    return status ? status : start_engine(self, &tuning);
}

/* By the end of the first grace period, the consumers of earlier runs have returned or never will.
 */
static void renew_notes(service *self) {
    buffer bindings = {0};
    list_channels(self, &bindings);
    if (!bindings.failed) notes_replace(self->notes, &bindings);
    buffer_free(&bindings);
}

static ncs_status loop(service *self, int64_t grace) {
    struct pollfd fds[1 + ROUTER_FD_COUNT + REGISTRAR_FD_COUNT + STORE_COUNT] = {{0}};
    struct pollfd *router_fds = fds + 1, *registrar_fds = router_fds + ROUTER_FD_COUNT;
    struct pollfd *store_fds = registrar_fds + REGISTRAR_FD_COUNT;
    for (int i = 0; i < STORE_COUNT; i++)
        store_fds[i] = (struct pollfd){.fd = store_descriptor(self->stores[i]), .events = POLLIN};
    bool announced = false;
    int64_t notes_due = NEVER;
    router_descriptors(self->router, router_fds);
    process_say_listening(router_endpoint(self->router));
    while (!self->host->stopping) {
        self->now = read_clocks();
        int64_t now = self->now.steady;
        process_reload(self->host, configure, self);
        for (int i = 0; i < STORE_COUNT; i++)
            for (storage_job *job;
                 store_fds[i].revents && (job = store_take(self->stores[i], false));)
                engine_finish_job(self->engine, job, self->now);
        router_run(self->router, router_fds, now);
        int64_t engine_due = engine_advance(self->engine, self->now);

        ncs_status status = registrar_run(self->registrar, registrar_fds, now);
        if (status) return status;
        if (!announced && registrar_is_registered(self->registrar)) {
            process_say_ready();
            announced = true;
            notes_due = clock_after(now, grace);
        }
        if (now >= notes_due) {
            renew_notes(self);
            notes_due = NEVER;
        }

        int64_t router_due = router_deadline(self->router, now);
        int64_t registrar_due = registrar_deadline(self->registrar);
        registrar_descriptors(self->registrar, registrar_fds);
        process_wait(self->host, fds, COUNT_OF(fds),
                     MIN(MIN(engine_due, router_due), MIN(registrar_due, notes_due)));
    }
    return NCS_OK;
}

/* The clock stands still here, so a write that fails is not tried again. */
static void finish_writing(service *self) {
    for (bool busy = true; busy;) {
        engine_stop(self->engine);
        engine_advance(self->engine, self->now);
        busy = false;
        for (int i = 0; i < STORE_COUNT; i++) {
            for (storage_job *job; (job = store_take(self->stores[i], true)); busy = true)
                engine_finish_job(self->engine, job, self->now);
        }
    }
}

ncs_status service_run(process *host, const service_options *options) {
    service self = {.host = host, .folder.fd = -1, .now = read_clocks()};
    ncs_status status = start(&self, options);
    if (!status) {
        failure outcome = failure_keep(loop(&self, options->engine.grace));
        finish_writing(&self);
        status = failure_restore(&outcome);
    }
    engine_free(&self.engine);
    registrar_free(&self.registrar);
    router_close(&self.router);
    notes_close(&self.notes);
    for (int i = 0; i < STORE_COUNT; i++) store_close(&self.stores[i]);
    folder_close(&self.folder);
    return status;
}
