/* A consumer's subscriptions with their handlers. A table never changes: each edit makes a new one,
 * so the consumer's thread reads its own without the lock. Nothing here needs the lock, and the
 * releases must not hold it, as they may call the user's `release`. */
#ifndef CLIENT_HANDLERS_H
#define CLIENT_HANDLERS_H

#include <ncs/consumer.h>
#include <stdatomic.h>

#include "schemas/frame.h"

/* One subscription. */
typedef struct handling {
    atomic_uint references;
    char *domain, *type; /* patterns */
    char *filter;
    const ProtobufCMessageDescriptor *descriptor; /* if bodies are unpacked */
    ncs_type *expected;
    bool may_nest_too_deep;
    ncs_handler_fn *handler;
    void *user;
    void (*release)(void *user);
} handling;

/* NULL is the empty table. */
typedef struct handlers {
    atomic_uint references;
    size_t count;
    handling *items[];
} handlers;

/* `type` is NULL with a descriptor. Its `release` is left for the caller to set. */
ncs_status handling_new(const ProtobufCMessageDescriptor *descriptor, const char *type,
                        const ncs_subscribe_options *options, handling **made);
void handling_release(handling *self);

/* A table with `added` in place of the subscription to that domain and type, or if `added` is NULL
 * without that subscription, which must then be there. */
ncs_status handlers_edit(const handlers *self, const char *domain, const char *type,
                         handling *added, handlers **edited);

handlers *handlers_retain(handlers *self);
void handlers_release(handlers *self);

/* The one that gets events of this domain and type, or NULL. */
const handling *handlers_route(const handlers *self, const char *domain, const char *type);

/* One allocation that borrows from the table, to be freed with free(); NULL when out of memory. */
Ncs__Interest *handlers_to_wire(const handlers *self);

#endif
