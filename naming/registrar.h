/* A service's side of naming: it keeps the service and its channels registered with each naming
 * daemon, through any restart of those. It never waits. One thread uses it. */
#ifndef NAMING_REGISTRAR_H
#define NAMING_REGISTRAR_H

#include <poll.h>

#include "base/buffer.h"
#include "base/log.h"
#include "schemas/frame.h"
#include "transport/endpoint.h"
#include "transport/transport.h"

typedef struct registrar registrar;

/* The pointers are borrowed for the registrar's life. */
typedef struct registrar_options {
    transport *transports;
    const char *naming; /* one endpoint, or a list */
    key_text naming_key;
    const key_pair *key;
    const char *service;
    const endpoint_list *listening;
    const endpoint_list *advertised; /* if empty, it follows this host's addresses */
    identity instance;
    uint64_t term; /* of the election that it won, or 0 */
    /* Appends one Ncs__Binding for each channel there is now. */
    void (*list_channels)(void *user, buffer *bindings);
    void *user;
    const logger *log;
} registrar_options;

enum { REGISTRAR_FD_COUNT = 2 * MAX_NAMING_DAEMONS + 1 };

ncs_status registrar_new(const registrar_options *options, registrar **made);
void registrar_free(registrar **self);

/* Tells naming of a change at once. `created` is 0 for a channel that is gone. */
void registrar_update(registrar *self, const char *channel, int64_t created);

/* Fills in REGISTRAR_FD_COUNT descriptors, which may change with each run. */
void registrar_descriptors(const registrar *self, struct pollfd *fds);

/* `fds` are its descriptors, as poll left them. It fails if a live service has the name, or if
 * every daemon refuses its key before it was ever registered. Otherwise it keeps trying, also
 * while a higher term has the name. */
ncs_status registrar_run(registrar *self, const struct pollfd *fds, int64_t now);

int64_t registrar_deadline(const registrar *self);

/* Whether at least one daemon has it. */
bool registrar_is_registered(const registrar *self);

#endif
