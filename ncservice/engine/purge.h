/* An operator's purge: of all that is pending on a channel, or of one type's events. */
#ifndef ENGINE_PURGE_H
#define ENGINE_PURGE_H

#include "ncservice/engine/channel/channel.h"

/* Both fill in `done`, and give the events that they took or marked, summed over the consumers. */
uint64_t purge_channel(channel *home, Ncs__Purge *done);
/* `schema` is the id of one version, or "" for all. NCS_NOT_FOUND if the channel has no such. */
ncs_status purge_type(channel *home, const char *type, const char *schema, Ncs__Purge *done,
                      uint64_t *count);

#endif
