/* For clients in other languages. Crossing into such a language is dear, so its events come in
 * bundles that it reads as plain memory; and its objects are freed whenever its collector pleases.
 * Programs in C need none of this, and <ncs.h> leaves it out. */
#ifndef NCS_BINDING_H
#define NCS_BINDING_H

#include <ncs/buffer.h>
#include <ncs/history.h>
#include <ncs/realtime.h>

/* One event of a bundle. The offsets are into the bundle's bytes: the envelope ends where the body
 * begins, and is empty unless the event has a name, a header or filterable data. */
typedef struct ncs_bundle_item {
    uint64_t kind; /* stands for one ncs_bundle_kind, for the consumer's whole life */
    int64_t time;
    uint64_t count;
    uint32_t envelope, body, end;
    uint32_t redelivered;
} ncs_bundle_item;

/* Consecutive events of a consumer, at least one. Only the library makes these.
 *
 * Handle item `done`, then add 1 to `done`, and go on while it is below `count` and `stop` is 0.
 * The library reads and writes those two from another thread. So suspending, purging, closing,
 * acknowledging and MaxProcessTime work between any two events, with no call. */
typedef struct ncs_bundle {
    uint32_t done, stop;
    uint32_t count;
    uint32_t size; /* of `bytes` */
    const ncs_bundle_item *items;
    const uint8_t *bytes;
    const uint64_t *positions; /* of the items */
    uint64_t deliveries;       /* as ncs_event_deliveries, the same for all of them */
    int64_t accepted;          /* as ncs_event_accepted, likewise */
    const char *supplier_id;   /* as ncs_event_supplier_id; borrowed as a kind's `supplier` is */
} ncs_bundle;

/* What the events of one kind share. It is borrowed from the bundle. */
typedef struct ncs_bundle_kind {
    void *user;           /* as given to the subscription that takes them */
    const ncs_type *type; /* with the schema that the supplier offered */
    const char *domain, *supplier;
} ncs_bundle_kind;

/* Takes a polled consumer's next events; subscribe with ncs_subscribe_bytes and a NULL handler. It
 * waits and fails as ncs_receive does, and the loss, run and supplier callbacks run inside it.
 *
 * Until the bundle is finished the calling thread counts as running the consumer's handler, and no
 * other gets events. If it closes the consumer meanwhile, item `done` counts as handled. */
NCS_API ncs_status ncs_bundle_take(ncs_consumer *consumer, int timeout_ms, ncs_bundle **lent);

/* The same with at most `most` events. Use it when only that many will be held: a held bundle keeps
 * the memory for all the items that it was taken with. */
NCS_API ncs_status ncs_bundle_take_up_to(ncs_consumer *consumer, uint32_t most, int timeout_ms,
                                         ncs_bundle **lent);

/* `index` is below the bundle's count. */
NCS_API void ncs_bundle_describe(const ncs_bundle *lent, uint32_t index, ncs_bundle_kind *kind);

/* The most events that a batch handler may get of that item's subscription: its `max_batch`, with
 * the default and the limit that the channel gives. */
NCS_API uint32_t ncs_bundle_max_batch(const ncs_bundle *lent, uint32_t index);

/* The channel of all its events, also of a bundle that is held. It is borrowed from the bundle, and
 * is the same for all items of one `kind`. */
NCS_API const char *ncs_bundle_channel(const ncs_bundle *lent);

/* ncs_event_keep_bytes for the body of an item, also of a bundle that is held. */
NCS_API ncs_status ncs_bundle_keep_body(const ncs_bundle *lent, uint32_t index, ncs_buffer **kept);

/* The items before `done` are handled, and the rest come again. With `unreadable`, which says why,
 * item `done` is told as a loss instead. Any thread may call it, also after the consumer is closed.
 * Sets *lent to NULL, which it may already be. */
NCS_API void ncs_bundle_finish(ncs_bundle **lent, const char *unreadable);

typedef enum ncs_outcome {
    NCS_OUTCOME_HANDLED = 0,
    NCS_OUTCOME_RETRY = 1,  /* as ncs_event_retry */
    NCS_OUTCOME_REJECT = 2, /* as ncs_event_reject */
    /* The body cannot be parsed. That is told as a loss, and is a reject for a durable consumer or
     * a worker. */
    NCS_OUTCOME_UNREADABLE = 3,
    /* A retry even for a consumer that is not durable and has no `max_deliveries`. */
    NCS_OUTCOME_PUT_BACK = 4,
} ncs_outcome;

/* As ncs_bundle_finish, with this outcome for item `done`. `reason` may be NULL if it is handled.
 */
NCS_API void ncs_bundle_finish_with(ncs_bundle **lent, ncs_outcome outcome, const char *reason,
                                    int delay_ms);

/* For batches and explicit acknowledgement. The items before `done` are handled, the next `count`
 * are held, and the rest come again; the bundle's `count` then ends with the held ones. The thread
 * no longer counts as running a handler, so more bundles can be taken. If this fails, nothing has
 * changed.
 *
 * A held bundle stays valid until it is finished, also after the consumer is closed, but its items
 * can no longer be described, and `done` and `stop` mean nothing. The items that are unsettled when
 * it is finished are put back, or stay owed if the consumer is closed. */
NCS_API ncs_status ncs_bundle_hold(ncs_bundle *lent, uint32_t count);

/* Settles `count` items of a held bundle, from the index `first`, on any thread and in any order.
 * It leaves alone those that are settled already, and runs none of the program's code. */
NCS_API void ncs_bundle_settle(ncs_bundle *held, uint32_t first, uint32_t count,
                               ncs_outcome outcome, const char *reason, int delay_ms);

/* A responder's bundle has one request, which never comes again, and its `stop` stays 0. Call this
 * just before the handler, also if the bundle is held. If it gives false, the timeout has passed:
 * finish the bundle without calling the handler. It gives true for any other consumer's bundle.
 * A request that is finished with no outcome, or put back, is told as NCS_MAYBE_BEGUN. */
NCS_API bool ncs_bundle_begin(ncs_bundle *lent);

/* ncs_event_reply_bytes for that request. Call it before the item is counted as done or settled. */
NCS_API ncs_status ncs_bundle_reply(ncs_bundle *lent, const ncs_type *type, const void *body,
                                    size_t size);

/* Consecutive events of a history query, all of one kind. Only the library makes these. */
typedef struct ncs_history_bundle {
    const char *channel;
    /* Its `user` is NULL. Equal types are one ncs_type, which lasts as long as the query. */
    const ncs_bundle_kind *kind;
    /* Only for reading: it takes none of the calls on bundles, and its items' `kind` is 0. */
    const ncs_bundle *events;
} ncs_history_bundle;

/* ncs_history_next for several events at once, on a query that has no `descriptor`. */
NCS_API ncs_status ncs_history_take(ncs_history *history, const ncs_history_bundle **taken);

/* NCS_CONFLICT, naming the field, if `reader` would misread a body of `written`, as of a reply. */
NCS_API ncs_status ncs_type_check_readable(const ncs_type *written, const ncs_type *reader);

/* Says, before closing, that an event which is not done had been begun. What a durable consumer or
 * a worker leaves unhandled then comes again marked as redelivered. */
NCS_API void ncs_consumer_abandon(ncs_consumer *consumer);

/* Says the opposite, before closing: the program has begun none of the events that it holds. They
 * then come again unmarked, and a worker's jobs lose no try. */
NCS_API void ncs_consumer_mark_unbegun(ncs_consumer *consumer);

/* An event's name, header and filterable data. Only the library makes these. */
typedef struct ncs_envelope {
    const char *name;
    const ncs_property *header;
    size_t header_count;
    const ncs_property *data;
    size_t data_count;
    uint64_t request; /* 1 as for ncs_event_is_request, and otherwise 0 */
} ncs_envelope;

/* Reads an item's envelope, or a copy of it at any later time. */
NCS_API ncs_status ncs_envelope_open(const void *bytes, size_t size, ncs_envelope **opened);
NCS_API void ncs_envelope_close(ncs_envelope **opened);

/* ncs_publish_bytes for `count` bodies that lie one after the other, until one fails. `published`
 * receives how many did not. The options hold for each, and their `number` is the last one's. */
NCS_API ncs_status ncs_publish_many(ncs_supplier *supplier, const ncs_type *type,
                                    const void *bodies, const uint32_t *sizes, size_t count,
                                    const ncs_publish_options *options, size_t *published);

/* Real-time. ncs_realtime_publish_bytes for a body that `write` encodes straight into the ring; it
 * must fill exactly `size` bytes. Only then can the body be found to nest too deep, so under
 * NCS_OVERFLOW_DROP_OLDEST an event may have made way for one that fails with NCS_TOO_LARGE. */
NCS_API ncs_status ncs_realtime_publish_in_place(ncs_realtime *supplier, const ncs_type *type,
                                                 size_t size,
                                                 void (*write)(uint8_t *body, const void *source),
                                                 const void *source,
                                                 const ncs_publish_options *options);

/* For a handler that parses bodies itself: as ncs_event_reject, with the outcome
 * NCS_OUTCOME_UNREADABLE. */
NCS_API ncs_status ncs_event_set_unreadable(const ncs_event *event, const char *reason);

/* The `user` that was given to the subscription that took the event. */
NCS_API void *ncs_event_user(const ncs_event *event);

/* Writes a line to the client's log, on this thread, with control characters escaped. */
NCS_API void ncs_client_log(ncs_client *client, ncs_log_level level, const char *message);

/* While a call of this thread waits on a client, `check` is called on it about every 50 ms, with no
 * lock held. If that gives true, the call ends with NCS_INTERRUPTED unless it has just finished.
 * Closing has several waits, so keep giving true until the call returns. NULL removes it. */
NCS_API void ncs_thread_set_interrupt_check(bool (*check)(void *user), void *user);

/* For tests: clients that open "local:" from now on get new, empty channels, with no tree yet.
 * Those that are open keep the channels that they have. */
NCS_API void ncs_local_start_afresh(void);

/* From a retain to its release the handle stays valid even though it is closed, so closing may race
 * with any other call, and may be repeated with a copy of the pointer. Calls that need it open then
 * give NCS_CLOSED. Releasing does not close, and never waits. */
NCS_API void ncs_client_retain(ncs_client *client);
NCS_API void ncs_client_release(ncs_client *client);
NCS_API void ncs_supplier_retain(ncs_supplier *supplier);
NCS_API void ncs_supplier_release(ncs_supplier *supplier);
NCS_API void ncs_realtime_retain(ncs_realtime *supplier);
NCS_API void ncs_realtime_release(ncs_realtime *supplier);
NCS_API void ncs_consumer_retain(ncs_consumer *consumer);
NCS_API void ncs_consumer_release(ncs_consumer *consumer);

#endif
