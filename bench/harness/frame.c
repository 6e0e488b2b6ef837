/* Writing and checking frames. A whole frame repeats its sequence number, and goes a block at a
 * time through memcpy and memcmp, so that memory sets the speed and not the compiler. */
#include "bench/harness/frame.h"

#include <string.h>

#include "base/macros.h"

enum { STAMPS = 3, BLOCK_WORDS = 512 };

/* The start, the middle or the end. */
static size_t stamp_offset(size_t size, size_t index) {
    return (size - sizeof(uint64_t)) * index / (STAMPS - 1);
}

static void fill_block(uint64_t block[BLOCK_WORDS], uint64_t sequence) {
    for (size_t i = 0; i < BLOCK_WORDS; i++) block[i] = sequence;
}

void frame_write(frame_use use, uint8_t *frame, size_t size, uint64_t sequence) {
    if (use == STAMPED_FRAMES) {
        for (size_t i = 0; i < STAMPS; i++)
            memcpy(frame + stamp_offset(size, i), &sequence, sizeof sequence);
        return;
    }
    uint64_t block[BLOCK_WORDS];
    fill_block(block, sequence);
    for (size_t at = 0; at < size; at += sizeof block)
        memcpy(frame + at, block, MIN(sizeof block, size - at));
}

bool frame_matches(frame_use use, const uint8_t *frame, size_t size, uint64_t sequence) {
    if (use == STAMPED_FRAMES) {
        for (size_t i = 0; i < STAMPS; i++)
            if (memcmp(frame + stamp_offset(size, i), &sequence, sizeof sequence) != 0)
                return false;
        return true;
    }
    uint64_t block[BLOCK_WORDS];
    fill_block(block, sequence);
    for (size_t at = 0; at < size; at += sizeof block)
        if (memcmp(frame + at, block, MIN(sizeof block, size - at)) != 0) return false;
    return true;
}
