/* A consumer handles the events of one channel. Its handlers and its loss callback run one at a
 * time on a thread of its own, unless it is in a pool or polled. */
#ifndef NCS_CONSUMER_H
#define NCS_CONSUMER_H

#include <ncs/client.h>
#include <ncs/event.h>
#include <ncs/pool.h>

typedef struct ncs_consumer ncs_consumer;

/* The event counts as handled when this returns, unless it has called ncs_event_retry or
 * ncs_event_reject, or the consumer has `explicit_ack`. */
typedef void ncs_handler_fn(const ncs_event *event, void *user);

/* The same for consecutive events of one subscription: at least one, and at most `max_batch`. It
 * gets those that have arrived, and waits for more only with `max_wait_ms`. */
typedef void ncs_batch_fn(const ncs_event *const *events, size_t count, void *user);

/* Which pending events go first when a limit is passed. Ties go to the oldest. */
typedef enum ncs_discard {
    NCS_DISCARD_OLDEST = 1,
    NCS_DISCARD_NEWEST = 2,
    NCS_DISCARD_LOWEST_PRIORITY = 3,
    NCS_DISCARD_SOONEST_DEADLINE = 4,
} ncs_discard;

typedef enum ncs_loss_reason {
    NCS_LOSS_GAP = 1, /* the count is unknown, as when the service lost this consumer's place */
    NCS_LOSS_UNREADABLE = 2, /* a body did not unpack as the subscribed type, or would be misread */
    NCS_LOSS_LIMIT = 3,      /* MaxEventsPerConsumer, MaxQueueLength or the consumer's own limit */
    NCS_LOSS_EXPIRED = 4,    /* a Timeout or a StopTime passed first */
    NCS_LOSS_PURGED = 5,     /* an operator purged the channel */
    NCS_LOSS_DAMAGED = 6,    /* the service could not read them back from its disk */
    NCS_LOSS_LAPSED = 7,     /* a group's jobs had no worker for the grace period */
    NCS_LOSS_FAILED = 8,     /* a consumer that keeps no dead letters could not handle them */
} ncs_loss_reason;

/* In one lower-case word, such as "expired". */
NCS_API const char *ncs_loss_reason_name(ncs_loss_reason reason);

/* Only the library makes these, and later releases may add members and reasons. */
typedef struct ncs_loss {
    ncs_loss_reason reason;
    uint64_t count; /* 0 when unknown */
    const char *channel;
    const char *message; /* a sentence for people */
} ncs_loss;

/* Tells of events that this consumer was owed and will not get. `loss` is borrowed. */
typedef void ncs_loss_fn(const ncs_loss *loss, void *user);

/* What a consumer is owed when it first becomes ready, before the events accepted from then on. */
typedef enum ncs_from {
    NCS_FROM_NOW = 0,
    NCS_FROM_START = 1, /* all that the channel's Retention still holds */
    NCS_FROM_TIME = 2,  /* those of them accepted at `from_time` or later */
    NCS_FROM_LAST = 3,  /* with KeepLast, the newest event of each domain, type and event name */
} ncs_from;

typedef enum ncs_run {
    NCS_RUN_START = 1,
    NCS_RUN_STOP = 2,      /* every event before it has been handled, by this worker or another */
    NCS_RUN_TERMINATE = 3, /* likewise, and the worker is expected to close */
} ncs_run;

/* Tells a worker of run control, in order with its events and on the thread that handles them. */
typedef void ncs_run_fn(ncs_run run, const char *channel, void *user);

typedef enum ncs_supplier_change {
    NCS_SUPPLIER_PRESENT = 1, /* it was there when the consumer became ready */
    NCS_SUPPLIER_JOINED = 2,  /* before its first event */
    NCS_SUPPLIER_CLOSED = 3,  /* in good order, after its last event; this ends its silences */
    NCS_SUPPLIER_LOST = 4,    /* without closing, after its last event; it may yet join again */
    NCS_SUPPLIER_SILENT = 5,  /* it missed an ExpectedInterval, or no supplier is left to keep it */
    NCS_SUPPLIER_RESUMED = 6, /* the silence with the same `id` and `type` is over */
} ncs_supplier_change;

/* In one lower-case word, such as "joined". */
NCS_API const char *ncs_supplier_change_name(ncs_supplier_change kind);

/* Only the library makes these, and later releases may add members and kinds. */
typedef struct ncs_supplier_notice {
    ncs_supplier_change kind;
    uint32_t pid;
    const char *channel;
    /* These three are NULL, and `pid` is 0, if the notice is about no supplier: none is present, or
     * none is left to keep an interval. `id` is 32 hex digits that tell namesakes apart. It stays
     * the same for the supplier's whole life. */
    const char *supplier, *host, *id;
    const char *type; /* of a silence; otherwise NULL, as for a silence of the whole channel */
    int64_t time;     /* nanoseconds since 1970 UTC: of the change, or when a silence began */
    uint64_t present; /* how many suppliers are present, counting all that are listed as such */
    /* How many suppliers and silences came and went untold since the last notice, because the
     * consumer was more than 1,000 notices behind. */
    uint64_t missed;
    const char *message; /* a sentence for people */
} ncs_supplier_notice;

/* Tells a consumer of its channel's suppliers, in order with their events and on the thread that
 * handles those. The first calls list who is present: one for each supplier, or one that names
 * none. `notice` is borrowed. */
typedef void ncs_supplier_notice_fn(const ncs_supplier_notice *notice, void *user);

typedef struct ncs_consumer_options {
    size_t size;
    const char *name; /* what operators see; by default the client's */
    /* A limit of its own on pending events. The channel's holds too, if that is lower. */
    uint64_t max_events;
    ncs_discard discard; /* at that limit; by default the channel's DiscardPolicy */
    /* The most events sent ahead of the handler, and never more than half a limit. By default 16
     * under PriorityOrder or DeadlineOrder, or up to 256 for a handler that gets through as many in
     * a millisecond; and otherwise about 2 MiB of them. */
    uint32_t prefetch;
    /* The name under which it keeps its place while no program has it open, on a channel with
     * ConnectionReliability: Persistent; up to 255 of A-Z a-z 0-9 _ . - It is also the default
     * `name`. Its last subscriptions hold until the next program to open it is ready.
     *
     * If the name is in use, its holder has a second to answer. If it does, opening gives
     * NCS_CONFLICT; if not, it is closed for good. ncs_admin_kick removes a durable consumer. */
    const char *durable;
    /* NCS_UNSUPPORTED unless the channel keeps such events. A durable consumer that already has a
     * place goes on from there instead. */
    ncs_from from;
    int64_t from_time; /* nanoseconds since 1970 UTC */
    /* Runs its handlers on the pool's threads, at most `pool_cap` at once. The default, 1, keeps
     * their order. Above that events start in order but overlap, and a batch handler gets one at a
     * time. */
    ncs_pool *pool;
    uint32_t pool_cap;
    /* It has no thread: the program gets its events through <ncs/poller.h>. A subscription's
     * handler may then be NULL, if its events are taken with ncs_receive. */
    bool polled;
    /* Makes it a watcher, which is owed nothing and so costs the channel nothing: it holds no
     * backlog, does not count against MaxConsumers and never creates the channel (NCS_NOT_FOUND).
     * It gets every matching event while they are few and it keeps up, and otherwise a sample; see
     * `skipped` in its stats. It cannot be durable, be in a group or start `from` earlier. */
    bool watch;
    /* Makes it a worker of this load-balanced group, named as `durable` is: each event goes to one
     * of the group's workers, at least once. `prefetch` is then how many it holds, 1 by default.
     * The group is owed what any of its workers subscribes to, and each gets only what it does. */
    const char *group;
    ncs_state_fn *on_state;
    /* Without it, each loss is logged as a warning; failed events share a line every 10 s. */
    ncs_loss_fn *on_loss;
    ncs_run_fn *on_run;
    void *user; /* for all callbacks */

    /* Starts just after the event at this position (see ncs_event_position), in place of `from` and
     * of a durable consumer's own place; 0 for neither. A program that stores the position in the
     * same transaction as its data so handles each event exactly once, if it settles them in order.
     *
     * Opening gives NCS_UNSUPPORTED unless the channel is persistent and delivers in
     * order of acceptance, and NCS_NOT_FOUND for a position from before a destroy or a restore. If
     * later events are no longer pending or retained, the consumer is told of a gap. */
    uint64_t after;

    /* The most tries of one event. By default there is no limit for a durable consumer, and 1 for
     * any other. A worker takes none, as its group's MaxDeliveries holds. */
    uint64_t max_deliveries;

    /* The program holds each event that a handler is given, until it calls ncs_event_release:
     * later, from any thread and in any order. What it still holds when the consumer closes stays
     * owed. */
    bool explicit_ack;

    /* ncs_consumer_ready gives NCS_CONFLICT if a durable consumer's subscriptions drop a type or a
     * domain that its name has had so far, unless this is set. The pending events that then
     * have no handler become dead letters. */
    bool resubscribe;

    /* Makes it a responder, which gets requests and no other events; see
     * <ncs/request.h>. `prefetch` is then how many it holds, by default `pool_cap` or 1. */
    bool respond;

    /* Called from ncs_consumer_ready on, whatever the consumer subscribes to. A worker, a
     * watcher and a responder take none. Opening gives NCS_UNSUPPORTED if the service is too old
     * for it. */
    ncs_supplier_notice_fn *on_supplier;

    /* A pending event is replaced by a newer one of the same domain, type and event
     * name, so a slow program stays current. That is no loss; see `superseded` in the stats.
     * `prefetch` then follows the program's pace by default, and MaxEventsPerConsumer does not
     * apply. It goes with none of `group`, `watch`, `after` and `respond`. A durable name keeps the
     * choice that it first became ready with, and opening it with the other gives NCS_CONFLICT. */
    bool latest;
    /* The most events a second for each of those keys, or 0 for no limit. It implies `latest`. */
    double max_rate;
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
    uint64_t *filter_id; /* if set, receives the id of `filter` */
    /* The most events in one call of a batch handler, up to 65,536. A channel's MaximumBatchSize
     * is both the default and the limit. On a channel with none, the default is 1024. */
    size_t max_batch;
    /* A batch handler is called when its batch is full, or when the first event of that has waited
     * this long, which may be NCS_FOREVER. By default it does not wait. */
    int64_t max_wait_ms;
} ncs_subscribe_options;

typedef struct ncs_consumer_stats {
    size_t size;            /* set by the caller */
    uint64_t handled;       /* events that the program has finished with */
    uint64_t discarded;     /* the sum of the counts told as losses */
    uint64_t gaps;          /* losses told with no count */
    uint64_t slow_handlers; /* handlers that ran past MaxProcessTime */
    bool suspended;         /* by ncs_consumer_suspend, or by an operator */
    /* Events that a watcher wanted and was not sent. Those that its filters leave out do not count,
     * unless they came too fast to be filtered: beyond 50,000 events or 100 MB a second. */
    uint64_t skipped;
    uint64_t failed; /* tries that ended in a retry or a reject */
    /* Events that newer ones replaced, under `latest`. It may be a second behind, except after
     * ncs_consumer_drain. */
    uint64_t superseded;
} ncs_consumer_stats;

/* Creates the channel if it is new. NCS_LIMIT at MaxConsumers. Nothing is owed to the consumer
 * until ncs_consumer_ready.
 *
 * `channel` may also be a pattern with * wildcards, or a list of names and patterns with commas
 * between them. The consumer then takes every such channel that its key may read, on any service,
 * including those that are created later. Events, losses and changes of state name their own
 * channel. A channel that refuses it is told as NCS_STATE_CLOSED, and the others go on. Such a
 * consumer takes none of `after`, `group`, `watch` and `respond`.
 * See docs/reference/patterns.md. */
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

/* Both with a batch handler. */
NCS_API ncs_status ncs_subscribe_batch(ncs_consumer *consumer,
                                       const ProtobufCMessageDescriptor *descriptor,
                                       ncs_batch_fn *handler, void *user,
                                       const ncs_subscribe_options *options);
NCS_API ncs_status ncs_subscribe_bytes_batch(ncs_consumer *consumer, const char *type,
                                             ncs_batch_fn *handler, void *user,
                                             const ncs_subscribe_options *options);

/* The catch-all handler, for the types that have no other: a subscription to "*". */
NCS_API ncs_status ncs_subscribe_all(ncs_consumer *consumer, ncs_handler_fn *handler, void *user,
                                     const ncs_subscribe_options *options);

/* Removes the subscription made with that type (descriptor->name, or the pattern) and domain (NULL
 * for "*"). It works during an outage too. A call of the handler that is under way may still be
 * running when this returns, and a batch that waits for `max_wait_ms` still gets its call; see
 * `release`. */
NCS_API ncs_status ncs_unsubscribe(ncs_consumer *consumer, const char *type, const char *domain);

/* Adds a filter to a subscription, named as for ncs_unsubscribe. An event passes a subscription
 * that has no filter, or any filter that matches it. NCS_INVALID names the column of a mistake.
 * `id` may be NULL.
 *
 * Filters apply to the events accepted after the call, and in an outage from the reconnection. One
 * that fails on an event, as a misspelt field does, is logged once as a warning. */
NCS_API ncs_status ncs_filter_add(ncs_consumer *consumer, const char *type, const char *domain,
                                  const char *expression, uint64_t *id);
NCS_API ncs_status ncs_filter_remove(ncs_consumer *consumer, uint64_t id);

/* Checks a filter's syntax, with no client. */
NCS_API ncs_status ncs_filter_check(const char *expression);

/* Once this returns, every matching event that the channel accepts is owed to the consumer. */
NCS_API ncs_status ncs_consumer_ready(ncs_consumer *consumer);

/* Stops calling handlers, after the one under way. Events stay owed, and wait for the resume. Both
 * calls work during an outage too. An operator sets the same switch. */
NCS_API ncs_status ncs_consumer_suspend(ncs_consumer *consumer);
NCS_API ncs_status ncs_consumer_resume(ncs_consumer *consumer);

/* Settles an event that the program holds: one from ncs_receive or ncs_receive_batch, or one that a
 * handler got under `explicit_ack`. It counts as handled, unless ncs_event_retry or
 * ncs_event_reject was called for it. Any thread may call this, also after the consumer is closed.
 * Sets *event to NULL, which it may already be. */
NCS_API void ncs_event_release(const ncs_event **event);

/* The same for each of several events of one consumer, which the service then hears of together. */
NCS_API void ncs_events_release(const ncs_event **events, size_t count);

/* Waits until all that was owed at the call has been handled, told as lost or made a dead letter.
 * NCS_INVALID from the consumer's own handler, which it would wait for. A polled consumer needs
 * another thread to poll it meanwhile. */
NCS_API ncs_status ncs_consumer_drain(ncs_consumer *consumer, int timeout_ms);

NCS_API ncs_status ncs_consumer_get_stats(ncs_consumer *consumer, ncs_consumer_stats *stats);

/* Leaves the channel, giving up what is still owed, and sets *consumer to NULL, which it may
 * already be. No further handler starts. Unless called from it, this waits for the handler under
 * way, and gives NCS_TIMEOUT if that outlasts the client's timeout; it is closed all the same.
 *
 * A durable consumer gives up nothing. Closing it waits until its place is on disk, and fails if it
 * cannot be sure of that; its last events may then come again, marked as redelivered. */
NCS_API ncs_status ncs_consumer_close(ncs_consumer **consumer);

#endif
