/* Tells whether another program keeps keys in the same etcd.
 *
 * A root is ncservice's if it has a store's `format` and `serial` keys, whatever its prefix and
 * name. Every key outside such roots is foreign. Known roots are skipped, so a search reads only
 * the gaps between them, which are empty unless something is new. */
#ifndef ETCD_NEIGHBOURS_H
#define ETCD_NEIGHBOURS_H

#include "ncservice/etcd/gateway.h"

/* Start from {.etcd = ...}, and add the service's own root. */
typedef struct neighbours {
    gateway *etcd; /* borrowed */
    char **roots;
    size_t root_count;
    buffer foreign;  /* a foreign key, or empty if none is known */
    int64_t seen_at; /* the last revision at which that key was seen */
    bool is_deleted; /* it is only in etcd's history */
} neighbours;

ncs_status neighbours_add_root(neighbours *self, const char *root);
void neighbours_free(neighbours *self);

/* Brings `foreign` up to date. A key that was found and has been deleted counts for as long as
 * etcd's history has it, as a watcher may have yet to see the deletion. */
ncs_status neighbours_search(neighbours *self, int64_t deadline);

/* Whether etcd has dropped that revision from its history. */
ncs_status neighbours_is_compacted(const neighbours *self, int64_t revision, int64_t deadline,
                                   bool *is_compacted);

#endif
