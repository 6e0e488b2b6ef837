/* Reloads of settings and rights: rule 16 of history.h. */
#ifndef TESTS_SOAK_RELOADS_H
#define TESTS_SOAK_RELOADS_H

#include "tests/system/site.h"

/* Gives the tuned channels a limit, or takes it away: first in a tree that the services must
 * refuse, and then in a good one. With keys, the first also grants a right and the second revokes
 * it. It works through console.h. */
void reloads_act(site *s);

#endif
