/* MIN, MAX and COMPARE. */
#include "tests/unit/unit.h"

#include "base/macros.h"

/* After ours, as another library's header might include it. */
#include <sys/param.h>

static int count_up(int *calls) {
    return ++*calls;
}

static void each_argument_is_evaluated_once(void **state) {
    (void)state;
    int calls = 0;
    assert_int_equal(MIN(count_up(&calls), 9), 1);
    assert_int_equal(MIN(9, count_up(&calls)), 2);
    assert_int_equal(MAX(count_up(&calls), 0), 3);
    assert_int_equal(MAX(0, count_up(&calls)), 4);
    assert_int_equal(COMPARE(count_up(&calls), 5), 0);
    assert_int_equal(COMPARE(9, count_up(&calls)), 1);
    assert_int_equal(COMPARE(count_up(&calls), 9), -1);
    assert_int_equal(calls, 7);
}

static void they_nest(void **state) {
    (void)state;
    int calls = 0;
    assert_int_equal(MIN(MAX(count_up(&calls), 0), MIN(9, MAX(0, count_up(&calls)))), 1);
    assert_int_equal(calls, 2);
}

static void the_narrower_argument_is_widened(void **state) {
    (void)state;
    uint32_t narrow = 200;
    int64_t large = INT64_C(1) << 40, negative = -1;
    assert_true(MIN(narrow, large) == 200);
    assert_true(MAX(narrow, large) == large);
    assert_true(MIN(narrow, negative) == -1);
    assert_true(MAX(1, 1.5) == 1.5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_argument_is_evaluated_once),
        cmocka_unit_test(they_nest),
        cmocka_unit_test(the_narrower_argument_is_widened),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
