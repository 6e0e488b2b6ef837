/* What a consumer subscribes to, with its filters. */
#ifndef ENGINE_INTEREST_H
#define ENGINE_INTEREST_H

#include "ncservice/engine/channel/member.h"
#include "ncservice/filter/filter.h"
#include "schemas/type.h"

/* One filter with its record. It lives on from one interest to the next that has it. */
typedef struct condition {
    size_t references;
    filter *compiled;
    uint64_t errors;
    char *last_error;
    bool warned; /* its consumer has been told of a failure */
    char text[];
} condition;

typedef struct subscription {
    char *domain, *type;    /* patterns */
    ncs_type *expected;     /* the handler's schema, or NULL */
    condition **conditions; /* an event passes if any matches, or if there are none */
    size_t condition_count;
} subscription;

typedef struct interest {
    subscription *subscriptions;
    size_t count;
    uint64_t weight; /* for member_weigh */
} interest;

/* Checks what a consumer sent, and builds it or fails leaving nothing to free. Filters that
 * `earlier` has are not compiled again. */
ncs_status interest_read(const member *from, const Ncs__Interest *sent, const interest *earlier,
                         interest *out);
void interest_free(interest *self);

/* Whether `self` wants all that `other` does, as far as their texts show. Without `filtered`, only
 * domains and types count. */
bool interest_covers(const interest *self, const interest *other, bool filtered);

/* The one subscription that gets events of this domain and type, or NULL. */
const subscription *interest_route(const interest *self, const char *domain, const char *type);

#endif
