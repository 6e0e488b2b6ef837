/* The ways to measure. Each case in scenarios.c names one. */
#ifndef BENCH_METHODS_METHODS_H
#define BENCH_METHODS_METHODS_H

#include "bench/harness/scenario.h"

extern const method throughput_method;
extern const method replication_method;
extern const method fail_over_method;
extern const method latency_method;
extern const method request_method;
extern const method backlog_method;
extern const method restart_method;
extern const method channel_names_method;
extern const method short_suppliers_method;
extern const method destroy_method;
extern const method stored_size_method;
extern const method replay_method;
extern const method history_window_method;
extern const method history_load_method;
extern const method frozen_method;
extern const method realtime_method;
extern const method record_method;
extern const method group_method;
extern const method languages_method;
extern const method batches_method;
extern const method filter_method;
extern const method bandwidth_method;
extern const method frames_method;
extern const method scale_method;
extern const method array_method;
extern const method idle_method;

#endif
