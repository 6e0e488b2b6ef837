/* A site's daemons and their ports. */
#include "tests/system/site.h"

#include "tests/system/process.h"

#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static bool close_descriptor(void *descriptor) {
    return close(*(int *)descriptor) == 0;
}

/* A socket that is bound but does not listen keeps the port from being given to anyone else, while
 * a daemon that asks for it by number can still have it. So a client that looks for a dead daemon
 * never reaches another test's. */
void site_use_tcp(site *s) {
    (void)s;
    setenv("NCS_TRANSPORT", "tcp", 1);
}

const char *site_transport(site *s) {
    const char *choice = getenv("NCS_TRANSPORT");
    return s->local ? "in-process" : choice && strcmp(choice, "tcp") == 0 ? "zeromq" : "same-host";
}

const char *site_reserve_endpoint(site *s) {
    int *holder = site_alloc(s, sizeof *holder);
    *holder = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    require(*holder >= 0);
    site_defer(s, STAGE_MEMORY, close_descriptor, holder);

    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    require(setsockopt(*holder, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0);
    require(bind(*holder, (struct sockaddr *)&address, size) == 0);
    require(getsockname(*holder, (struct sockaddr *)&address, &size) == 0);
    return site_format(s, "tcp://127.0.0.1:%d", ntohs(address.sin_port));
}

static size_t count_arguments(const char *const *list) {
    size_t count = 0;
    while (list && list[count]) count++;
    return count;
}

static const char *const *join_arguments(site *s, const char *const *head,
                                         const char *const *tail) {
    size_t heads = count_arguments(head);
    size_t tails = count_arguments(tail);
    const char **all = site_alloc(s, (heads + tails + 1) * sizeof *all);
    for (size_t i = 0; i < heads; i++) all[i] = head[i];
    for (size_t i = 0; tail && i < tails; i++) all[heads + i] = tail[i];
    return all;
}

static process *launch(site *s, const char *const *command, const char *const *flags) {
    process *daemon = process_start(s, join_arguments(s, command, flags));
    process_expect_clean_stop(daemon);
    return daemon;
}

process *site_start_naming_at(site *s, const char *endpoint, const char *cdb,
                              const char *const *flags) {
    process *naming = launch(s, ARGS("ncnaming", "--listen", endpoint, "--cdb", cdb), flags);
    process_await_ready(naming);
    return naming;
}

process *site_start_naming(site *s, const char *const *flags) {
    s->naming = site_start_naming_at(s, s->naming_endpoint, s->cdb, flags);
    return s->naming;
}

void site_list_naming(site *s, const char *first, const char *second) {
    s->naming_endpoint = site_format(s, "%s,%s", first, second);
    setenv("NCS_NAMING", s->naming_endpoint, 1);
}

process *site_launch_service(site *s, const char *endpoint, const char *const *flags) {
    return launch(s,
                  ARGS("ncservice", "--listen", endpoint, "--naming", s->naming_endpoint, "--cdb",
                       s->cdb, "--data", s->data),
                  flags);
}

process *site_start_service(site *s, const char *const *flags) {
    s->service_flags = join_arguments(s, flags, NULL);
    s->service_endpoint = site_reserve_endpoint(s);
    s->service = site_launch_service(s, s->service_endpoint, flags);
    process_await_ready(s->service);
    return s->service;
}

void site_start(site *s) {
    if (s->local) {
        s->observer = site_client(s, NULL);
        return;
    }
    site_start_naming(s, NULL);
    site_start_service(s, NULL);
}

void site_restart_naming(site *s) {
    process_kill(s->naming);
    site_start_naming(s, NULL);
}

void site_restart_service(site *s) {
    process_kill(s->service);
    site_start_service(s, s->service_flags);
}
