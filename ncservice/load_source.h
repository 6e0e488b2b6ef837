/* The store that is loaded into etcd. Opening a store changes its file, so this reads a temporary
 * copy, and the folder itself may be read-only. */
#ifndef NCSERVICE_LOAD_SOURCE_H
#define NCSERVICE_LOAD_SOURCE_H

#include "ncservice/data_folder.h"
#include "ncservice/row_copy.h"

typedef struct load_source {
    data_folder folder; /* locked, so that no service starts from it meanwhile */
    store *file;
    row_page state; /* the rows that are not batches */
    batch_walk batches;
    size_t channels;    /* the persistent ones */
    uint64_t bytes;     /* about what its rows take in etcd, before compression */
    size_t damaged;     /* rows */
    char evidence[256]; /* empty, or as store_went_back */
} load_source;

/* Opens the service's folder under `root`, and reads all its rows once. Close it either way. */
ncs_status load_source_open(load_source *self, const char *root, const char *service);
void load_source_close(load_source *self);

/* Adds the next batches to the page, until batch_walk_is_over. */
ncs_status load_source_read(load_source *self, size_t max_ids, size_t max_bytes, row_page *page);

#endif
