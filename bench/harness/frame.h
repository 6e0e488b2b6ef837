/* What a supplier writes into a camera's frame, and what a consumer checks in it. */
#ifndef BENCH_HARNESS_FRAME_H
#define BENCH_HARNESS_FRAME_H

#include "bench/harness/scenario.h"

/* The most frames that a supplier may be ahead of its slowest consumer. */
enum { FRAME_RING = 4 };

void frame_write(frame_use use, uint8_t *frame, size_t size, uint64_t sequence);

/* Whether it holds all that frame_write puts there. */
bool frame_matches(frame_use use, const uint8_t *frame, size_t size, uint64_t sequence);

#endif
