/* Compacts etcd's history, where that can harm no other program, and otherwise watches it grow.
 *
 * A compaction covers all of etcd's keys. So it is withheld while etcd has a foreign key, unless
 * the options permit it. One thread uses a compactor. */
#ifndef ETCD_COMPACTION_H
#define ETCD_COMPACTION_H

#include "base/status.h"
#include "ncservice/etcd/gateway.h"

typedef struct compactor compactor;

/* It does not connect. */
ncs_status compactor_open(const etcd_options *options, compactor **opened);
void compactor_close(compactor **self);

/* From any thread: fails the call to etcd that is under way, and all later ones. */
void compactor_abort(compactor *self);

/* Counts `*garbage`, the bytes that writes have added to the history, and sets it to 0. `used` is
 * what the store's rows now take. */
void compactor_count(compactor *self, uint64_t *garbage, uint64_t used);

/* As a backend's `after_write` and `maintain`. */
int64_t compactor_after_write(compactor *self);
int64_t compactor_maintain(compactor *self);

/* As a storage job's `history`. While compaction is withheld, it asks etcd about once a second. */
failure compactor_check(compactor *self);

#endif
