/* Authentication: which clients may connect to a daemon. With a key, that is the clients whose keys
 * access.yaml lists. Without one it is the users that base/allowed_users.h describes, so the daemon
 * then listens only on loopback. With --insecure and no key it is anybody, anywhere. */
#ifndef DAEMON_ACCESS_H
#define DAEMON_ACCESS_H

#include "cdb/cdb.h"
#include "daemon/user_lookups.h"
#include "transport/transport.h"

typedef struct access_policy {
    admission admission; /* for the daemon's listeners */
    const logger *log;
    cdb *const *tree; /* where the daemon keeps the tree that is in use */
    bool has_key, insecure;
    const allowed_users *allowed;
    user_lookups lookups;
    int64_t period_end; /* of the period in which `refusals` are counted */
    size_t refusals;
} access_policy;

/* The pointers are borrowed. It warns of allowed users that have no effect. */
access_policy access_policy_for(const logger *log, cdb *const *tree, bool has_key, bool insecure,
                                const allowed_users *allowed);
void access_policy_clear(access_policy *self);

/* NCS_INVALID unless the tree, which was read from `folder`, has an access.yaml just if the daemon
 * has a key. */
ncs_status access_check_tree(const access_policy *self, const cdb *tree, const char *folder);

/* NCS_INVALID if listening there would let other hosts in without a key. With --insecure it only
 * logs a warning. */
ncs_status access_check_endpoint(const access_policy *self, const char *endpoint);

#endif
