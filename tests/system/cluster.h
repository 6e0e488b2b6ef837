/* A site whose service has two instances on etcd, and which has two naming daemons. */
#ifndef TESTS_SYSTEM_CLUSTER_H
#define TESTS_SYSTEM_CLUSTER_H

#include "tests/system/etcd_nodes.h"
#include "tests/system/harness.h"

enum { INSTANCES = 2, NAMING_DAEMONS = 2 };

/* For what takes an election or several. */
enum { CLUSTER_PATIENCE_MS = 60000 };

typedef struct cluster {
    site *site;
    etcd_nodes *etcd;
    const char *const *flags; /* of each instance */
    const char *naming_endpoints[NAMING_DAEMONS];
    process *naming[NAMING_DAEMONS];
    process *instances[INSTANCES];
    /* If set, a process in whose network namespace the instance listens on all interfaces. */
    process *hosts[INSTANCES];
    const char *etcd_urls[INSTANCES]; /* if set, in place of the nodes' own */
} cluster;

/* Three nodes that end with the site. */
etcd_nodes *site_start_etcd(site *s);

/* Starts nothing. Its keys in etcd begin with the site's folder, so sites can share the nodes.
 * `flags` must last as long as the site. */
cluster *cluster_new(site *s, etcd_nodes *etcd, const char *const *flags);

/* Each returns once what it starts is ready. Instance 0 is the first to be active. */
void cluster_start(cluster *c);
void cluster_start_naming(cluster *c, size_t index);
void cluster_start_instance(cluster *c, size_t index);

/* By its log: how many terms the instance has begun, and whether it is in one. */
size_t instance_terms(process *instance);
bool instance_is_active(process *instance);

/* Waits until exactly one is active. With a short lease that may change at any time. */
size_t cluster_active(cluster *c);

/* The answer of etcd's gateway to a request in JSON, which for the second must succeed. */
json_t *site_call_etcd(site *s, const etcd_nodes *etcd, const char *path, const char *request);
json_t *site_ask_etcd(site *s, const etcd_nodes *etcd, const char *path, const char *request);

/* The answer of etcd's gateway to a request on the service's keys that begin with `start`. */
json_t *cluster_ask_etcd(cluster *c, const char *path, const char *start);

/* One of the service's keys, in base64 as a request needs it. */
const char *cluster_key(cluster *c, const char *name);

/* Publishes a sample with 100 kB of padding that does not compress. */
ncs_status publish_noise(ncs_supplier *supplier, int64_t number);

#endif
