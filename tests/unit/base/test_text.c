/* Checking, escaping and respelling users' text. */
#include "tests/unit/unit.h"

#include <string.h>

#include "base/macros.h"
#include "base/text.h"

static void only_well_formed_utf8_passes(void **state) {
    (void)state;
    assert_true(text_is_utf8("", 0));
    assert_true(text_is_utf8("25 °C 🔭", strlen("25 °C 🔭")));
    assert_false(text_is_utf8("°", 1));
    static const char *const bad[] = {"\xb0", "\xc0\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) assert_false(text_is_utf8(bad[i], strlen(bad[i])));
}

static void escaping_makes_one_inert_line(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", ""},
        {"25 °C \\ \"🔭\"", "25 °C \\ \"🔭\""},
        {"a\tb\r\n", "a\\tb\\r\\n"},
        {"\x1b[2J\x7f", "\\x1b[2J\\x7f"},
        {"\xc2\x9b \xe2\x80\xa8", "\\u009b \\u2028"},
        {"\xff \xe2\x80", "\\xff \\xe2\\x80"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char once[128], twice[128];
        text_escape(once, strlen(cases[i][0]) * 4 + 1, cases[i][0]);
        assert_string_equal(once, cases[i][1]);
        text_escape(twice, sizeof twice, once);
        assert_string_equal(twice, once);
    }
}

static void escaping_cuts_between_characters(void **state) {
    (void)state;
    static const char *const by_capacity[] = {"", "a", "a", "a°", "a°", "a°\\n"};
    for (size_t i = 0; i < COUNT_OF(by_capacity); i++) {
        char out[8] = "???????";
        text_escape(out, i + 1, "a°\n");
        assert_string_equal(out, by_capacity[i]);
        assert_int_equal(out[i + 1], '?');
    }
}

static const char *nearest(const char *word) {
    static const char *const candidates[] = {"MaxConsumers", "MaxSuppliers", "Timeout", "ls"};
    spelling search = {.word = word};
    for (size_t i = 0; i < COUNT_OF(candidates); i++) spelling_offer(&search, candidates[i]);
    return search.best;
}

static void the_nearest_spelling_wins(void **state) {
    (void)state;
    assert_string_equal(nearest("MaxSupliers"), "MaxSuppliers");
    assert_string_equal(nearest("MAXCONSUMER"), "MaxConsumers");
    assert_string_equal(nearest("Tiemout"), "Timeout");
    assert_string_equal(nearest("list"), "ls");
}

static void nothing_is_suggested_for_an_unrelated_word(void **state) {
    (void)state;
    assert_null(nearest("refrigerator"));
    assert_null(nearest("xy"));
    assert_null(nearest(""));
    char endless[1000] = "";
    memset(endless, 'a', sizeof endless - 1);
    assert_null(nearest(endless));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_well_formed_utf8_passes),
        cmocka_unit_test(escaping_makes_one_inert_line),
        cmocka_unit_test(escaping_cuts_between_characters),
        cmocka_unit_test(the_nearest_spelling_wins),
        cmocka_unit_test(nothing_is_suggested_for_an_unrelated_word),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
