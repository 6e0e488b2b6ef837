/* Samples numbered from 1, published steadily from a thread while the test does something else. */
#ifndef TESTS_SYSTEM_STREAM_H
#define TESTS_SYSTEM_STREAM_H

#include "tests/system/site.h"

typedef struct stream stream;

stream *stream_start(site *s, ncs_supplier *supplier);

/* The same, with another way of publishing each. */
typedef ncs_status stream_publish_fn(ncs_supplier *supplier, int64_t number);
stream *stream_start_with(site *s, ncs_supplier *supplier, stream_publish_fn *publish);

int64_t stream_published(stream *flow);

/* Waits until that many more have been published. */
void stream_advance(stream *flow, int64_t count);

/* Stops it, checks that every sample was accepted, and returns the last number. */
int64_t stream_finish(stream *flow);

#endif
