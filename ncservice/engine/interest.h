/* What a consumer subscribes to. */
#ifndef ENGINE_INTEREST_H
#define ENGINE_INTEREST_H

#include "ncservice/engine/member.h"
#include "schemas/type.h"

enum { MAX_SUBSCRIPTIONS = 4096 };

typedef struct subscription {
    char *domain, *type; /* patterns */
    ncs_type *expected;  /* the handler's schema, or NULL */
} subscription;

typedef struct interest {
    subscription *subscriptions;
    size_t count;
} interest;

/* Checks what a consumer sent, and builds it or fails leaving nothing to free. */
ncs_status interest_read(const member *from, const Ncs__Interest *sent, interest *out);
void interest_free(interest *self);

/* The one subscription that gets events of this domain and type, or NULL. */
const subscription *interest_route(const interest *self, const char *domain, const char *type);

#endif
