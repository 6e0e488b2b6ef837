/* The sequence numbers that a consumer remembers, against a plain array. */
#include "clients/c/consumer/seen.h"
#include "tests/unit/unit.h"

enum { RANGE = 12 * SEEN_PAGE_BITS };

static uint32_t next_random(uint32_t *seed) {
    *seed = *seed * 1664525 + 1013904223;
    return *seed >> 8;
}

static void numbers_in_any_order_are_remembered_above_the_floor(void **state) {
    (void)state;
    static bool added[RANGE];
    seen numbers = {0};
    uint32_t seed = 1;
    for (uint32_t floor = 0; floor < RANGE - 1; floor += 1 + next_random(&seed) % 3000) {
        seen_forget(&numbers, floor);
        for (int i = 0; i < 300; i++) {
            uint32_t reach = RANGE - 1 - floor;
            if (i % 50 && reach > 200) reach = 200;
            uint32_t number = floor + 1 + next_random(&seed) % reach;
            seen_add(&numbers, number);
            added[number] = true;
        }
        for (uint32_t number = floor + 1; number < RANGE; number++)
            assert_int_equal(seen_has(&numbers, number), added[number]);
    }
    seen_free(&numbers);
}

static void a_number_is_told_from_its_neighbours_at_every_edge(void **state) {
    (void)state;
    static const uint64_t edges[] = {
        1, 31, 32, 63, 64, SEEN_PAGE_BITS - 1, SEEN_PAGE_BITS, UINT32_MAX, INT64_MAX,
    };
    for (size_t i = 0; i < sizeof edges / sizeof *edges; i++) {
        seen numbers = {0};
        assert_false(seen_has(&numbers, edges[i]));
        seen_add(&numbers, edges[i]);
        seen_forget(&numbers, edges[i] - 1);
        assert_true(seen_has(&numbers, edges[i]));
        assert_false(seen_has(&numbers, edges[i] - 1));
        assert_false(seen_has(&numbers, edges[i] + 1));
        assert_false(seen_has(&numbers, edges[i] + SEEN_PAGE_BITS));
        seen_free(&numbers);
    }
}

static void gaps_and_what_lies_below_the_floor_take_no_pages(void **state) {
    (void)state;
    seen numbers = {0};
    for (uint64_t millions = 5; millions > 0; millions--) seen_add(&numbers, millions * 1000000);
    assert_int_equal(numbers.count, 5);
    seen_forget(&numbers, 3500000);
    assert_int_equal(numbers.count, 2);
    assert_true(seen_has(&numbers, 4000000));
    seen_free(&numbers);
}

static void the_page_last_used_can_be_forgotten_and_used_again(void **state) {
    (void)state;
    seen numbers = {0};
    seen_add(&numbers, 5);
    seen_forget(&numbers, SEEN_PAGE_BITS);
    seen_add(&numbers, 6);
    assert_true(seen_has(&numbers, 6));
    assert_false(seen_has(&numbers, 5));
    seen_free(&numbers);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_in_any_order_are_remembered_above_the_floor),
        cmocka_unit_test(a_number_is_told_from_its_neighbours_at_every_edge),
        cmocka_unit_test(gaps_and_what_lies_below_the_floor_take_no_pages),
        cmocka_unit_test(the_page_last_used_can_be_forgotten_and_used_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
