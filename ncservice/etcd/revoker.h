/* The revoker: a child process that revokes an instance's lease as soon as the instance has died,
 * so that a standby need not wait for the lease to expire. It is this program, under another name.
 */
#ifndef ETCD_REVOKER_H
#define ETCD_REVOKER_H

#include <sys/types.h>

#include "base/log.h"
#include "ncservice/etcd/gateway.h"

#define REVOKER_NAME "ncs-revoker"

/* Start from the first two members. One thread uses it at a time. */
typedef struct revoker {
    const etcd_options *etcd;
    const logger *log;
    pid_t pid; /* 0 while none runs */
    int socket;
    int64_t told; /* the lease that the process knows */
    int64_t start_at, complain_at;
} revoker;

/* Tells it which lease to revoke, or with 0 none. Call it before each grant, and now and then, as
 * it also replaces a process that has ended. A failure is only logged: the lease still expires. */
void revoker_update(revoker *self, int64_t lease_id);

/* Ends the process, which then revokes nothing. */
void revoker_stop(revoker *self);

/* For the start of main. It returns only if this process is not a revoker. */
void revoker_run_if_asked(int argc, char **argv);

#endif
