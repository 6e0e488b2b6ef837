/* ncnaming, the discovery daemon that tells clients which service hosts a channel: its command
 * line, and the loop that passes their requests to registry.h. */
#include "base/flags.h"
#include "base/macros.h"
#include "base/name.h"
#include "daemon/reload.h"
#include "naming/registry.h"

typedef struct naming {
    process *host;
    registry *names;
} naming;

static ncs_status configure(void *names, const cdb *tree) {
    registry_configure(names, tree, clock_steady());
    return NCS_OK;
}

static void on_frame(void *user, peer *from, blob *frame) {
    const naming *self = user;
    if (reload_if_asked(self->host, NULL, from, frame, configure, self->names)) return;
    registry_client *added =
        registry_receive(self->names, from, from->owner, frame, clock_steady());
    if (added) from->owner = added;
}

static void on_gone(void *user, void *owner) {
    registry_disconnect(((naming *)user)->names, owner, clock_steady());
}

static void on_progress(void *user, void *owner) {
    registry_note_progress(((naming *)user)->names, owner, clock_steady());
}

static void respond(void *to, const Ncs__Response *response) {
    peer_respond(to, response);
}

static void dismiss(void *to, ncs_status status) {
    peer_dismiss(to, status);
}

static const char *peer_key(void *from) {
    return ((peer *)from)->key;
}

static ncs_status serve(process *self, const char *endpoint) {
    registry *names = registry_new(&(registry_host){
        respond, dismiss, &self->log, self->max_connections, peer_key, &self->reload_refused});
    if (!names) return fail_memory();
    registry_configure(names, self->tree, clock_steady());
    naming served = {self, names};
    listener *clients = NULL;
    ncs_status status = process_listen(
        self, endpoint, "", &(listener_events){on_frame, on_gone, NULL, &served, on_progress, NULL},
        &clients);
    if (!status) {
        process_say_listening(clients);
        process_say_ready();
    }
    while (!status && !self->stopping) {
        struct pollfd fds[1 + LISTENER_FD_COUNT];
        int64_t now = clock_steady(), due = registry_advance(names, now);
        int64_t clients_due = listener_deadline(clients, now);
        listener_descriptors(clients, fds + 1);
        process_wait(self, fds, COUNT_OF(fds), MIN(due, clients_due));
        reload_if_signalled(self, configure, names);
        listener_run(clients, fds + 1, clock_steady());
    }
    registry_free(&names);
    listener_close(&clients);
    return status;
}

int main(int argc, char **argv) {
    const char *endpoint = NULL;
    process_options common = {0};
    const flag flags[] = {
        {"listen", FLAG_STRING, &endpoint, "EP,...",
         "where to listen; a port of * takes a free one", .fallback = DEFAULT_NAMING},
        PROCESS_FLAGS(&common),
        {0},
    };
    const usage syntax = {
        "ncnaming",
        .about = "Tells clients which service hosts each channel.",
        .example = "ncnaming --listen tcp://127.0.0.1:7300 --cdb cdb",
        .flags = flags,
    };
    int exit_status = 0;
    if (!flags_parse(&syntax, argc, argv, NULL, &exit_status)) return exit_status;
    process self;
    ncs_status status = process_start(&self, "ncnaming", &common);
    if (!status) status = serve(&self, endpoint);
    return process_finish(&self, status);
}
