/* ncservice --etcd-load: puts a backup, or the store of a stopped service, into etcd. */
#ifndef NCSERVICE_LOAD_H
#define NCSERVICE_LOAD_H

#include "ncservice/service.h"

/* Loads the service's folder under `root`, and leaves that as it is. It fails without a change if
 * etcd has channels of the service or no room, or if an instance is active. After any other
 * failure, no instance starts until a load has succeeded. */
ncs_status load_into_etcd(process *host, const service_options *options, const char *root);

#endif
