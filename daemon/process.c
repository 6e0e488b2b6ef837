/* A daemon's start-up, signal handling and shutdown. */
#include "daemon/process.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/flags.h"
#include "base/macros.h"
#include "base/notify.h"
#include "transport/czmq/server.h"
#include "transport/endpoint.h"
#include "transport/key_file.h"
#include "transport/listen_address.h"
#include "transport/network.h"

/* Out of descriptors, a tcp listener spins and an ipc listener aborts. These are kept free, for the
 * daemon's own files and for telling a client past the limit that it is refused. */
enum { SPARE_DESCRIPTORS = 128 };

/* poll refuses more entries than the limit, unused ones too, and a daemon would then spin. */
enum { LEAST_DESCRIPTORS = 32 };

static size_t raise_descriptor_limit(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return MAX_CONNECTIONS;
    struct rlimit raised = {limit.rlim_max, limit.rlim_max};
    if (setrlimit(RLIMIT_NOFILE, &raised) == 0) limit = raised;
    return MIN(MAX_CONNECTIONS, limit.rlim_cur - MIN(limit.rlim_cur / 2, SPARE_DESCRIPTORS));
}

static ncs_status load_tree(const process *self, cdb **tree) {
    ncs_status status = cdb_load(self->options.cdb_folder, NULL, NULL, tree);
    return status ? status : access_check_tree(&self->access, *tree, self->options.cdb_folder);
}

ncs_status process_start(process *self, const char *program, const process_options *options) {
    *self = (process){.log = {log_to_stderr, (void *)program, NCS_LOG_INFO}};
    self->options = *options;
    self->max_connections = raise_descriptor_limit();
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    self->signal_fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    if (sysconf(_SC_OPEN_MAX) < LEAST_DESCRIPTORS)
        return fail(NCS_SYSTEM, "cannot start: %s; raise \"ulimit -n\" to %d or more",
                    strerror(EMFILE), LEAST_DESCRIPTORS);
    if (self->signal_fd < 0) return fail(NCS_SYSTEM, "cannot start: %s", strerror(errno));
    if (network_open(&self->transports) || server_append(&self->transports))
        return fail(NCS_SYSTEM, "cannot start: %s", ncs_last_error());
    ncs_status status =
        options->key_file ? key_file_read_pair(options->key_file, &self->key) : NCS_OK;
    self->access = access_policy_for(&self->log, &self->tree, key_pair_is_set(&self->key),
                                     options->insecure, &self->options.allowed);
    return status ? status : load_tree(self, &self->tree);
}

static ncs_status add_address(const process *self, endpoint_list *all, const char *added) {
    if (endpoint_list_add(all, added)) return access_check_endpoint(&self->access, added);
    return fail(NCS_INVALID, "a daemon listens on at most %d addresses", MAX_ENDPOINTS);
}

ncs_status process_listen(process *self, const char *endpoints, const char *service,
                          const listener_events *events, listener **opened) {
    endpoint_list given, found, addresses = {0};
    ncs_status status = endpoint_list_read_own(endpoints, true, &given);
    for (size_t i = 0; !status && i < given.count; i++) {
        status = listen_addresses_find(given.items[i].text, &found);
        for (size_t j = 0; !status && j < found.count; j++)
            status = add_address(self, &addresses, found.items[j].text);
    }
    listen_options options = {&addresses, service, *events, &self->key, &self->access.admission,
                              &self->log};
    return status ? status : transport_listen(self->transports, &options, opened);
}

void process_wait(process *self, struct pollfd *fds, size_t count, int64_t deadline) {
    fds[0] = (struct pollfd){.fd = self->signal_fd, .events = POLLIN};
    int64_t left = MAX(0, deadline - clock_steady());
    struct timespec timeout = {left / SECOND, left % SECOND};
    ppoll(fds, count, deadline == NEVER ? NULL : &timeout, NULL);
    struct signalfd_siginfo signal;
    while (fds[0].revents && read(self->signal_fd, &signal, sizeof signal) > 0)
        *(signal.ssi_signo == SIGHUP ? &self->reloading : &self->stopping) = true;
}

void process_say_listening(const listener *opened) {
    for (size_t i = 0; i < opened->endpoints.count; i++)
        fprintf(stderr, "listening on %s\n", opened->endpoints.items[i].text);
}

void process_say_ready(void) {
    fputs("ready\n", stderr);
    notify_ready();
}

int process_finish(process *self, ncs_status status) {
    if (status) fprintf(stderr, "%s: %s\n", (const char *)self->log.user, ncs_last_error());
    access_policy_clear(&self->access);
    cdb_free(&self->tree);
    transport_close(&self->transports);
    if (self->signal_fd >= 0) close(self->signal_fd);
    if (!status) return 0;
    return status == NCS_INVALID || status == NCS_UNSUPPORTED ? EXIT_USAGE : EXIT_FAILURE;
}
