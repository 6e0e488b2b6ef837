/* Counts and checks delivered events, in memory that all of a run's processes share. */
#include "bench/harness/shared.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/macros.h"
#include "bench/harness/frame.h"

ncs_status shared_open(const scenario *load, shared_state **shared) {
    size_t delay_count = load->rate ? load->consumers * load->events : 0;
    size_t size = sizeof(shared_state) + load->consumers * sizeof(consumer_count) +
                  delay_count * sizeof(int64_t);
    shared_state *made =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (made == MAP_FAILED)
        return fail(NCS_NO_MEMORY, "cannot map %zu bytes: %s", size, strerror(errno));

    made->mapped_size = size;
    made->consumers = load->consumers;
    made->body_size = load->body_size;
    made->frames = load->frames;
    made->stride = load->filtered ? FILTER_STRIDE : 1;
    made->warm_up =
        MAX(load->events / 20 / made->stride, load->frames ? FRAME_RING : 1) * made->stride;
    made->total = made->warm_up + load->events;
    if (delay_count) made->delays = (int64_t *)(made->counts + load->consumers);
    sem_init(&made->reported, true, 0);
    sem_init(&made->go, true, 0);
    sem_init(&made->leave, true, 0);
    sem_init(&made->advanced, true, 0);
    atomic_flag_clear(&made->fault_claimed);
    for (size_t i = 0; i < load->consumers; i++) {
        made->counts[i].shared = made;
        if (delay_count) made->counts[i].delays = made->delays + i * load->events;
    }
    *shared = made;
    return NCS_OK;
}

void shared_close(shared_state **shared) {
    if (*shared) munmap(*shared, (*shared)->mapped_size);
    *shared = NULL;
}

void shared_fail(shared_state *shared, const char *format, ...) {
    if (atomic_flag_test_and_set(&shared->fault_claimed)) return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(shared->fault, sizeof shared->fault, format, arguments);
    va_end(arguments);
    shared->failed = true;
    sem_post(&shared->reported);
}

uint64_t shared_least_received(const shared_state *shared) {
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < shared->consumers; i++) {
        uint64_t received = shared->counts[i].received;
        least = MIN(least, received);
    }
    return least;
}

void count_sequence(consumer_count *counter, uint64_t sequence) {
    shared_state *shared = counter->shared;
    uint64_t due =
        atomic_load_explicit(&counter->received, memory_order_relaxed) + shared->stride - 1;
    if (sequence != due || due >= shared->total) {
        shared_fail(shared, "consumer %td got event %" PRIu64 " when %" PRIu64 " was due: %s",
                    counter - shared->counts + 1, sequence, due,
                    sequence > due ? "a loss" : "a repeat");
        return;
    }
    atomic_store_explicit(&counter->received, due + 1, memory_order_relaxed);
    if (due + 1 == shared->total) {
        counter->finished = clock_steady();
        sem_post(&shared->reported);
    }
}

static void count_frame(consumer_count *counter, const void *frame, uint64_t sequence) {
    shared_state *shared = counter->shared;
    if (!frame_matches(shared->frames, frame, shared->body_size, sequence)) {
        shared_fail(shared, "consumer %td got frame %" PRIu64 " with the wrong bytes in it",
                    counter - shared->counts + 1, sequence);
        return;
    }
    count_sequence(counter, sequence);
    /* Of two consumers that finish together, at least one must see the other's count. */
    atomic_thread_fence(memory_order_seq_cst);
    if (shared_least_received(shared) > sequence) sem_post(&shared->advanced);
}

void count_body(consumer_count *counter, const void *body, size_t size) {
    int64_t now = counter->delays ? clock_steady() : 0;
    shared_state *shared = counter->shared;
    if (size != shared->body_size) {
        shared_fail(shared, "consumer %td got a body of %zu bytes, not %zu",
                    counter - shared->counts + 1, size, shared->body_size);
        return;
    }
    stamp head;
    memcpy(&head, body, sizeof head);
    if (counter->delays && head.sequence >= shared->warm_up && head.sequence < shared->total)
        counter->delays[head.sequence - shared->warm_up] = now - head.sent;
    if (shared->frames)
        count_frame(counter, body, head.sequence);
    else
        count_sequence(counter, head.sequence);
}

ncs_status shared_check(const shared_state *shared) {
    return shared->failed ? fail(NCS_PROTOCOL, "%s", shared->fault) : NCS_OK;
}
