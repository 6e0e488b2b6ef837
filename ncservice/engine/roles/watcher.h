/* A watcher: a reader that is owed nothing. It has no queue, so it can hold nothing back. It is
 * sent events at the moment they are accepted, as far as its small share of the service's time and
 * its window allow, and is told how many passed it by. */
#ifndef ENGINE_WATCHER_H
#define ENGINE_WATCHER_H

#include "ncservice/engine/channel/member.h"

enum { MAX_WATCHERS = 64 }; /* of a channel */

extern const role watcher_role;

#endif
