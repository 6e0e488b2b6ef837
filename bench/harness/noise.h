/* Repeatable random numbers that cost a supplier next to nothing. */
#ifndef BENCH_HARNESS_NOISE_H
#define BENCH_HARNESS_NOISE_H

#include <stdint.h>

/* SplitMix64. The state may start at any value. */
static inline uint64_t noise_next(uint64_t *state) {
    uint64_t bits = *state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

#endif
