/* Telling the consumers when the store has gone back in time: it was restored from an older copy,
 * or has lost the end of its log. The host may know that from its files. Otherwise a client shows
 * it, by returning with a mark that the store has not reached. */
#ifndef ENGINE_GOING_BACK_H
#define ENGINE_GOING_BACK_H

#include "ncservice/engine/channel/channel.h"

/* Logs it, and gives a gap to each consumer and group that came from the store. `evidence` says how
 * it is known. */
void going_back_tell(directory *all, const char *evidence);

/* Does that if the client's mark calls for it, and it has not been done already. */
void going_back_check(channel *home, const connection *client, const Ncs__Attach *attach);

#endif
