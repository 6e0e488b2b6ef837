/* Checking the subscriptions and filters that a client sends, and compiling them. */
#ifndef ENGINE_SUBSCRIBE_H
#define ENGINE_SUBSCRIBE_H

#include "ncservice/engine/channel/subscriptions.h"

/* Builds them, or fails leaving nothing to free. Filters that `earlier` has are shared with it, so
 * their counts of failures go on. */
ncs_status subscribe_read(const member *from, const Ncs__Interest *sent,
                          const subscriptions *earlier, subscriptions *out);

/* The same for the one subscription of a request that no member made. Its schema is ignored. */
ncs_status subscribe_read_one(const Ncs__Subscription *sent, subscriptions *out);

/* The request as bytes, to store or compare. NULL when out of memory. */
blob *subscribe_pack(const Ncs__Interest *sent);

#endif
