/* The list of a service's standbys, for operators. Each standby keeps a key in etcd under a short
 * lease of its own, and the active instance reads those keys. No election or write depends on them.
 *
 * A thread of its own talks to etcd, so that it never holds up an election. */
#ifndef ETCD_STANDBYS_H
#define ETCD_STANDBYS_H

#include "ncservice/etcd/gateway.h"

typedef struct standbys standbys;

typedef enum instance_role {
    INSTANCE_UNFIT,   /* it could not take over now */
    INSTANCE_STANDBY, /* it is listed */
    INSTANCE_ACTIVE,  /* it reads the list */
} instance_role;

/* `etcd` is borrowed. `lock` is as in election_options, and tells apart instances that have the
 * same endpoint. The instance begins as unfit. */
ncs_status standbys_open(const etcd_options *etcd, const char *endpoint, const char *lock,
                         standbys **opened);

/* Its key lapses with the lease, as after a crash. */
void standbys_close(standbys **self);

/* From any thread, as is the next. Neither waits for etcd. */
void standbys_set_role(standbys *self, instance_role role);

/* A new array of the other instances' endpoints, or JSON's null if this instance has not read them
 * lately. NULL when out of memory. */
json_t *standbys_report(standbys *self);

#endif
