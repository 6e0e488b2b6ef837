/* What the writer of these stores and their test must agree on. */
#ifndef TESTS_DATA_STORE_V2_CONTENTS_H
#define TESTS_DATA_STORE_V2_CONTENTS_H

#include <stddef.h>
#include <stdint.h>

#define FIXTURE "tests/data/store-v2"

enum { SAMPLES = 12, BULK = 60, LARGEST_PADDING = 264000 };

/* Fills in the padding of a sample of the channel "large", and returns its size. In etcd the first
 * is compressed. The others are noise, and take one and two keys beside their heads. */
static inline size_t large_padding(int64_t number, uint8_t bytes[LARGEST_PADDING]) {
    size_t size = number == 1 ? 20000 : number == 2 ? 3000 : LARGEST_PADDING;
    uint64_t state = 1;
    for (size_t i = 0; i < size; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        bytes[i] = (uint8_t)(number == 1 ? i % 7 : state >> 56);
    }
    return size;
}

#endif
