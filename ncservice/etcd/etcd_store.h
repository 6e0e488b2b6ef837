/* Opens a store that keeps its rows in etcd, where a standby finds them after a fail-over. */
#ifndef ETCD_ETCD_STORE_H
#define ETCD_ETCD_STORE_H

#include "ncservice/etcd/gateway.h"
#include "ncservice/store/store.h"

/* The store under etcd->root, for as long as the leader key's create revision is `term`.
 *
 *   NCS_CLOSED       the term is over; from a job too
 *   NCS_FULL         etcd is at its quota; from a job too
 *   NCS_UNREACHABLE  no answer for a few seconds; from store_visit too. A job keeps trying.
 *   NCS_DENIED       a certificate is refused
 *   NCS_UNSUPPORTED  a newer format
 *   NCS_INVALID      keys that are damaged or not a store's */
ncs_status store_open_etcd(const etcd_options *etcd, uint64_t term, store **opened);

#endif
