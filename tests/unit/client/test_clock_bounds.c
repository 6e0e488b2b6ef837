/* Deadlines that cross to another clock never come out later than they are. */
#include "clients/c/core/clock_bounds.h"
#include "tests/unit/unit.h"

/* The service's clock, which runs fast or slow by 400 parts in a million. */
static int64_t theirs_at(int64_t ours, int direction) {
    return 5000 * SECOND + ours + direction * (ours / 2500);
}

static void both_directions_err_early_whatever_the_delays(void **state) {
    (void)state;
    static const int64_t delays[] = {0, MILLISECOND, 3 * SECOND};
    for (int direction = -1; direction <= 1; direction++) {
        clock_bounds bounds = {0};
        int64_t now = SECOND;
        for (size_t i = 9; i-- > 0; now += 10 * SECOND) {
            int64_t there = delays[i / 3], back = delays[i % 3];
            clock_bounds_measure(&bounds, now, theirs_at(now + there, direction),
                                 now + there + back);
            now += there + back;
            for (int64_t at = now; at < now + 100 * SECOND; at += 7 * SECOND) {
                assert_true(clock_bounds_to_ours(&bounds, theirs_at(at, direction)) <= at);
                assert_true(clock_bounds_to_theirs(&bounds, at) <= theirs_at(at, direction));
            }
        }
    }
}

static void an_answer_that_was_held_up_keeps_the_bounds_close(void **state) {
    (void)state;
    clock_bounds bounds = {0};
    clock_bounds_measure(&bounds, SECOND, theirs_at(SECOND, 0), SECOND + MILLISECOND);
    clock_bounds_measure(&bounds, 2 * SECOND, theirs_at(4 * SECOND, 0), 6 * SECOND);
    assert_in_range(bounds.most - bounds.least, MILLISECOND, 7 * MILLISECOND);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_directions_err_early_whatever_the_delays),
        cmocka_unit_test(an_answer_that_was_held_up_keeps_the_bounds_close),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
