/* Makes snapshots of the store in etcd, by keeping a mirror of it in a file for the time of a
 * backup.
 *
 * The rows are copied a page at a time, between the store's other jobs. Meanwhile every write is
 * made in the mirror too. So once the last page is copied, the mirror equals the store at that
 * moment. This needs no old revision of etcd's, and so neither minds a compaction nor delays one.
 */
#ifndef NCSERVICE_MIRROR_H
#define NCSERVICE_MIRROR_H

#include "ncservice/data_folder.h"
#include "ncservice/store/store.h"

/* Before the store's first job. The store closes the mirror, and the folder must outlive it. */
ncs_status mirror_attach(store *in_etcd, const data_folder *folder);

#endif
