/* What a consumer subscribes to, with its filters. subscribe.h builds this from a client's request.
 */
#ifndef ENGINE_SUBSCRIPTIONS_H
#define ENGINE_SUBSCRIPTIONS_H

#include "ncservice/engine/channel/member.h"
#include "ncservice/filter/filter.h"

/* One filter with its failures. It lives on when the subscriptions change and still have it. */
typedef struct subscription_filter {
    size_t references;
    filter *compiled;
    uint64_t errors;
    char *last_error;
    bool warned; /* its consumer has been told of a failure */
    char text[];
} subscription_filter;

typedef struct subscription {
    char *domain, *type;           /* patterns */
    ncs_type *expected;            /* the handler's schema, or NULL */
    subscription_filter **filters; /* an event passes if any matches, or if there are none */
    size_t filter_count;
} subscription;

/* Zeroed, it is empty. */
typedef struct subscriptions {
    subscription *items;
    size_t count;
    uint64_t weight; /* for member_weigh */
} subscriptions;

void subscriptions_free(subscriptions *self);

/* The one subscription that gets events of this domain and type, or NULL. */
const subscription *subscriptions_find(const subscriptions *self, const char *domain,
                                       const char *type);
/* Whether `self` wants all that `other` does, as far as their texts show. Without `filtered`, only
 * domains and types count. */
bool subscriptions_cover(const subscriptions *self, const subscriptions *other, bool filtered);

/* Tells a consumer or a watcher that one of its filters has failed. */
void subscription_filter_warn(subscription_filter *failed, const member *reader, const char *cause);

#endif
