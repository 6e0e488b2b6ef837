/* The real-time supplier's ring. */
#include "tests/unit/unit.h"

#include <pthread.h>

#include "clients/c/supplier/ring.h"

static uint64_t put(ring *queue, uint64_t value, bool evict) {
    uint64_t *slot = ring_claim(queue, evict);
    if (!slot) return 0;
    *slot = value;
    return ring_push(queue, slot);
}

static void expect_next(ring *queue, uint64_t number, uint64_t value) {
    uint64_t got = 0;
    uint64_t *slot = ring_pop(queue, &got);
    assert_int_equal(got, number);
    assert_int_equal(slot ? *slot : 0, value);
    ring_release(queue, slot);
}

static void held_slots_delay_nobody_however_many_laps_pass(void **state) {
    (void)state;
    ring queue = {0};
    assert_int_equal(ring_init(&queue, 4, sizeof(uint64_t)), NCS_OK);
    uint64_t number = 0;
    assert_int_equal(put(&queue, 1, false), 1);
    void *being_read = ring_pop(&queue, &number);
    void *being_written = ring_claim(&queue, false);
    for (uint64_t i = 2; i <= 100; i++) assert_int_equal(put(&queue, i, true), i);
    assert_int_equal(put(&queue, 0, false), 0);
    assert_int_equal(ring_length(&queue), 2);
    assert_memory_equal(being_read, &(uint64_t){1}, sizeof(uint64_t));
    assert_int_equal(ring_push(&queue, being_written), 101);
    expect_next(&queue, 99, 99);
    expect_next(&queue, 100, 100);
    ring_free(&queue);
}

static void nothing_is_evicted_when_every_slot_is_held(void **state) {
    (void)state;
    ring queue = {0};
    assert_int_equal(ring_init(&queue, 2, sizeof(uint64_t)), NCS_OK);
    assert_non_null(ring_claim(&queue, true));
    assert_non_null(ring_claim(&queue, true));
    assert_null(ring_claim(&queue, true));
    ring_free(&queue);
}

static void sealing_a_full_ring_keeps_its_contents_and_lets_nothing_in(void **state) {
    (void)state;
    ring queue = {0};
    assert_int_equal(ring_init(&queue, 2, sizeof(uint64_t)), NCS_OK);
    for (uint64_t i = 1; i <= 5; i++) put(&queue, 10 * i, true);
    ring_seal(&queue);
    ring_seal(&queue);
    expect_next(&queue, 4, 40);
    assert_int_equal(put(&queue, 60, false), 0);
    expect_next(&queue, 5, 50);
    assert_int_equal(ring_length(&queue), 0);
    ring_free(&queue);
}

enum { THREADS = 4, ROUNDS = 200000 };

typedef struct contender {
    pthread_t thread;
    ring *queue;
    uint64_t first_value, sum_in, sum_out, pushes;
} contender;

/* A free slot holds 0, so whatever is found in a claimed one was evicted. */
static void *contend(void *object) {
    contender *self = object;
    for (uint64_t i = 0, number = 0; i < ROUNDS; i++) {
        bool writes = i % 3 != 0;
        uint64_t *slot = writes ? ring_claim(self->queue, true) : ring_pop(self->queue, &number);
        if (!slot) continue;
        self->sum_out += *slot;
        *slot = writes ? self->first_value + i : 0;
        self->sum_in += *slot;
        if (writes)
            self->pushes += ring_push(self->queue, slot) != 0;
        else
            ring_release(self->queue, slot);
    }
    return NULL;
}

static void contending_threads_neither_lose_nor_repeat_a_slot(void **state) {
    (void)state;
    ring queue = {0};
    assert_int_equal(ring_init(&queue, 3, sizeof(uint64_t)), NCS_OK);
    contender all[THREADS];
    for (uint64_t i = 0; i < THREADS; i++) {
        all[i] = (contender){.queue = &queue, .first_value = i * ROUNDS};
        assert_int_equal(pthread_create(&all[i].thread, NULL, contend, &all[i]), 0);
    }
    uint64_t left = 0, pushes = 0, slots = 0;
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(all[i].thread, NULL);
        left += all[i].sum_in - all[i].sum_out;
        pushes += all[i].pushes;
    }
    for (const uint64_t *slot; (slot = ring_claim(&queue, true)); slots++) left -= *slot;
    assert_int_equal(left, 0);
    assert_int_equal(slots, 3);
    assert_int_equal(queue.tail, pushes);
    ring_free(&queue);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(held_slots_delay_nobody_however_many_laps_pass),
        cmocka_unit_test(nothing_is_evicted_when_every_slot_is_held),
        cmocka_unit_test(sealing_a_full_ring_keeps_its_contents_and_lets_nothing_in),
        cmocka_unit_test(contending_threads_neither_lose_nor_repeat_a_slot),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
