/* What ncnaming and ncservice both do as processes: handle signals, raise the descriptor limit,
 * load the configuration, listen, and say that they are ready. */
#ifndef DAEMON_PROCESS_H
#define DAEMON_PROCESS_H

#include <poll.h>

#include "base/log.h"
#include "cdb/cdb.h"
#include "daemon/access.h"
#include "transport/transport.h"

/* What every daemon takes on its command line. */
typedef struct process_options {
    const char *cdb_folder; /* NULL for none, like the next */
    const char *key_file;
    bool insecure;
    allowed_users allowed;
} process_options;

/* Their rows for a table of flags. */
/* clang-format off */
#define PROCESS_FLAGS(options)                                                                     \
    {"cdb", FLAG_STRING, &(options)->cdb_folder, "DIR", "the configuration tree",                  \
     .variable = "NCS_CDB"},                                                                       \
    {"key", FLAG_STRING, &(options)->key_file, "FILE",                                             \
     "its secret key, which turns on encryption and access.yaml", .variable = "NCS_KEY"},          \
    ALLOWED_USERS_FLAGS(&(options)->allowed),                                                      \
    {"insecure", FLAG_BOOL, &(options)->insecure,                                                  \
     .help = "with no key, let anyone in: even beyond loopback, or beside an access.yaml"}
/* clang-format on */

typedef struct process {
    logger log;
    transport *transports;
    access_policy access;
    size_t max_connections; /* as many as the descriptor limit leaves room for */
    process_options options;
    key_pair key;
    cdb *tree;
    int signal_fd;
    bool stopping;          /* SIGINT or SIGTERM came */
    bool reloading;         /* SIGHUP came */
    int64_t reload_refused; /* when, in UTC, if the last reload was; otherwise 0 */
} process;

/* Also loads the key and the configuration tree. Call process_finish whatever it returns. */
ncs_status process_start(process *self, const char *program, const process_options *options);

/* Listens as `service`, or with "" as naming, and lets in those whom access.h describes.
 * `endpoints` has commas between them. NCS_INVALID for one that would be unsafe, and NCS_SYSTEM for
 * one that is in use or is not of this host. */
ncs_status process_listen(process *self, const char *endpoints, const char *service,
                          const listener_events *events, listener **opened);

/* Sleeps until a descriptor is ready, a signal comes or the deadline passes. fds[0] is filled in
 * here, and the rest by the caller. */
void process_wait(process *self, struct pollfd *fds, size_t count, int64_t deadline);

/* The lines that scripts wait for: one for each endpoint, and then "ready". */
void process_say_listening(const listener *opened);
void process_say_ready(void);

/* Call it with every pipe and listener closed. Prints the last error if `status` is a failure, and
 * returns the exit status: EXIT_USAGE for NCS_INVALID and NCS_UNSUPPORTED, which no restart would
 * cure. */
int process_finish(process *self, ncs_status status);

#endif
