/* A messaging system under measurement: how to start its server, publish and subscribe.
 *
 * `start` runs in the benchmark's own process, which must stay free of threads because it forks.
 * The other calls run in a worker process that opens one supplier or one consumer, so a peer keeps
 * its handles in static variables. Failures are told with fail(). */
#ifndef BENCH_HARNESS_PEER_H
#define BENCH_HARNESS_PEER_H

#include <protobuf-c/protobuf-c.h>

#include "bench/harness/run.h"
#include "bench/harness/shared.h"

/* The channel, subject or topic. */
#define BENCH_CHANNEL "bench"

/* The limit on a flush. */
enum { PEER_TIMEOUT_MS = 30000 };

struct peer {
    const char *name;
    /* It has no flow control from consumer to supplier, so the benchmark supplies one. */
    bool needs_window;

    /* Starts its servers in run->children on free loopback ports, waits until they are ready, and
     * fills run->endpoint and run->version. */
    ncs_status (*start)(bench_run *run);

    ncs_status (*open_supplier)(const bench_run *run);
    /* If not NULL, lends the memory for a frame, which the next `publish` takes back. */
    ncs_status (*borrow)(size_t size, void **frame);
    ncs_status (*publish)(const void *body, size_t size);
    /* If NULL, a typed event is packed for `publish`. */
    ncs_status (*publish_typed)(const ProtobufCMessage *message);
    /* Waits until the server has all that was published. NULL if nothing is held back. */
    ncs_status (*flush)(void);

    /* Returns once the subscription is in force. Each body then goes to count_body, or if typed to
     * mount.h, one at a time, and any loss that the system reports to shared_fail. */
    ncs_status (*open_consumer)(const bench_run *run, consumer_count *counter);

    /* For the case "request". The responder answers each request with its body, and returns once it
     * is ready. `request` follows open_supplier, and passes the reply to count_body. */
    ncs_status (*open_responder)(const bench_run *run);
    ncs_status (*request)(const void *body, size_t size, consumer_count *counter);

    /* NULL if the end of the process is enough. */
    void (*close)(void);
};

#endif
