/* The table of cases. */
#include "bench/scenario.h"

#define PERSISTENT "EventReliability: Persistent\n"

const scenario scenarios[] = {
    {"one-to-one", "one supplier to one consumer, at full speed", &throughput_method,
     .consumers = 1, .body_size = 128, .events = 5000000},
    {"curve", "one-to-one, with and without CURVE", &throughput_method, .consumers = 1,
     .body_size = 128, .events = 5000000, .curve = true},
    {"one-to-eight", "one supplier to eight consumers, at full speed", &throughput_method,
     .consumers = 8, .body_size = 128, .events = 1500000},
    {"languages", "typed events from each client to itself, at full speed", &languages_method,
     .consumers = 1, .body_size = 128, .events = 2500000, .runs = 3},
    {"latency", "from the publish call to the handler, at 2,000 events/s", &latency_method,
     .consumers = 1, .body_size = 128, .events = 6000, .rate = 2000},
    {"realtime", "a real-time supplier's publish call, at 10,000 events/s", &realtime_method,
     .consumers = 1, .body_size = 128, .events = 50000, .rate = 10000,
     .settings = "EventReliability: BestEffort\n"},
    {"workers", "a group of four workers that take 2, 4, 8 and 16 ms a job", &group_method,
     .consumers = 4, .body_size = 128, .events = 1000,
     .settings = "EventReliability: BestEffort\n"},
    {"priority-drain", "a backlog in priority order, against one a tenth its size", &backlog_method,
     .consumers = 1, .body_size = 128, .events = 1000000, .runs = 3,
     .settings = "OrderPolicy: PriorityOrder\n"},
    {"persistent", "one supplier to one consumer, stored on disk", &throughput_method,
     .consumers = 1, .body_size = 128, .events = 6000000, .settings = PERSISTENT,
     .persistent = true},
    {"replicated", "one supplier to one consumer, stored in three etcd nodes", &replication_method,
     .consumers = 1, .body_size = 128, .events = 400000, .runs = 3, .settings = PERSISTENT,
     .persistent = true, .replicated = true},
    {"restart", "from a start after SIGKILL to a stored event, against a tenth as many stored",
     &restart_method, .consumers = 1, .body_size = 128, .events = 10000000, .runs = 3,
     .settings = PERSISTENT, .persistent = true},
    {0},
};
