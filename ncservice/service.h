/* The broker's event loop, which joins the engine to its listener, to naming and to its stores. */
#ifndef NCSERVICE_SERVICE_H
#define NCSERVICE_SERVICE_H

#include "daemon/process.h"
#include "ncservice/engine/engine.h"
#include "ncservice/etcd/gateway.h"

typedef struct service_options {
    engine_options engine; /* all but its instance and its limit of connections */
    const char *listen;
    const char *advertise; /* NULL for where it listens */
    const char *naming;
    const char *server_key; /* the file with naming's public key, or NULL */
    const char *data;
    etcd_options etcd; /* with no URLs, it is not used */
    int64_t lease;
} service_options;

/* Runs until a signal stops it, or naming refuses its name. */
ncs_status service_run(process *host, const service_options *options);

#endif
