/* The two stores of a service's term: opening them, also on a full file system, and closing them.
 */
#ifndef NCSERVICE_STORES_H
#define NCSERVICE_STORES_H

#include "base/log.h"
#include "ncservice/data_folder.h"
#include "ncservice/etcd/etcd_store.h"
#include "ncservice/store/store.h"

enum { STORE_COUNT = 2 };

/* Start from the first two members. */
typedef struct stores {
    const data_folder *folder;
    const logger *log;
    store *by_mode[STORE_COUNT];
    bool has_reserve;
} stores;

/* In this order. With no `etcd` the durable store is a file. `keeps` is as for backlog_file_open.
 */
ncs_status stores_open_durable(stores *self, const etcd_options *etcd, uint64_t term);
ncs_status stores_open_scratch(stores *self, bool keeps);
/* Closes those that are open, and keeps no backlogs. */
void stores_close(stores *self);

/* NCS_CONFLICT if the folder has persistent channels, which a service on etcd would not see. */
ncs_status stores_check_none_in_files(const data_folder *folder);

#endif
