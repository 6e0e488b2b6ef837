/* Accounting for a consumer or a group that leaves its channel, or loses its backlog in a restart.
 * Its counts pass to the channel, in lost.h. */
#ifndef ENGINE_DEPARTURE_H
#define ENGINE_DEPARTURE_H

#include "ncservice/engine/roles/consumer/consumer.h"

/* It is going. Discards its pending events and dead letters with that reason, and returns how many
 * events that is. */
uint64_t departure_record(consumer *leaving, outcome reason);
/* A restart has cost it `events`, and perhaps more. */
void departure_record_restart(const consumer *reader, int64_t events);

/* A consumer that was ready has come back, and found its place gone. */
void departure_note_return(const consumer *reader, const Ncs__Attach *attach);
/* A new group takes over what an earlier one of its name had not told its workers. */
void departure_pass_to_group(consumer *successor);

#endif
