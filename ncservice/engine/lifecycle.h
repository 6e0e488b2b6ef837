/* Creating, reconfiguring and destroying channels, with all their members. */
#ifndef ENGINE_LIFECYCLE_H
#define ENGINE_LIFECYCLE_H

#include "ncservice/engine/channel/channel.h"

ncs_status lifecycle_create(directory *all, const char *name, uint64_t id, channel **created);
/* Finds the channel or creates it. */
ncs_status lifecycle_open(directory *all, const char *name, channel **opened);

/* Starts waiting for consumers to return after a restart, once in the channel's life. A best-effort
 * channel holds its events for them meanwhile. */
void lifecycle_begin_grace(channel *home);
/* Has the channel take its settings from the service's new tree. */
void lifecycle_reconfigure(channel *home);

/* Removes the channel for good, telling its members and naming. */
void lifecycle_destroy(channel *home);
/* Only frees it, and leaves what is stored. */
void lifecycle_free(channel *home);

#endif
