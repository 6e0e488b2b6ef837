/* A consumer inside the library. Its public calls are in ../consume.c and ../subscribe.c.
 *
 * An event goes into the inbox, comes out through dispatch, and is given to the program by the
 * runner, as a held event or in a bundle. Each part is changed only through its own header, and
 * uses only the parts listed before it. Everything here needs the client's lock. */
#ifndef CLIENT_CONSUMER_H
#define CLIENT_CONSUMER_H

#include "base/name.h"
#include "clients/c/consumer/bundle.h"
#include "clients/c/consumer/runner.h"

struct ncs_consumer {
    attachment base;
    ncs_consumer_options options; /* but for `name`, which is in `base` */
    char
        place_name[NAME_MAX_WORD + 1]; /* what `durable` or `group` points to; it has at most one */

    inbox inbox;
    selection selection;
    losses losses;
    roster roster;
    timing timing;
    acks acks;
    dispatch dispatch;
    bundle_lender bundles;
    runner runner;

    /* It is set whenever there is an event to be taken or one that is not yet acknowledged. */
    timer tick;
    bool has_unfinished; /* ncs_consumer_abandon was called */
    bool holds_unbegun;  /* ncs_consumer_mark_unbegun was */
    bool left;           /* its close needs the client no more */
    bool has_no_place;   /* so a new session is no gap, although it is ready */
};

static inline ncs_consumer *consumer_of(const attachment *base) {
    return OWNER_OF(base, ncs_consumer, base);
}

/* Takes options that have been checked. It waits until the consumer is attached. */
ncs_status consumer_open(ncs_client *client, const char *channel,
                         const ncs_consumer_options *options, ncs_consumer **opened);

/* The two halves of that, for a struct of the caller's that begins with a zeroed consumer. If the
 * second fails, the struct is freed. */
void consumer_prepare(ncs_consumer *self, ncs_client *client, const ncs_consumer_options *options);
ncs_status consumer_attach(ncs_consumer *self, const char *channel,
                           const ncs_consumer_options *options, ncs_consumer **opened);

/* The steps of closing before and after it leaves its channel. The first stops it and waits for its
 * handlers. Both release the lock. */
ncs_status consumer_finish(ncs_consumer *self, const call_deadline *deadline);
void consumer_clear(ncs_consumer *self);

/* The public calls ncs_consumer_drain, ncs_consumer_abandon and ncs_consumer_mark_unbegun. */
ncs_status consumer_drain(ncs_consumer *self, const call_deadline *deadline);
void consumer_abandon(ncs_consumer *self);
void consumer_mark_unbegun(ncs_consumer *self);

#endif
