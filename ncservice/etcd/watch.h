/* A watch on one key in etcd. It only tells when to read the key again: once the watch is in place,
 * and after each change. It may break unnoticed, so its user also reads the key now and then. */
#ifndef ETCD_WATCH_H
#define ETCD_WATCH_H

#include "ncservice/etcd/gateway.h"

typedef struct watch watch;

/* It borrows the gateway, whose thread makes all calls but watch_interrupt. It does not connect. */
ncs_status watch_open(const gateway *etcd, json_t *key, watch **opened);
void watch_close(watch **self);

/* After a call to the gateway: watches on the member that answered, or on none. */
void watch_follow(watch *self, bool answered);

/* Until there is news, the steady deadline passes, or it is interrupted. */
void watch_wait(watch *self, int64_t deadline);

/* From any thread: ends the wait under way, or else the next. */
void watch_interrupt(watch *self);

#endif
