/* A real etcd cluster on free loopback ports, with its data in a temporary folder. It needs no
 * site, so unit tests use it too. No node outlives the thread that started it.
 *
 * The program is $NCS_ETCD, or else $NCS_BUILD/tests/system/etcd; see mk/dependencies.mk. */
#ifndef TESTS_SYSTEM_ETCD_NODES_H
#define TESTS_SYSTEM_ETCD_NODES_H

#include <stdbool.h>
#include <sys/types.h>

enum { ETCD_MAX_NODES = 3 };

typedef struct etcd_node {
    pid_t pid; /* 0 while it is down */
    char url[32], peer_url[32];
    char metrics_url[32]; /* never TLS */
    int ports[3];         /* the sockets that keep those three for it */
} etcd_node;

typedef struct etcd_nodes {
    size_t count;
    etcd_node nodes[ETCD_MAX_NODES];
    char urls[32 * ETCD_MAX_NODES]; /* for --etcd */
    char folder[256];
    const char *const *flags;
} etcd_nodes;

/* Returns once every node is healthy. `flags` go to each; they are borrowed, end in NULL, and may
 * be NULL. With --cert-file among them, the URLs are https. */
etcd_nodes *etcd_nodes_start(size_t count, const char *const *flags);

/* Kills them and removes their data. It takes an etcd_nodes, and suits site_defer. */
bool etcd_nodes_end(void *nodes);

/* SIGKILL, returning once it is gone; and a start on the same data and ports, which does not wait.
 */
void etcd_nodes_kill(etcd_nodes *self, size_t index);
void etcd_nodes_revive(etcd_nodes *self, size_t index);

/* Each waits: until all that run are healthy, and until one of them leads. None may be frozen. */
void etcd_nodes_await(const etcd_nodes *self);
size_t etcd_nodes_leader(const etcd_nodes *self);

/* One of a node's metrics, such as etcd_mvcc_db_total_size_in_bytes; -1 if it does not answer. */
double etcd_nodes_metric(const etcd_nodes *self, size_t index, const char *name);

#endif
