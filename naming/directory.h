/* The directory: where each channel is, from what the services have registered and from the tree.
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
typedef struct dossier {
    list in_directory;
    char *name, *endpoint;
    identity instance;
    uint64_t term;
    key_text key;
    table bindings; /* by the channel's name in lower case */
    bool running;
} dossier;

/* Its list needs list_init. It has at most one dossier of a name. */
typedef struct directory {
    const cdb *tree;
    list dossiers;
} directory;

/* `key` is the one that the service has proved, or NULL. */
ncs_status dossier_new(const Ncs__Registration *registration, const char *key, dossier **made);
ncs_status dossier_bind(dossier *self, const Ncs__Binding *entry);
void dossier_unbind(dossier *self, const char *channel);

/* The service now holds its name, and its dossier replaces any that an earlier run left. */
void directory_enter(directory *self, dossier *added);

/* The service is gone. This frees its dossier, or keeps it for its channels' sake. */
void directory_leave(dossier *old);

/* Borrows the tree. A service that is down, and that this tree does not name, is forgotten. */
void directory_configure(directory *self, const cdb *tree);
void directory_clear(directory *self);

/* Who asks, and how to answer. */
typedef struct asker {
    const char *key;
    uint32_t request;
    void (*respond)(void *peer, const Ncs__Response *response);
    void *peer;
} asker;

void directory_resolve(const directory *self, const asker *from, const char *channel);
void directory_list(const directory *self, const asker *from);

#endif
