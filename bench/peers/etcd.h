/* Three etcd nodes with their default settings, among a run's servers. */
#ifndef BENCH_PEERS_ETCD_H
#define BENCH_PEERS_ETCD_H

#include "bench/harness/run.h"

/* Runs the etcd in $PATH, waits until each node serves, and fills run->etcd. */
ncs_status etcd_start(bench_run *run);

#endif
