/* A float is the number that it prints as. */
#include "tests/unit/filter/fixture.h"

#include <math.h>
#include <stdlib.h>

#include "ncservice/filter/decimal.h"
#include "schemas/json_text.h"

static int set_up_floats(void **state) {
    specimen *event = malloc(sizeof *event);
    *state = event;
    if (!event) return -1;
    *event = specimen_of_source(
        PROTO3
        "message FloatValue { float value = 1; }"
        "message M { float x = 1; double d = 2; repeated float floats = 3;"
        "  repeated double doubles = 4; map<string, float> by_name = 5; FloatValue inner = 6;"
        "  oneof o { float member = 7; } float large = 8; repeated int64 integers = 9;"
        "  float nan = 10; float infinite = 11; map<int64, bool> by_number = 12; }",
        "M");
    specimen_fill(event,
                  "{\"data\": {\"limit\": 3.7}, \"body\": {\"x\": 3.7, \"d\": 3.7,"
                  " \"floats\": [0.1, 3.7, 1e-30, 1.1e12, \"NaN\"], \"doubles\": [3.7],"
                  " \"by_name\": {\"a\": 0.1}, \"inner\": {\"value\": 0.3}, \"member\": -0.7,"
                  " \"large\": 1.1e12, \"integers\": [1100000000000], \"nan\": \"NaN\","
                  " \"infinite\": \"Infinity\", \"by_number\": {\"1100000000000\": true}}}");
    return 0;
}

static void every_comparison_sees_the_printed_number(void **state) {
    assert_matches(*state, "$x <= 3.7 and $x >= 3.7 and $x == 3.7 and 3.7 == $x");
    assert_result(*state, "$x < 3.7 or $x > 3.7 or $x != 3.7", "no match");
    assert_matches(*state, "$x < 3.70000001 and $x > 3.69999999 and $x > 3 and $x < 1e300");
    assert_matches(*state, "$x == $d and $x == $limit and $x == $floats[1] and $x > $floats[0]");
    assert_matches(*state, "$large == 1100000000000 and $large < 1100000000001");
    assert_matches(*state,
                   "$nan != $nan and $nan != 1 and $infinite > 1e300 and $infinite + 1 > 0");
}

static void a_float_is_the_same_wherever_it_lies(void **state) {
    assert_matches(*state, "$floats[0] == 0.1 and $floats[2] == 1e-30 and $by_name(a) == 0.1");
    assert_matches(*state, "$inner.value == 0.3 and $member == -0.7");
}

static void arithmetic_takes_the_printed_number(void **state) {
    assert_matches(*state, "$x - 3.7 == 0 and 3.7 - $x == 0 and $x * 10 == 37 and $x / $d == 1");
    assert_matches(*state, "$floats[0] + $inner.value == 0.1 + 0.3 and $floats[2] * 1 == 1e-30");
}

static void in_compares_as_equality_does(void **state) {
    assert_matches(*state, "3.7 in $floats and 1e-30 in $floats and 1100000000000 in $floats");
    assert_matches(*state, "$x in $floats and $d in $floats and $x in $doubles");
    assert_matches(*state, "$large in $integers and $large in $by_number");
    assert_result(*state,
                  "3.70000001 in $floats or 3.7000000476837158 in $floats or $nan in $floats",
                  "no match");
}

/* False if the printer has to be asked. */
static bool check_against_printer(float value) {
    buffer text = {0};
    json_put_float(&text, value);
    buffer_append(&text, "", 1);
    double expected = strtod((const char *)text.data, NULL), printed = 0;
    buffer_free(&text);
    assert_true(json_float_as_printed(value) == expected);
    bool known = decimal_of_float(value, &printed);
    if (known && printed != expected)
        fail_msg("%a gives %.17g, not %.17g", value, printed, expected);
    return known;
}

static void the_short_cut_agrees_with_the_printer(void **state) {
    (void)state;
    size_t usual = 0, known = 0;
    for (uint64_t next = 0; next <= UINT32_MAX; next += 40009) {
        uint32_t bits = (uint32_t)next;
        float value = 0;
        memcpy(&value, &bits, sizeof value);
        if (!isfinite(value)) continue;
        known += check_against_printer(value);
        usual += fabsf(value) >= 1e-14 && fabsf(value) < 1e27;
    }
    assert_true(known > usual / 100 * 99);
    for (int exponent = -149; exponent < 128; exponent++) {
        const float edges[] = {ldexpf(1, exponent), (float)pow(10, exponent % 39)};
        for (size_t i = 0; i < COUNT_OF(edges); i++) {
            check_against_printer(nextafterf(edges[i], 0));
            check_against_printer(edges[i]);
            check_against_printer(nextafterf(edges[i], INFINITY));
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_comparison_sees_the_printed_number),
        cmocka_unit_test(a_float_is_the_same_wherever_it_lies),
        cmocka_unit_test(arithmetic_takes_the_printed_number),
        cmocka_unit_test(in_compares_as_equality_does),
        cmocka_unit_test(the_short_cut_agrees_with_the_printer),
    };
    return cmocka_run_group_tests(tests, set_up_floats, tear_down_lab);
}
