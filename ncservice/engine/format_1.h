/* Reading what only format 1 stored. There a channel's record held its newest schemas, each
 * supplier had a record with copies of its own, and a batch's row named that record.
 *
 * No row is rewritten. The schemas get records of their own with the first write, and a supplier's
 * record stays until the last row that names it has gone. So a crash at any point loses nothing. */
#ifndef ENGINE_FORMAT_1_H
#define ENGINE_FORMAT_1_H

#include "ncservice/engine/channel/channel.h"

ncs_status format_1_restore_types(channel *home, const Ncs__StoredChannel *record);
ncs_status format_1_restore_source(channel *home, uint32_t id, const Ncs__StoredSource *record);
/* Passes what the supplier's record says of each offer on to the versions of the types. */
void format_1_restore_offers(const source *from, const Ncs__StoredSourceProgress *record);

#endif
