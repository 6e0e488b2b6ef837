/* The cases of the benchmark: what is sent to whom, and which figures come of it. */
#ifndef BENCH_SCENARIO_H
#define BENCH_SCENARIO_H

#include "base/status.h"

typedef struct trial trial;

enum { MAX_METRICS = 8 };

typedef struct metric {
    const char *key;   /* in JSON; NULL ends a list */
    const char *title; /* in the table, with the unit shown there */
    double scale;      /* the table shows the figure divided by this */
} metric;

/* The figures of one run. */
typedef struct sample {
    double figures[MAX_METRICS]; /* in the order of the method's metrics */
    double stolen;               /* the share of all CPU time that the hypervisor took, 0 to 1 */
} sample;

/* A way to measure. `run` finds the peer's server started, and need not stop any process. */
typedef struct method {
    ncs_status (*run)(trial *run, sample *out);
    metric metrics[MAX_METRICS + 1]; /* the first is the headline */
} method;

extern const method throughput_method;
extern const method replication_method;
extern const method latency_method;
extern const method backlog_method;
extern const method restart_method;
extern const method realtime_method;
extern const method group_method;
extern const method languages_method;

typedef struct scenario {
    const char *name;
    const char *about;
    const method *method;
    size_t consumers;
    size_t body_size; /* at least sizeof(stamp) */
    uint64_t events;  /* timed events in a run */
    uint64_t rate;    /* events a second, for which peers tune for delay; 0 is full speed */
    uint64_t runs;    /* unless --runs is given; 0 for that flag's default */
    /* The channel's settings file, or NULL. Unless it is persistent, a case with one is for
     * ncservice alone, which then has the memory to hold all of its events. */
    const char *settings;
    bool persistent; /* the settings keep events on disk */
    bool replicated; /* in three etcd nodes */
    bool curve;      /* it compares ncservice with and without keys, and nothing else */
} scenario;

/* Ends with a NULL name. */
extern const scenario scenarios[];

#endif
