/* Large opaque frames, each filled with its number, and viewers that check them. */
#ifndef TESTS_SYSTEM_CAMERA_H
#define TESTS_SYSTEM_CAMERA_H

#include <stdatomic.h>

#include "tests/system/harness.h"

enum { MAX_KEPT_FRAMES = 64 };

/* The type "frame". */
const ncs_type *frame_type(site *s);

void frame_fill(void *bytes, size_t size, uint64_t number);

/* Its number, or 0 if any byte does not fit that. */
uint64_t frame_check(const void *bytes, size_t size);
uint64_t buffer_check(const ncs_buffer *frame);

/* Publishes the frames `first` to `last` from borrowed buffers, and waits for their acceptance. */
void send_frames(site *s, ncs_supplier *camera, uint64_t first, uint64_t last, size_t size);

typedef struct viewer {
    ncs_consumer *consumer;
    atomic_uint_fast64_t count, last;
    atomic_bool faulty;                /* a frame was not whole, or not in order */
    ncs_buffer *kept[MAX_KEPT_FRAMES]; /* the first frames, until the teardown */
    size_t keeps;
    atomic_bool rejects;
} viewer;

/* A ready consumer of channel "camera", with a client of its own. `options` may be NULL. */
viewer *viewer_open(site *s, const ncs_consumer_options *options, size_t keeps);

/* Waits until it has had that frame, as the last of `count` without a fault. */
void viewer_await(viewer *self, uint64_t last, uint64_t count);

#endif
