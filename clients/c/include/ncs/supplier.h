/* A supplier publishes events on one channel. Any number of threads may share it, and each
 * thread's events keep their order. */
#ifndef NCS_SUPPLIER_H
#define NCS_SUPPLIER_H

#include <ncs/client.h>
#include <ncs/event.h>

typedef struct ncs_supplier ncs_supplier;

typedef enum ncs_fate {
    NCS_FATE_ACCEPTED = 1, /* the service has them */
    NCS_FATE_REFUSED = 2,  /* they reached no consumer, and never will */
    NCS_FATE_UNKNOWN = 3,  /* they were sent, and the supplier gave up before any answer */
} ncs_fate;

/* Tells the fate of `count` events from number `first`. A supplier's events are numbered from 1 as
 * its publish calls succeed, and each is told once. Calls come on the client's callback thread.
 * `reason` is borrowed, and is "" for accepted events. */
typedef void ncs_fate_fn(ncs_fate fate, uint64_t first, uint64_t count, const char *reason,
                         void *user);

/* Tells that `count` events from number `first` are kept for later, as the service is out of reach
 * or the channel holds suppliers back. An event is told at most once, before its fate and on the
 * same thread. `reason` is borrowed. */
typedef void ncs_queued_fn(uint64_t first, uint64_t count, const char *reason, void *user);

typedef struct ncs_supplier_options {
    size_t size;
    const char *name;   /* what consumers and operators see; by default the client's */
    size_t buffer_size; /* bytes of events kept until they are accepted; 4 MiB, or one event */
    int timeout_ms;     /* how long publishing waits for room and closing flushes; the client's */
    const char *group;  /* for ncs_supplier_await_worker; a poller too then waits for a worker */
    ncs_state_fn *on_state;
    ncs_fate_fn *on_fate;
    ncs_queued_fn *on_queued;
    void *user; /* for all callbacks */
} ncs_supplier_options;

typedef struct ncs_publish_options {
    size_t size;
    const char *domain; /* "ALMA"; up to 255 of A-Z a-z 0-9 _ . - */
    const char *name;
    const ncs_property *header; /* up to 128, as for data; no name twice */
    size_t header_count;
    const ncs_property *data;
    size_t data_count;
    uint64_t *number; /* if set, receives the event's number, as on_fate will tell it */
} ncs_publish_options;

/* published = accepted + refused + unknown + pending */
typedef struct ncs_supplier_stats {
    size_t size; /* set by the caller */
    uint64_t published;
    uint64_t accepted;
    uint64_t refused;
    uint64_t unknown;
    uint64_t pending;
} ncs_supplier_stats;

/* Creates the channel if it is new. NCS_LIMIT at MaxSuppliers. */
NCS_API ncs_status ncs_supplier_open(ncs_client *client, const char *channel,
                                     const ncs_supplier_options *options, ncs_supplier **supplier);

/* Returns once the event is in the supplier's buffer, also during an outage. A call that fails has
 * published nothing. When the buffer stays full for the timeout, it fails with NCS_FULL if the
 * channel holds suppliers back, NCS_UNREACHABLE in an outage, and otherwise NCS_TIMEOUT. The first
 * event of a type waits for the service to check its schema, which may give NCS_CONFLICT. */
NCS_API ncs_status ncs_publish(ncs_supplier *supplier, const ProtobufCMessage *message,
                               const ncs_publish_options *options);

/* The same for a body that is already encoded, or opaque. <ncs/buffer.h> saves its one copy. */
NCS_API ncs_status ncs_publish_bytes(ncs_supplier *supplier, const ncs_type *type, const void *body,
                                     size_t size, const ncs_publish_options *options);

/* Waits until every event published before the call is accepted. If time runs out it fails as
 * ncs_publish does, and the events stay in the buffer. It also fails, once, if events have been
 * refused since the last flush. */
NCS_API ncs_status ncs_flush(ncs_supplier *supplier, int timeout_ms);

/* Flushes, gives up on what is left, and leaves the channel, so that nothing is pending any more.
 * It fails if any event was not accepted, saying how many and why. The handle stays valid for
 * ncs_supplier_get_stats and ncs_supplier_close. On a slow link, the timeout starts again with each
 * piece of a large event that arrives. */
NCS_API ncs_status ncs_supplier_finish(ncs_supplier *supplier, int timeout_ms);

/* Waits until a worker of the group in its options is ready for one more event than this supplier
 * has under way. Another supplier may still get there first. */
NCS_API ncs_status ncs_supplier_await_worker(ncs_supplier *supplier, int timeout_ms);

/* The most bytes in an event of its channel, as the service last said: a quarter of its --memory,
 * from 8 to 256 MiB, or 8 MiB on a channel that is stored in etcd. */
NCS_API size_t ncs_supplier_max_event_size(ncs_supplier *supplier);

NCS_API ncs_status ncs_supplier_get_stats(ncs_supplier *supplier, ncs_supplier_stats *stats);

/* Finishes within the supplier's timeout unless that was done, waits for its last callbacks, frees
 * it whatever the result, and sets *supplier to NULL, which it may already be. */
NCS_API ncs_status ncs_supplier_close(ncs_supplier **supplier);

#endif
