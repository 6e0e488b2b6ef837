/* The window that a consumer of newest values asks for. */
#include "clients/c/consumer/pace.h"
#include "tests/unit/unit.h"

/* Enough events that the time between two calls of the test counts for nothing. */
#define MANY 1000000000

static void the_window_widens_for_a_fast_program_and_shuts_for_a_slow_one(void **state) {
    (void)state;
    pace measured;
    pace_start(&measured, 0);
    assert_int_equal(pace_window(&measured, 0), 1);
    uint64_t settled = 0;
    for (int i = 0; i < 10; i++) pace_note_asking(&measured, settled += MANY);
    assert_int_equal(pace_window(&measured, settled), PACE_WIDEST);

    /* Waiting for events is not slowness. */
    measured.since -= SECOND;
    pace_note_asking(&measured, settled);
    assert_int_equal(pace_window(&measured, settled), PACE_WIDEST);

    measured.since -= SECOND;
    assert_int_equal(pace_window(&measured, settled + 1), 0);
    pace_note_batch(&measured, 40);
    assert_int_equal(pace_window(&measured, settled + 1), 40);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_window_widens_for_a_fast_program_and_shuts_for_a_slow_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
