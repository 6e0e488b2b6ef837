/* ncs top in a terminal. */
#ifndef CLI_TOP_SCREEN_H
#define CLI_TOP_SCREEN_H

#include "clients/cli/top/feed.h"

/* Shows the site, or first `channel` unless that is NULL, until the user quits or a stop is
 * requested. Then it leaves the terminal as it found it. */
ncs_status screen_run(feed *site, const char *channel);

#endif
