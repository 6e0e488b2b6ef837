/* The event of the typed cases, the status of a telescope's mount, and the filter on it. */
#ifndef BENCH_HARNESS_MOUNT_H
#define BENCH_HARNESS_MOUNT_H

#include "bench/harness/shared.h"
#include "bench/languages/status.pb-c.h"

/* The mode counts from 1 to MOUNT_MODES over and over, and the filter passes the last. */
enum { MOUNT_MODES = FILTER_STRIDE, MOUNT_MAX_SIZE = 256 };
#define MOUNT_FILTER "$mode == 100"

/* With all its fields set, to about 128 bytes. It owns no memory. */
Bench__MountStatus mount_sample(void);

void mount_number(Bench__MountStatus *mount, uint64_t sequence);

/* Gives it the time and the measurements of its sequence number: a track, with fresh noise. */
void mount_measure(Bench__MountStatus *mount, uint64_t *noise);

/* For a peer that carries only bytes: unpacks, filters if the case does, and counts. */
void mount_take(consumer_count *counter, const void *body, size_t size);

#endif
