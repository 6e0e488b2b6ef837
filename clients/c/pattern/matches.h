/* Acts on what a service says that the patterns match: each such channel gets a child, which
 * attaches to the place that the service has made for it. After an outage the children wait for
 * the same word, so they ask naming nothing and create no channel. */
#ifndef CLIENT_PATTERN_MATCHES_H
#define CLIENT_PATTERN_MATCHES_H

#include "clients/c/pattern/state.h"

/* After a failure the link must attach again, and is then told all its channels afresh. */
ncs_status matches_take(child *link, const Ncs__Matches *sent);

#endif
