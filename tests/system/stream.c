/* Samples published steadily from a thread. */
#include "tests/system/stream.h"

#include "tests/system/task.h"
#include "tests/system/traffic.h"

#include <stdatomic.h>

enum { SAMPLES_PER_MILLISECOND = 10 };

struct stream {
    ncs_supplier *supplier;
    stream_publish_fn *publish;
    task *task;
    _Atomic int64_t published;
    atomic_bool stopping;
};

static ncs_status run_stream(void *object) {
    stream *flow = object;
    while (!flow->stopping) {
        ncs_status status = flow->publish(flow->supplier, flow->published + 1);
        if (status != NCS_OK) return status;
        if (++flow->published % SAMPLES_PER_MILLISECOND == 0) pause_ms(1);
    }
    return NCS_OK;
}

static bool stop_stream(void *object) {
    stream *flow = object;
    flow->stopping = true;
    return true;
}

static ncs_status publish_plainly(ncs_supplier *supplier, int64_t number) {
    return publish_sample(supplier, 0, number, 0);
}

stream *stream_start(site *s, ncs_supplier *supplier) {
    return stream_start_with(s, supplier, publish_plainly);
}

stream *stream_start_with(site *s, ncs_supplier *supplier, stream_publish_fn *publish) {
    stream *flow = site_alloc(s, sizeof *flow);
    flow->supplier = supplier;
    flow->publish = publish;
    site_defer(s, STAGE_UNBLOCK, stop_stream, flow);
    flow->task = task_start(s, run_stream, flow);
    return flow;
}

int64_t stream_published(stream *flow) {
    return flow->published;
}

void stream_advance(stream *flow, int64_t count) {
    int64_t goal = flow->published + count;
    WAIT_UNTIL(flow->published >= goal || task_done(flow->task));
    if (task_done(flow->task)) task_expect(flow->task, NCS_OK);
}

int64_t stream_finish(stream *flow) {
    stop_stream(flow);
    task_expect(flow->task, NCS_OK);
    assert_ok(ncs_flush(flow->supplier, PATIENCE_MS));
    return flow->published;
}
