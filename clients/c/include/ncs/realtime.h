/* A real-time supplier publishes from threads that must never wait. An event is stamped and written
 * to a ring that was allocated beforehand, and a thread of low priority sends it from there.
 *
 * The calls marked "real-time" take no lock, allocate nothing and make no system call, whether they
 * succeed or fail, and whether the service is up or down. Any number of threads may make them at
 * once. Each thread's events keep their order, and a thread that is preempted holds up no other. */
#ifndef NCS_REALTIME_H
#define NCS_REALTIME_H

#include <ncs/supplier.h>

typedef struct ncs_realtime ncs_realtime;

/* What publishing does when the ring is full. */
typedef enum ncs_overflow {
    NCS_OVERFLOW_REJECT_NEW = 1,  /* the call fails with NCS_FULL */
    NCS_OVERFLOW_DROP_OLDEST = 2, /* the ring's oldest event makes way, with NCS_FATE_REFUSED */
} ncs_overflow;

typedef struct ncs_realtime_options {
    size_t size;
    const char *name;      /* what consumers and operators see; by default the client's */
    size_t capacity;       /* events in the ring, from 2 to 16,000,000; 4096 */
    size_t max_event_size; /* bytes of an event's body, name, header and data together; 1024 */
    ncs_overflow overflow; /* NCS_OVERFLOW_REJECT_NEW */
    int send_interval_ms;  /* how often the sending thread looks at the ring; 1 */
    size_t buffer_size;    /* bytes that have left the ring and are not yet accepted; 1 MiB */
    int timeout_ms;        /* how long declaring waits and closing flushes; the client's */
    ncs_state_fn *on_state;
    ncs_fate_fn *on_fate;
    ncs_queued_fn *on_queued;
    void *user; /* for all callbacks, which run on the client's callback thread */
} ncs_realtime_options;

/* published = accepted + refused + unknown + pending */
typedef struct ncs_realtime_stats {
    size_t size; /* set by the caller */
    uint64_t published;
    uint64_t accepted;
    uint64_t refused;
    uint64_t unknown;
    uint64_t pending;
    uint64_t queue_length; /* of the pending, those in the ring */
    uint64_t dropped;      /* of the refused, those that made way in a full ring */
    uint64_t rejected;     /* calls that failed with NCS_FULL, and so published nothing */
} ncs_realtime_stats;

/* Allocates the ring, starts the sending thread, and joins the channel like ncs_supplier_open. */
NCS_API ncs_status ncs_realtime_open(ncs_client *client, const char *channel,
                                     const ncs_realtime_options *options, ncs_realtime **supplier);

/* Prepares for events of one generated type in one domain, where NULL means "ALMA". It waits for
 * the service to check the schema, which may give NCS_CONFLICT. With no answer in time, as in an
 * outage, it succeeds, and the events are refused later if the schema is. It may be repeated, and
 * may be called while other threads publish. */
NCS_API ncs_status ncs_realtime_declare(ncs_realtime *supplier,
                                        const ProtobufCMessageDescriptor *descriptor,
                                        const char *domain);

/* The same for ncs_realtime_publish_bytes. The supplier takes its own reference to the type. */
NCS_API ncs_status ncs_realtime_declare_bytes(ncs_realtime *supplier, const ncs_type *type,
                                              const char *domain);

/* Real-time. Copies the event into the ring, with the time of this call. A call that fails has
 * published nothing:
 *
 *   NCS_NOT_FOUND  the type was not declared for the domain
 *   NCS_TOO_LARGE  the event is past max_event_size
 *   NCS_FULL       the ring is full; under NCS_OVERFLOW_DROP_OLDEST, only if other threads are
 *                  writing or reading every one of its places
 *   NCS_CLOSED     the supplier has finished, or has lost its channel for good
 *
 * StartTime and StopTime must be integers here, as reading a date takes a lock in the C library. */
NCS_API ncs_status ncs_realtime_publish(ncs_realtime *supplier, const ProtobufCMessage *message,
                                        const ncs_publish_options *options);

/* Real-time. The same for a body that is already encoded, or opaque. */
NCS_API ncs_status ncs_realtime_publish_bytes(ncs_realtime *supplier, const ncs_type *type,
                                              const void *body, size_t size,
                                              const ncs_publish_options *options);

/* Real-time. How many events wait in the ring; 0 for NULL. */
NCS_API size_t ncs_realtime_queue_length(const ncs_realtime *supplier);

/* As ncs_flush, with the ring included. Events that were dropped fail it once, with NCS_FULL. */
NCS_API ncs_status ncs_realtime_flush(ncs_realtime *supplier, int timeout_ms);

/* As ncs_supplier_finish. Other threads may still be publishing: each of their calls either fails
 * with NCS_CLOSED, or has its event included. */
NCS_API ncs_status ncs_realtime_finish(ncs_realtime *supplier, int timeout_ms);

NCS_API ncs_status ncs_realtime_get_stats(ncs_realtime *supplier, ncs_realtime_stats *stats);

/* As ncs_supplier_close, and ncs_client_close does it too. Either frees the ring, so no real-time
 * call may be under way. */
NCS_API ncs_status ncs_realtime_close(ncs_realtime **supplier);

#endif
