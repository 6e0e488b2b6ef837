/* The soak's history queries, whose answers go to the checker. */
#ifndef TESTS_SOAK_RETAINED_H
#define TESTS_SOAK_RETAINED_H

#include "tests/soak/history.h"

/* For a channel that retains events, while its suppliers are flushed and idle. It asks for all
 * since the last call, and then for a window between two of those events, which `pick` chooses. */
void retained_audit(ncs_client *client, channel_history *channel, uint32_t (*pick)(size_t limit));

/* The number in an event's body, or UINT32_MAX. */
uint32_t retained_number(const ncs_event *event);

#endif
