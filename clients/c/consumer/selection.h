/* What a consumer asks the service for: its subscriptions and filters, and whether it is ready or
 * suspended. This file keeps the service's copy of that up to date.
 *
 * The service is always sent the whole selection, so a lost or repeated request does no harm.
 * Subscribing and becoming ready take effect only when the service has agreed. The rest cannot be
 * refused, so it takes effect at once, and the service learns of it as soon as it can. */
#ifndef CLIENT_SELECTION_H
#define CLIENT_SELECTION_H

#include "clients/c/consumer/subscriptions.h"
#include "clients/c/core/attachment.h"

typedef struct selection {
    /* Set by the consumer when it opens. */
    attachment *base;
    const ncs_consumer_options *options;
    void (*changed)(attachment *base); /* called under the lock, when a change takes effect */

    /* Only a consumer of several channels has this, in place of a service of its own. It passes the
     * selection on to each channel, and waits for their answers. It fails only with `ready`, which
     * it then leaves as it was. */
    ncs_status (*spread)(struct selection *self, bool ready);
    bool switched;                 /* its program has suspended or resumed it since then */
    const struct selection *whole; /* of such a consumer, if this is one channel's; or NULL */
    int64_t ready_since;           /* clock_since_boot when it became ready, or 0 */

    subscription_table *subscriptions;
    uint64_t last_filter; /* id */
    bool ready, suspended;
    uint64_t last_order; /* by which an operator suspended or resumed it */

    bool changing; /* a call is waiting for the service's answer; others wait for that call */
    bool unsynced; /* the service's copy may differ */
} selection;

/* The public calls. They take the lock themselves, and may wait. */

/* One of the descriptor and the type is NULL, and so is at least one of the handlers. */
ncs_status selection_subscribe(selection *self, const ProtobufCMessageDescriptor *descriptor,
                               const char *type, ncs_handler_fn *handler,
                               ncs_batch_fn *batch_handler, void *user,
                               const ncs_subscribe_options *given);
ncs_status selection_unsubscribe(selection *self, const char *type, const char *domain);
ncs_status selection_add_filter(selection *self, const char *type, const char *domain,
                                const char *expression, uint64_t *id);
ncs_status selection_remove_filter(selection *self, uint64_t id);
ncs_status selection_set_ready(selection *self);
ncs_status selection_set_suspended(selection *self, bool suspended);

/* The rest needs the lock. */

/* An operator has suspended or resumed the consumer. */
void selection_take_order(selection *self, const Ncs__Suspension *order);

/* The whole selection, for a request that is about to be sent. Free it with free(). NULL when out
 * of memory. */
Ncs__Interest *selection_for_attach(selection *self);

/* Sends the selection without waiting, if the service's copy may differ. */
void selection_sync(selection *self);

/* Drops the subscriptions, releasing the lock for their `release` callbacks. */
void selection_clear(selection *self);

#endif
