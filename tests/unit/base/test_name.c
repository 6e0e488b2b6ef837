/* Names, and patterns over them. */
#include "tests/unit/unit.h"

#include <string.h>

#include "base/macros.h"
#include "base/name.h"

static void a_channel_name_is_a_word_with_an_optional_domain(void **state) {
    (void)state;
    static const char *const good[] = {"a", "CONTROL_fast-2.x", "fridge@LAB", "-", "a."};
    for (size_t i = 0; i < COUNT_OF(good); i++)
        assert_int_equal(name_check_channel(good[i]), NCS_OK);

    static const char *const bad[][2] = {
        {NULL, "is empty"},       {"", "is empty"},       {".a", "start with a dot"},
        {"a/b", "character 2"},   {"a b", "character 2"}, {"kühl", "character 2"},
        {"a*", "character 2"},    {"a\n", "\"a\\n\""},    {"@LAB", "NAME@DOMAIN"},
        {"a@B@C", "NAME@DOMAIN"}, {"a@", "NAME@DOMAIN"},
    };
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_int_equal(name_check_channel(bad[i][0]), NCS_INVALID);
        assert_non_null(strstr(ncs_last_error(), bad[i][1]));
    }
}

static void each_kind_of_name_has_its_length(void **state) {
    (void)state;
    char name[NAME_MAX_WORD + 2] = "";
    for (size_t length = 1; length < sizeof name; length++) {
        name[length - 1] = 'a';
        assert_int_equal(name_check_channel(name), length <= 200 ? NCS_OK : NCS_INVALID);
        ncs_status wanted = length <= 255 ? NCS_OK : NCS_INVALID;
        assert_int_equal(name_check_word("type", name), wanted);
        assert_int_equal(name_check_pattern("type", name), wanted);
        assert_int_equal(name_check_label("name", name), wanted);
    }
}

static void words_patterns_and_labels_allow_more_in_turn(void **state) {
    (void)state;
    assert_int_equal(name_check_word("domain", "a*"), NCS_INVALID);
    assert_non_null(strstr(ncs_last_error(), "bad domain \"a*\""));
    assert_int_equal(name_check_pattern("domain", "a*"), NCS_OK);
    assert_int_equal(name_check_pattern("domain", "a?"), NCS_INVALID);
    assert_int_equal(name_check_label("name", "Kühlung 2?"), NCS_OK);
    assert_int_equal(name_check_label("name", "K\xfchlung"), NCS_INVALID);
}

static void a_star_stands_for_any_run(void **state) {
    (void)state;
    static const char *const matching[][2] = {
        {"", ""},     {"*", ""},        {"**", "a"},       {"a*", "a"},
        {"*b", "bb"}, {"*ab", "aabab"}, {"a*b*c", "abbc"},
    };
    static const char *const others[][2] = {
        {"", "a"}, {"a", ""}, {"a", "A"}, {"a", "ab"}, {"*b", "ba"}, {"a*a", "a"}, {"a.b", "axb"},
    };
    for (size_t i = 0; i < COUNT_OF(matching); i++)
        assert_true(name_matches(matching[i][0], matching[i][1]));
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_false(name_matches(others[i][0], others[i][1]));
}

static void many_stars_do_not_take_exponential_time(void **state) {
    (void)state;
    char pattern[NAME_MAX_WORD + 1] = "", name[NAME_MAX_WORD + 1] = "";
    memset(name, 'a', NAME_MAX_WORD);
    for (size_t i = 0; i < NAME_MAX_WORD; i++) pattern[i] = i % 2 ? 'a' : '*';
    assert_true(name_matches(pattern, name));
    pattern[NAME_MAX_WORD - 1] = 'b';
    assert_false(name_matches(pattern, name));
}

static void the_type_ranks_before_the_domain(void **state) {
    (void)state;
    static const char *const rising[][2] = {
        {"*", "*"},     {"AL*", "*"},          {"ALMA", "*"},        {"*", "f*"},
        {"ALMA", "f*"}, {"*", "fridge.Door*"}, {"*", "fridge.Door"}, {"ALMA", "fridge.Door"},
    };
    int previous = -1;
    for (size_t i = 0; i < COUNT_OF(rising); i++) {
        int rank = name_rank(rising[i][0], rising[i][1], "ALMA", "fridge.Door");
        assert_true(rank > previous);
        previous = rank;
    }
    assert_int_equal(name_rank("LAB", "*", "ALMA", "fridge.Door"), -1);
    assert_int_equal(name_rank("*", "Door", "ALMA", "fridge.Door"), -1);
}

static void folding_lowers_letters_and_nothing_else(void **state) {
    (void)state;
    assert_string_equal(name_fold("AZ_az-09.x@LAB").text, "az_az-09.x@lab");
    char endless[1000] = "";
    memset(endless, 'A', sizeof endless - 1);
    assert_int_equal(strlen(name_fold(endless).text), NAME_MAX_CHANNEL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_channel_name_is_a_word_with_an_optional_domain),
        cmocka_unit_test(each_kind_of_name_has_its_length),
        cmocka_unit_test(words_patterns_and_labels_allow_more_in_turn),
        cmocka_unit_test(a_star_stands_for_any_run),
        cmocka_unit_test(many_stars_do_not_take_exponential_time),
        cmocka_unit_test(the_type_ranks_before_the_domain),
        cmocka_unit_test(folding_lowers_letters_and_nothing_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
