/* Consumers and workers of the channel "c" whose handlers fail, for the tests of what an operator
 * then sees and does. */
#ifndef TESTS_SYSTEM_FAILING_H
#define TESTS_SYSTEM_FAILING_H

#include "tests/system/harness.h"

/* A reason with markup, quotes, brackets, a line break and a terminal's escape; and as it is shown.
 */
#define HOSTILE_REASON "<img src=x>\"}],\n\x1b[2J%s"
#define HOSTILE_REASON_SHOWN "<img src=x>\"}],\\n\\x1b[2J%s"

/* Handlers that give that reason. The retry is not due before the test is over. */
ncs_handler_fn reject_all, retry_all;

/* A ready consumer of every type. The options need no size. */
ncs_consumer *open_failing(ncs_client *client, ncs_consumer_options options,
                           ncs_handler_fn *handler, void *user);

/* A figure of the consumer or the group of that name, from the channel's info. */
int64_t failing_figure(site *s, const char *name, const char *key);

#endif
