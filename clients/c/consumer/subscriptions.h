/* A table of a consumer's subscriptions, with their handlers and filters.
 *
 * A table never changes: each edit makes a new one, so a thread that holds a reference reads it
 * without the client's lock. Nothing here needs that lock. Whoever may drop the last reference must
 * not hold it, as that calls the program's `release`. */
#ifndef CLIENT_SUBSCRIPTIONS_H
#define CLIENT_SUBSCRIPTIONS_H

#include <ncs/consumer.h>
#include <stdatomic.h>

#include "schemas/frame.h"

typedef struct subscription {
    atomic_uint references;
    char *domain, *type;                          /* patterns */
    const ProtobufCMessageDescriptor *descriptor; /* if bodies are unpacked */
    ncs_type *expected;
    bool may_nest_too_deep;
    ncs_handler_fn *handler; /* at most one of these two is set */
    ncs_batch_fn *batch_handler;
    size_t max_batch;
    int64_t max_wait; /* for a batch to fill */
    void *user;
    void (*release)(void *user);
} subscription;

typedef struct subscription_filter {
    atomic_uint references;
    uint64_t id;
    const subscription *owner;
    char text[];
} subscription_filter;

/* NULL is the empty table. */
typedef struct subscription_table {
    atomic_uint references;
    size_t filter_count;
    subscription_filter **filters;
    size_t count;
    subscription *items[];
} subscription_table;

/* `type` is NULL with a descriptor. Its `release` is left for the caller to set. */
ncs_status subscription_new(const ProtobufCMessageDescriptor *descriptor, const char *type,
                            const ncs_subscribe_options *options, subscription **made);
void subscription_retain(const subscription *self);
void subscription_release(subscription *self);

/* Checks the filter. Its `id` is left for the caller to set. */
ncs_status subscription_filter_new(const char *text, const subscription *owner,
                                   subscription_filter **made);
void subscription_filter_release(subscription_filter *self);

/* The subscription made with this type and domain (NULL for "*"), or NCS_NOT_FOUND. */
ncs_status subscription_table_find(const subscription_table *self, const char *type,
                                   const char *domain, const subscription **found);

/* Any of these together. A subscription goes with its filters. */
typedef struct subscription_change {
    subscription *added; /* in place of one to the same type and domain */
    const subscription *removed;
    subscription_filter *added_filter;
    uint64_t removed_filter; /* an id, which must be there; or 0 */
} subscription_change;

/* NCS_LIMIT if the service would not take the result. */
ncs_status subscription_table_edit(const subscription_table *self,
                                   const subscription_change *change, subscription_table **edited);

subscription_table *subscription_table_retain(subscription_table *self);
void subscription_table_release(subscription_table *self);

/* The one that gets events of this domain and type, or NULL. */
const subscription *subscription_table_match(const subscription_table *self, const char *domain,
                                             const char *type);

/* One allocation that borrows from the table, to be freed with free(); NULL when out of memory. */
Ncs__Interest *subscription_table_to_wire(const subscription_table *self);

#endif
