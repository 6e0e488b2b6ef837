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
    char *domain, *type;                          /* patterns */
    const ProtobufCMessageDescriptor *descriptor; /* if bodies are unpacked */
    ncs_type *expected;
    bool may_nest_too_deep;
    ncs_handler_fn *handler; /* or else */
    ncs_batch_fn *batch_handler;
    size_t max_batch;
    void *user;
    void (*release)(void *user);
} handling;

/* One filter of a subscription. */
typedef struct clause {
    atomic_uint references;
    uint64_t id;
    const handling *owner;
    char text[];
} clause;

/* NULL is the empty table. */
typedef struct handlers {
    atomic_uint references;
    size_t clause_count;
    clause **clauses;
    size_t count;
    handling *items[];
} handlers;

/* `type` is NULL with a descriptor. Its `release` is left for the caller to set. */
ncs_status handling_new(const ProtobufCMessageDescriptor *descriptor, const char *type,
                        const ncs_subscribe_options *options, handling **made);
void handling_retain(const handling *self);
void handling_release(handling *self);

/* Checks the filter. Its `id` is left for the caller to set. */
ncs_status clause_new(const char *text, const handling *owner, clause **made);
void clause_release(clause *self);

/* The subscription made with this type and domain (NULL for "*"), or NCS_NOT_FOUND. */
ncs_status handlers_find(const handlers *self, const char *type, const char *domain,
                         const handling **found);

/* Any of these together. A subscription goes with its filters. */
typedef struct handlers_change {
    handling *added; /* in place of one to the same type and domain */
    const handling *removed;
    clause *added_clause;
    uint64_t removed_clause; /* an id, which must be there; or 0 */
} handlers_change;

/* NCS_LIMIT if the service would not take the result. */
ncs_status handlers_edit(const handlers *self, const handlers_change *change, handlers **edited);

handlers *handlers_retain(handlers *self);
void handlers_release(handlers *self);

/* The one that gets events of this domain and type, or NULL. */
const handling *handlers_route(const handlers *self, const char *domain, const char *type);

/* One allocation that borrows from the table, to be freed with free(); NULL when out of memory. */
Ncs__Interest *handlers_to_wire(const handlers *self);

#endif
