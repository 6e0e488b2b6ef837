/* Back-pressure: whether a channel takes more events now, and if not, why. */
#ifndef ENGINE_BACK_PRESSURE_H
#define ENGINE_BACK_PRESSURE_H

#include "ncservice/engine/channel/channel.h"

/* Whether memory, and on a persistent channel the disk, have room for a batch that has credit. */
bool back_pressure_lets_in(const channel *home);
/* If the channel is out of space, discards what waits for consumers that may only read. */
void back_pressure_shed_readers(channel *home);
/* Sets the last error to why the channel takes no more, naming the consumer that is behind. */
void back_pressure_explain(const channel *home);

#endif
