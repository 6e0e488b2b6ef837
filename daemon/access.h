/* Authentication: which clients may connect to a daemon. With a key, that is the clients whose keys
 * access.yaml lists. Without one it is anybody, so the daemon then listens only on loopback unless
 * it runs with --insecure. */
#ifndef DAEMON_ACCESS_H
#define DAEMON_ACCESS_H

#include "cdb/cdb.h"
#include "transport/transport.h"

typedef struct access_policy {
    admission admission; /* for the daemon's listeners */
    const logger *log;
    cdb *const *tree; /* where the daemon keeps the tree that is in use */
    bool has_key, insecure;
    int64_t period_end; /* of the period in which `refusals` are counted */
    size_t refusals;
} access_policy;

/* The pointers are borrowed. */
access_policy access_policy_for(const logger *log, cdb *const *tree, bool has_key, bool insecure);

/* NCS_INVALID unless the tree, which was read from `folder`, has an access.yaml just if the daemon
 * has a key. */
ncs_status access_check_tree(const access_policy *self, const cdb *tree, const char *folder);

/* NCS_INVALID if listening there would let other hosts in without a key. With --insecure it only
 * logs a warning. */
ncs_status access_check_endpoint(const access_policy *self, const char *endpoint);

#endif
