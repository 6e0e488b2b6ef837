/* Starts the three etcd nodes of a replicated case. */
#include "bench/peers/etcd.h"

#include <stdio.h>

#include "bench/harness/ports.h"

#define URL "http://127.0.0.1:%d"

/* With a file, etcd takes no settings from the environment. */
#define CONFIGURATION                                                                              \
    "name: etcd%d\n"                                                                               \
    "data-dir: '%s/etcd%d-data'\n"                                                                 \
    "listen-client-urls: " URL "\n"                                                                \
    "advertise-client-urls: " URL "\n"                                                             \
    "listen-peer-urls: " URL "\n"                                                                  \
    "initial-advertise-peer-urls: " URL "\n"                                                       \
    "initial-cluster: etcd0=" URL ",etcd1=" URL ",etcd2=" URL "\n"                                 \
    "enable-grpc-gateway: true\n"

enum { NODES = 3 };

ncs_status etcd_start(bench_run *run) {
    int ports[2 * NODES];
    const int *peers = ports + NODES;
    process *nodes[NODES] = {NULL};
    supervisor *children = &run->children;
    ncs_status status = ports_find(ports, sizeof ports / sizeof *ports);
    for (int i = 0; !status && i < NODES; i++) {
        char text[PATH_MAX], path[PATH_MAX], name[32];
        snprintf(text, sizeof text, CONFIGURATION, i, children->folder, i, ports[i], ports[i],
                 peers[i], peers[i], peers[0], peers[1], peers[2]);
        snprintf(name, sizeof name, "etcd%d.yaml", i);
        status = supervisor_write_file(children, name, text, path);
        snprintf(name, sizeof name, "etcd%d", i);
        const char *arguments[] = {
            "env", "ETCD_UNSUPPORTED_ARCH=arm64", "etcd", "--config-file", path, NULL};
        if (!status) status = supervisor_exec(children, name, arguments, &nodes[i]);
    }
    for (int i = 0; !status && i < NODES; i++)
        status =
            supervisor_await_output(children, nodes[i], "ready to serve client requests", NULL, 0);
    if (!status)
        snprintf(run->etcd, sizeof run->etcd, URL "," URL "," URL, ports[0], ports[1], ports[2]);
    return status;
}
