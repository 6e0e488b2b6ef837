/* Counting the events in disk ranges for MaxQueueLength.
 *
 * An event joins or leaves the channel's length only while its entry is in memory. So the length is
 * just a number, and it is enough that each entry in memory knows how many counted ranges have each
 * of its events. An entry that is read back learns that from the shares in its rows.
 *
 * A range that goes unread is the exception, as other queues may have any of its events. Then the
 * channel's other ranges are counted again, by reading them. */
#ifndef ENGINE_RANGE_TALLY_H
#define ENGINE_RANGE_TALLY_H

#include "ncservice/engine/backlog/queue.h"

/* Gives the entry its `on_disk`. False when out of memory. */
bool range_tally_prepare(entry *batch);
/* The claim, whose entry is prepared, is about to fold into a counted range. */
void range_tally_add(const claim *folding);
/* The marked events of the entry have been taken off a counted range. */
void range_tally_remove(entry *batch, const bool *taken);

/* Leaves only the events in memory counted, so that every range of the channel is read again. */
void range_tally_restart(backlog *home);

#endif
