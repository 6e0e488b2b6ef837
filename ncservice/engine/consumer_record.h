/* The stored record of a consumer or a group, written and read back. Its backlog is stored only as
 * a position and a count, and comes back as a disk range. */
#ifndef ENGINE_CONSUMER_RECORD_H
#define ENGINE_CONSUMER_RECORD_H

#include "ncservice/engine/roles/consumer/consumer.h"

/* Adds it to a write. A `partial` one has none of the events that await acceptance, so the record
 * must not speak of them. */
void consumer_record_put(consumer *reader, buffer *changes, bool partial);

/* Makes the member with that number. Until its progress is restored, it has lost its place. */
ncs_status consumer_record_restore(channel *home, uint64_t number,
                                   const Ncs__StoredConsumer *record);
/* Without `events_kept`, the channel did not store events when this was written. */
ncs_status consumer_record_restore_progress(consumer *reader,
                                            const Ncs__StoredConsumerProgress *record,
                                            bool events_kept);

#endif
