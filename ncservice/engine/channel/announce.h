/* Announcing sources. Before a consumer or a watcher gets a supplier's events on a connection, it
 * is told that supplier's name and types. */
#ifndef ENGINE_ANNOUNCE_H
#define ENGINE_ANNOUNCE_H

#include "ncservice/engine/channel/member.h"

/* What one client has been told. Start from {0}. */
typedef struct announcements {
    table sources, versions; /* by id */
    size_t schema_bytes;
} announcements;

/* Describes a source with the offers added after a revision. If the client `keeps_types`, each
 * schema is given only the first time. The caller frees `offers`. False when out of memory. */
bool announce_describe(announcements *told, const source *from, uint32_t after, bool keeps_types,
                       Ncs__Source *out);

/* Tells the member what it does not yet know of the source. False when out of memory. */
bool announce_source(announcements *told, const member *reader, const source *from);
/* Tells the member, if it knows the source, that no more will come under its id. */
void announce_source_end(announcements *told, const member *reader, uint32_t source_id,
                         bool finished);
/* The connection is gone, and the next must be told all anew. */
void announce_reset(announcements *told);

#endif
