/* A persistent channel's records: its own, its types', its sources', its consumers' and its last
 * events. Each is marked when it changes, and written as it stands in the next write. recovery.c
 * reads them back. */
#ifndef ENGINE_RECORDS_H
#define ENGINE_RECORDS_H

#include "ncservice/engine/channel/channel.h"

/* Adds the marked records to a write. A `partial` one has none of the events that await acceptance,
 * so the records must not speak of them. */
void records_collect(channel *home, buffer *changes, bool partial);
/* That write has ended. Unless it succeeded and was not partial, everything is written again. */
void records_written(channel *home, bool succeeded, bool partial);
void records_mark_all(channel *home);

#endif
