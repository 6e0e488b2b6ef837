/* The systems that the benchmark can measure. Each implements harness/peer.h. */
#ifndef BENCH_PEERS_PEERS_H
#define BENCH_PEERS_PEERS_H

#include "bench/harness/peer.h"

extern const peer ncs_peer;
extern const peer ncs_tcp_peer;
extern const peer ncs_curve_peer;
extern const peer ncs_curve_tcp_peer;
extern const peer ncs_borrowed_peer;
extern const peer nats_peer;
extern const peer jetstream_peer;
extern const peer nats_batched_peer;
extern const peer redis_peer;
extern const peer redis_unix_peer;
extern const peer redis_streams_peer;
extern const peer mosquitto_peer;
extern const peer cyclone_peer;
extern const peer zeromq_peer;
extern const peer relay_peer;

/* ncservice again, for the side of a case that has fewer channels or consumers. */
extern const peer ncs_few_peer, ncs_one_peer, ncs_borrowed_one_peer;

/* ncservice with ncs record as the consumer, for the case "record". */
extern const peer ncs_record_peer;

/* For the case "languages" alone. They have only `start`, as other programs do the rest. */
extern const peer c_peer, cpp_peer, python_peer, python_batch_peer, java_peer;

/* Starts ncservice again on the run's data, once run->server has been killed. */
ncs_status ncs_peer_start_service(bench_run *run);

#endif
