/* Which texts are CURVE keys, with libzmq's decoder as the reference. */
#include <string.h>
#include <zmq.h>

#include "base/key.h"
#include "tests/unit/unit.h"

#define ZEROS "0000000000000000000000000000000000000000"

static void a_key_is_40_characters_of_z85(void **state) {
    (void)state;
    assert_true(key_is_valid(ZEROS));
    assert_false(key_is_valid(""));
    assert_false(key_is_valid(&ZEROS[5]));
    assert_false(key_is_valid(ZEROS "00000"));
    assert_false(key_is_valid("00000000000000000000~0000000000000000000"));
}

static void each_group_of_five_must_fit_four_bytes(void **state) {
    (void)state;
    static const char *const groups[] = {"%nSc0", "%nSc1", "%nSb#", "%nSd0", "$0000", "#####"};
    for (size_t i = 0; i < sizeof groups / sizeof *groups; i++) {
        for (size_t at = 0; at < KEY_LENGTH; at += 5) {
            key_text key = {ZEROS};
            memcpy(key.text + at, groups[i], 5);
            uint8_t bytes[KEY_BYTES];
            assert_int_equal(key_is_valid(key.text), zmq_z85_decode(bytes, key.text) != NULL);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_key_is_40_characters_of_z85),
        cmocka_unit_test(each_group_of_five_must_fit_four_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
