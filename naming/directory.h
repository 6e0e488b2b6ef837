/* Which service hosts each channel, from what the services have registered and from the
 * configuration tree.
 *
 * A channel that exists stays with its service whatever the tree says, and also while that service
 * is down. The tree places only the others. */
#ifndef NAMING_DIRECTORY_H
#define NAMING_DIRECTORY_H

#include "base/key.h"
#include "base/list.h"
#include "base/table.h"
#include "cdb/cdb.h"
#include "schemas/frame.h"

/* What one run of a service has registered. */
typedef struct service_record {
    list in_directory;
    char *name, *endpoint;
    char **other_endpoints; /* one allocation with their texts and `endpoint` */
    size_t other_count;
    identity instance;
    uint64_t term;
    key_text key;
    table bindings; /* by the channel's name in lower case */
    bool running;
} service_record;

/* Its list needs list_init. It has at most one record for each service name. */
typedef struct directory {
    const cdb *tree;
    list records;
    const int64_t *reload_refused; /* as in Ncs__Registrations, or NULL */
} directory;

/* `key` is the one that the service has proved, or NULL. */
ncs_status service_record_new(const Ncs__Registration *registration, const char *key,
                              service_record **made);
/* A failure changes nothing. */
ncs_status service_record_set_endpoints(service_record *self, const char *first,
                                        char *const *others, size_t other_count);
ncs_status service_record_bind(service_record *self, const Ncs__Binding *entry);
void service_record_unbind(service_record *self, const char *channel);

/* Where it is. The location borrows from the record. */
void service_record_locate(const service_record *self, Ncs__Location *location);

/* The service now holds its name, and its record replaces any that an earlier run left. */
void directory_enter(directory *self, service_record *added);

/* The service is gone. This frees its record, or keeps it so that its channels stay with it. */
void directory_leave(service_record *old);

/* Borrows the tree. A service that is down, and that this tree does not name, is forgotten. */
void directory_configure(directory *self, const cdb *tree);
void directory_clear(directory *self);

/* Who sent a request, and how to answer it. */
typedef struct requester {
    const char *key;
    uint32_t request;
    void (*respond)(void *peer, const Ncs__Response *response);
    void *peer;
} requester;

void directory_resolve(const directory *self, const requester *from, const char *channel);
void directory_list(const directory *self, const requester *from, bool with_channels);

#endif
