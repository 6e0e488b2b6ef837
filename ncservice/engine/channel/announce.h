/* Announcing sources. Before a consumer or a watcher gets a supplier's events on a connection, it
 * is told that supplier's name and types. Each call takes the member's table of what it has been
 * told. */
#ifndef ENGINE_ANNOUNCE_H
#define ENGINE_ANNOUNCE_H

#include "ncservice/engine/channel/member.h"

/* Tells the member what it does not yet know of the source. False when out of memory. */
bool announce_source(table *told, const member *reader, const source *from);
/* Tells the member, if it knows the source, that no more will come from it. */
void announce_source_end(table *told, const member *reader, uint32_t source_id, bool finished);
/* The connection is gone, and the next must be told each source anew. */
void announce_reset(table *told);

#endif
