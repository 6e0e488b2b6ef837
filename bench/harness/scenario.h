/* Describes a case of the benchmark: what is sent to whom, and which figures come of it. */
#ifndef BENCH_HARNESS_SCENARIO_H
#define BENCH_HARNESS_SCENARIO_H

#include "base/status.h"

typedef struct peer peer;
typedef struct bench_run bench_run;

enum { MAX_METRICS = 8, MAX_PEERS = 8, MAX_TARGETS = 4, MAX_RIVALS = 2 };

/* The consumers of a filtered case want the last of every so many events. */
enum { FILTER_STRIDE = 100 };

typedef struct metric {
    const char *key;   /* in JSON; NULL ends a list */
    const char *title; /* in the table, with the unit shown there */
    double scale;      /* the table shows the figure divided by this */
} metric;

/* For a method that cannot single out the CPU time of its timed events. The runner fills it in with
 * that of all its processes, from start to end. */
#define RUN_CPU_KEY "run_cpu_ns_per_event"
#define RUN_CPU_METRIC                                                                             \
    { RUN_CPU_KEY, "whole run CPU ns/event", 1 }

/* The figures of one run. */
typedef struct sample {
    double figures[MAX_METRICS]; /* in the order of the method's metrics */
    double stolen;               /* the share of all CPU time that the hypervisor took, 0 to 1 */
} sample;

/* A way to measure. `run` finds the peer's server started, and need not stop any process. */
typedef struct method {
    ncs_status (*run)(bench_run *run, sample *out);
    metric metrics[MAX_METRICS + 1]; /* the first is the headline */
} method;

/* A peer's part in a case. */
typedef struct participant {
    const peer *peer;
    uint64_t shortened_by; /* if set, divides its events, so that its runs last about as long */
    size_t consumers, channels; /* if set, in place of the case's */
} participant;

/* UNBOUNDED shows a figure among the targets, and judges nothing. */
typedef enum bound { AT_LEAST, AT_MOST, UNDER, UNBOUNDED } bound;

/* What a median must reach. */
typedef struct target {
    const char *key; /* of a metric; NULL ends a list */
    bound bound;
    double limit;                   /* in the key's unit, or times the best of the rivals */
    const peer *rivals[MAX_RIVALS]; /* may be none */
    const peer *subject;            /* NULL for the case's first */
} target;

/* How much of each body is written and checked, if the bodies are a camera's frames. */
typedef enum frame_use {
    NO_FRAMES,
    STAMPED_FRAMES, /* the sequence number at the start, the middle and the end */
    WHOLE_FRAMES,   /* every byte */
} frame_use;

typedef struct scenario {
    const char *name;
    const char *about;
    const method *method;
    size_t consumers;
    size_t channels;  /* for the methods in methods/scale.c, as is the next */
    size_t suppliers; /* of each channel */
    uint64_t pace;    /* events a second, counted as `events` is */
    size_t body_size; /* at least sizeof(stamp) */
    uint64_t events;  /* timed events in a run */
    uint64_t rate;    /* events a second, for which peers tune for delay; 0 is full speed */
    uint64_t runs;    /* unless --runs is given; 0 for that flag's default */
    frame_use frames;
    bool typed;    /* the events are those of mount.h */
    bool filtered; /* and the consumers want one in FILTER_STRIDE */
    bool noisy;    /* a typed event's measurements vary, and an opaque body is random */
    /* The channel's settings file, or NULL. Unless it is persistent, ncservice then has the memory
     * to hold all of the events. */
    const char *settings;
    bool persistent; /* the settings keep events on disk */
    bool replicated; /* in three etcd nodes, or three of the peer's servers */
    int fault;       /* the signal that run->server gets, in a case of fail-over */
    participant participants[MAX_PEERS + 1];
    target targets[MAX_TARGETS + 1];
} scenario;

/* The case as one participant runs it. */
scenario scenario_for(const scenario *load, const participant *part);

/* The place of a key among the case's metrics, or MAX_METRICS if it has none such. */
size_t scenario_figure(const scenario *load, const char *key);

#endif
