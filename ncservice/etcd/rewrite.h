/* Writing and erasing rows in etcd. */
#ifndef ETCD_REWRITE_H
#define ETCD_REWRITE_H

#include "ncservice/etcd/fence.h"

/* Makes a job's changes. Making them again does no harm. */
ncs_status rewrite_apply(fence *to, const storage_job *job);

#endif
