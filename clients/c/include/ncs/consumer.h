/* A consumer handles the events of one channel. It has a thread of its own, on which its handlers
 * and its loss callback run one at a time. */
#ifndef NCS_CONSUMER_H
#define NCS_CONSUMER_H

#include <ncs/client.h>
#include <ncs/event.h>

typedef struct ncs_consumer ncs_consumer;

/* The event counts as handled when this returns. */
typedef void ncs_handler_fn(const ncs_event *event, void *user);

typedef enum ncs_loss_reason {
    NCS_LOSS_GAP = 1,        /* the service lost this consumer's place; the count is unknown */
    NCS_LOSS_UNREADABLE = 2, /* a body did not unpack as the subscribed type */
} ncs_loss_reason;

/* Only the library makes these, and later releases may add members and reasons. */
typedef struct ncs_loss {
    ncs_loss_reason reason;
    uint64_t count; /* 0 when unknown */
    const char *channel;
    const char *message; /* a sentence for people */
} ncs_loss;

/* Tells of events that this consumer was owed and will not get. `loss` is borrowed. */
typedef void ncs_loss_fn(const ncs_loss *loss, void *user);

typedef struct ncs_consumer_options {
    size_t size;
    const char *name; /* what operators see; by default the client's */
    ncs_state_fn *on_state;
    ncs_loss_fn *on_loss; /* without it, each loss is logged as a warning */
    void *user;           /* for both callbacks */
} ncs_consumer_options;

typedef struct ncs_subscribe_options {
    size_t size;
    const char *domain; /* may hold * wildcards; "*" */
    const char *filter; /* only events that it matches leave the service */
    /* For ncs_subscribe_bytes: the schema that the handler expects, checked for conflicts. */
    const ncs_type *type;
    /* Called once with the handler's `user`, on any thread, when the subscription is replaced,
     * removed or closed and its handler has returned for the last time. Not called if subscribing
     * fails. */
    void (*release)(void *user);
} ncs_subscribe_options;

typedef struct ncs_consumer_stats {
    size_t size;            /* set by the caller */
    uint64_t handled;       /* events whose handler has returned */
    uint64_t discarded;     /* the sum of the counts told as losses */
    uint64_t gaps;          /* losses told with no count */
    uint64_t slow_handlers; /* handlers that ran past MaxProcessTime */
} ncs_consumer_stats;

/* Creates the channel if it is new. NCS_LIMIT at MaxConsumers. Nothing is owed to the consumer
 * until ncs_consumer_ready. */
NCS_API ncs_status ncs_consumer_open(ncs_client *client, const char *channel,
                                     const ncs_consumer_options *options, ncs_consumer **consumer);

/* Open, subscribe and ready in one call, for one type and one handler. */
NCS_API ncs_status ncs_listen(ncs_client *client, const char *channel,
                              const ProtobufCMessageDescriptor *descriptor, ncs_handler_fn *handler,
                              void *user, ncs_consumer **consumer);

/* Subscribes to one type, whose bodies are unpacked for the handler. Subscribing to the same type
 * and domain again replaces the handler and the filters. A call that fails changes nothing, and no
 * call waits for a handler. NCS_CONFLICT names the field in which the schema clashes.
 *
 * Each event goes to one handler: that of the most specific subscription to its type, and among
 * those the most specific to its domain. */
NCS_API ncs_status ncs_subscribe(ncs_consumer *consumer,
                                 const ProtobufCMessageDescriptor *descriptor,
                                 ncs_handler_fn *handler, void *user,
                                 const ncs_subscribe_options *options);

/* The same by name, with bodies left as bytes. `type` may hold * wildcards. */
NCS_API ncs_status ncs_subscribe_bytes(ncs_consumer *consumer, const char *type,
                                       ncs_handler_fn *handler, void *user,
                                       const ncs_subscribe_options *options);

/* The catch-all handler, for the types that have no other: a subscription to "*". */
NCS_API ncs_status ncs_subscribe_all(ncs_consumer *consumer, ncs_handler_fn *handler, void *user,
                                     const ncs_subscribe_options *options);

/* Removes the subscription made with that type (descriptor->name, or the pattern) and domain (NULL
 * for "*"). It works during an outage too. A call of the handler that is under way may still be
 * running when this returns; see `release`. */
NCS_API ncs_status ncs_unsubscribe(ncs_consumer *consumer, const char *type, const char *domain);

/* Once this returns, every matching event that the channel accepts is owed to the consumer. */
NCS_API ncs_status ncs_consumer_ready(ncs_consumer *consumer);

/* Stops calling handlers, after the one under way. Events stay owed, and wait for the resume. Both
 * calls work during an outage too. */
NCS_API ncs_status ncs_consumer_suspend(ncs_consumer *consumer);
NCS_API ncs_status ncs_consumer_resume(ncs_consumer *consumer);

/* Waits until all that was owed at the call has been handled or told as lost. NCS_INVALID from the
 * consumer's own handler, which it would wait for. */
NCS_API ncs_status ncs_consumer_drain(ncs_consumer *consumer, int timeout_ms);

NCS_API ncs_status ncs_consumer_get_stats(ncs_consumer *consumer, ncs_consumer_stats *stats);

/* Leaves the channel, giving up what is still owed, and sets *consumer to NULL, which it may
 * already be. No further handler starts. Unless called from it, this waits for the handler under
 * way, and gives NCS_TIMEOUT if that outlasts the client's timeout; it is closed all the same. */
NCS_API ncs_status ncs_consumer_close(ncs_consumer **consumer);

#endif
