/* Sends large writes to etcd's gRPC interface, several at once. For each byte, etcd's JSON gateway
 * takes more processor time than replicating and storing it does.
 *
 * This is only a short cut. It makes one attempt and explains no failure: a write that it does not
 * report as made goes through the gateway next, as after any lost answer. */
#ifndef ETCD_GRPC_H
#define ETCD_GRPC_H

#include "ncservice/etcd/gateway.h"

enum { GRPC_MAX_WRITES = 4 };

/* A write is made only if the leader key and the serial key have these revisions. */
typedef struct write_fence {
    const char *root, *serial_key;
    uint64_t term;    /* the leader key's create revision */
    int64_t revision; /* the serial key's last revision */
} write_fence;

typedef struct grpc_client grpc_client;

/* It borrows the gateway, whose certificates and current member it uses, on the same thread. */
ncs_status grpc_open(gateway *beside, grpc_client **opened);
void grpc_close(grpc_client **self);

/* Each write is a buffer of operation.h, and becomes one transaction. Its entry in `revisions` is
 * set to the revision that it made, or to 0 if that is not known by the steady `deadline`. Such a
 * write may still be made, even later. */
void grpc_write(grpc_client *self, const write_fence *fence, const buffer *writes, size_t count,
                int64_t deadline, int64_t *revisions);

/* The revision in the body of an answer; 0 unless it says that the transaction succeeded. */
int64_t grpc_read_revision(const buffer *answer);

/* From any thread: ends the call under way, and all later ones. */
void grpc_abort(grpc_client *self);

#endif
