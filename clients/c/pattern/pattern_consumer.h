/* The calls on a consumer of several channels that differ from an ordinary consumer's. state.h
 * tells how it is built. All need the client's lock. */
#ifndef CLIENT_PATTERN_CONSUMER_H
#define CLIENT_PATTERN_CONSUMER_H

#include "clients/c/pattern/state.h"

/* As consumer_open. `stats_of` gives the counts of one ordinary consumer. */
ncs_status pattern_consumer_open(ncs_client *client, const char *channels,
                                 const ncs_consumer_options *options, stats_fn *stats_of,
                                 ncs_consumer **opened);

ncs_status pattern_consumer_drain(ncs_consumer *parent, const call_deadline *deadline);

/* The sums over all its channels, present and past. */
ncs_consumer_stats pattern_consumer_stats(ncs_consumer *parent);

#endif
