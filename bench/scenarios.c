/* The list of peers, and the table of cases, each with its peers and its targets. */
#include "bench/scenarios.h"

#include "base/clock.h"
#include "base/macros.h"
#include "bench/methods/methods.h"
#include "bench/peers/peers.h"

#define PERSISTENT "EventReliability: Persistent\n"
#define BEST_EFFORT "EventReliability: BestEffort\n"
#define NCS                                                                                        \
    { .peer = &ncs_peer }
#define WITH(name, share)                                                                          \
    { .peer = &name##_peer, .shortened_by = (share) }

const peer *const peers[] = {
    &ncs_peer,       &ncs_curve_peer, &ncs_few_peer,       &nats_peer,      &nats_batched_peer,
    &jetstream_peer, &redis_peer,     &redis_streams_peer, &mosquitto_peer, &c_peer,
    &cpp_peer,       &python_peer,    &python_batch_peer,  &java_peer,      NULL};

const scenario scenarios[] = {
    {"one-to-one", "one supplier to one consumer, at full speed", &throughput_method,
     .consumers = 1, .body_size = 128, .events = 5000000,
     .participants = {NCS, WITH(nats, 4), WITH(redis, 8), WITH(mosquitto, 40),
                      WITH(nats_batched, 1)},
     .targets = {{"deliveries_per_second", AT_LEAST, 3, .rivals = {&nats_peer, &redis_peer}}}},
    {"one-to-eight", "one supplier to eight consumers, at full speed", &throughput_method,
     .consumers = 8, .body_size = 128, .events = 1200000,
     .participants = {NCS, WITH(nats, 5), WITH(redis, 8), WITH(mosquitto, 100),
                      WITH(nats_batched, 1)},
     .targets = {{"deliveries_per_second", AT_LEAST, 3, .rivals = {&nats_peer, &redis_peer}}}},
    {"typed", "one-to-one, with ten fields packed and unpacked", &throughput_method, .consumers = 1,
     .body_size = 128, .events = 2400000, .typed = true, .participants = {NCS, WITH(nats, 3)},
     .targets = {{"deliveries_per_second", AT_LEAST, 2, .rivals = {&nats_peer}}}},
    {"filter", "eight consumers, each with a filter on the body that passes 1 %", &filter_method,
     .consumers = 8, .body_size = 128, .events = 1600000, .typed = true, .filtered = true,
     .participants = {NCS, WITH(nats, 8)},
     .targets = {{"published_per_second", AT_LEAST, 5, .rivals = {&nats_peer}}}},
    {"persistent", "one supplier to one consumer, stored on disk", &throughput_method,
     .consumers = 1, .body_size = 128, .events = 2400000, .settings = PERSISTENT,
     .persistent = true, .participants = {NCS, WITH(jetstream, 20), WITH(redis_streams, 16)},
     .targets = {{"deliveries_per_second", AT_LEAST, 5,
                  .rivals = {&jetstream_peer, &redis_streams_peer}}}},
    {"latency", "from the publish call to the handler, at 2,000 events/s", &latency_method,
     .consumers = 1, .body_size = 128, .events = 3000, .rate = 2000,
     .participants = {NCS, WITH(nats, 1), WITH(redis, 1), WITH(mosquitto, 1)},
     .targets = {{"p50_ns", AT_MOST, 2, .rivals = {&nats_peer}},
                 {"p99_ns", AT_MOST, 2, .rivals = {&nats_peer}}}},
    {"large-64k", "one-to-one, with bodies of 64 KiB", &bandwidth_method, .consumers = 1,
     .body_size = 64 * KIB, .events = 12000,
     .participants = {NCS, WITH(nats, 1), WITH(redis, 2), WITH(mosquitto, 1)},
     .targets = {{"bytes_per_second", AT_LEAST, 1, .rivals = {&nats_peer}}}},
    {"large-1m", "one-to-one, with bodies of 1 MiB", &bandwidth_method, .consumers = 1,
     .body_size = MIB, .events = 800,
     .participants = {NCS, WITH(nats, 1), WITH(redis, 2), WITH(mosquitto, 1)},
     .targets = {{"bytes_per_second", AT_LEAST, 1, .rivals = {&nats_peer}}}},
    {"channels", "10,000 channels against 10, at 5,000 deliveries/s", &scale_method,
     .consumers = 10000, .channels = 10000, .suppliers = 1, .body_size = 128, .events = 10000,
     .pace = 5000, .participants = {NCS, {&ncs_few_peer, .consumers = 10, .channels = 10}},
     .targets = {{"service_cpu_ns_per_delivery", AT_MOST, 1.5, .rivals = {&ncs_few_peer}}}},
    {"consumers", "1,000 consumers against 100, at 4,000 deliveries/s", &scale_method,
     .consumers = 1000, .channels = 1, .suppliers = 1, .body_size = 128, .events = 8000,
     .pace = 4000, .participants = {NCS, {&ncs_few_peer, .consumers = 100}},
     .targets = {{"service_cpu_ns_per_delivery", AT_MOST, 1.5, .rivals = {&ncs_few_peer}}}},
    {"idle", "a server with no client, then with 1,000 idle subscribers", &idle_method,
     .consumers = 1000, .body_size = 128, .participants = {NCS, WITH(nats, 1)},
     .targets = {{"resident_bytes", UNDER, .limit = 16 * MIB},
                 {"server_core_share", UNDER, .limit = 0.02}}},
    {"array", "66 suppliers every 48 ms to 50 consumers, one of them stalled", &array_method,
     .consumers = 50, .channels = 1, .suppliers = 66, .body_size = 200, .events = 2772,
     .pace = 1375, .participants = {NCS},
     .targets = {{"worst_ns", AT_MOST, .limit = 100 * MILLISECOND}}},
    {"curve", "one-to-one, with and without CURVE", &throughput_method, .consumers = 1,
     .body_size = 128, .events = 4000000, .participants = {NCS, WITH(ncs_curve, 2)}},
    {"languages", "typed events from each client to itself, at full speed", &languages_method,
     .consumers = 1, .body_size = 128, .events = 1500000, .runs = 3,
     .participants = {WITH(c, 1), WITH(cpp, 1), WITH(python, 8), WITH(java, 1)},
     .targets = {{"events_per_second", AT_LEAST, 100000, .subject = &python_peer},
                 {"events_per_second", AT_LEAST, 500000, .subject = &java_peer}}},
    {"batches", "typed events from C to a Python batch handler, against a handler of single events",
     &batches_method, .consumers = 1, .body_size = 128, .events = 1500000, .runs = 3,
     .participants = {WITH(python_batch, 1), WITH(python, 2)},
     .targets = {{"events_per_second", AT_LEAST, 2, .rivals = {&python_peer}}}},
    {"realtime", "a real-time supplier's publish call, at 10,000 events/s", &realtime_method,
     .consumers = 1, .body_size = 128, .events = 20000, .rate = 10000, .settings = BEST_EFFORT,
     .participants = {NCS}, .targets = {{"call_p999_ns", UNDER, .limit = 10 * MICROSECOND}}},
    {"workers", "a group of four workers that take 2, 4, 8 and 16 ms a job", &group_method,
     .consumers = 4, .body_size = 128, .events = 1000, .settings = BEST_EFFORT,
     .participants = {NCS}, .targets = {{"time_over_ideal", AT_MOST, .limit = 1.15}}},
    {"priority-drain", "a backlog in priority order, against one a tenth its size", &backlog_method,
     .consumers = 1, .body_size = 128, .events = 300000, .runs = 3,
     .settings = "OrderPolicy: PriorityOrder\n", .participants = {NCS},
     .targets = {{"time_ratio", AT_MOST, .limit = 15}}},
    {"replicated", "one supplier to one consumer, stored in three etcd nodes", &replication_method,
     .consumers = 1, .body_size = 128, .events = 400000, .runs = 3, .settings = PERSISTENT,
     .persistent = true, .replicated = true, .participants = {NCS},
     .targets = {{"deliveries_per_second", AT_LEAST, .limit = 30000}}},
    {"channel-names", "200,000 channels used and destroyed, against a tenth as many",
     &channel_names_method, .consumers = 1, .body_size = 128, .events = 200000, .runs = 1,
     .participants = {NCS},
     .targets = {{"memory_ratio", AT_MOST, .limit = 1.5}, {"time_ratio", AT_MOST, .limit = 2}}},
    {"restart", "from a start after SIGKILL to a stored event, against a tenth as many stored",
     &restart_method, .consumers = 1, .body_size = 128, .events = 10000000, .runs = 3,
     .settings = PERSISTENT, .persistent = true, .participants = {NCS},
     .targets = {{"time_ratio", AT_MOST, .limit = 2}}},
    {0},
};

const size_t scenario_count = COUNT_OF(scenarios) - 1;
