/* ncs top in a terminal. */
#ifndef CLI_TOP_SCREEN_H
#define CLI_TOP_SCREEN_H

#include "clients/monitor/monitor.h"

/* How often to look for a new snapshot. */
#define TOP_TICK (50 * MILLISECOND)

/* Shows the site, or first `channel` unless that is NULL, until the user quits or a stop is
 * requested. Then it leaves the terminal as it found it. */
ncs_status screen_run(monitor *source, const char *channel);

#endif
