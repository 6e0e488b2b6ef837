/* The machine under the benchmark: what it is, and how much of its time the hypervisor takes. */
#ifndef BENCH_HARNESS_MACHINE_H
#define BENCH_HARNESS_MACHINE_H

#include <stdint.h>
#include <sys/types.h>

#include "base/status.h"

typedef struct machine {
    char processor[128];
    char system[160];
    int cores; /* that this process may use */
} machine;

machine machine_describe(void);

/* The kernel's account of all cores since boot. Zero if it cannot be read. */
typedef struct machine_ticks {
    uint64_t total;
    uint64_t stolen;
} machine_ticks;

machine_ticks machine_read_ticks(void);

/* The share of the time since then that was stolen, from 0 to 1. */
double machine_stolen_since(machine_ticks before);

/* A process's resident memory, with its share of libraries counted in full. */
ncs_status machine_resident_bytes(pid_t pid, double *bytes);
/* The most that it has had. */
ncs_status machine_peak_resident_bytes(pid_t pid, double *bytes);

#endif
