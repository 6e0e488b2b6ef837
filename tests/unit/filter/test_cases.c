/* The tables of cases, and the examples of the users' page. */
#include "tests/unit/filter/fixture.h"

#include <stdlib.h>

static void run_table(const specimen *lab, const char *path, size_t least) {
    char *table = read_file(path, NULL), *rest = table;
    size_t count = 0, wrong = 0;
    assert_string_equal(strsep(&rest, "\n"), "expression\texpected");
    for (char *expected = NULL; (expected = strsep(&rest, "\n")) && *expected; count++) {
        const char *text = strsep(&expected, "\t");
        assert_non_null(expected);
        verdict got = judge(lab, text);
        const char *result = strcmp(got.result, "match") == 0     ? "match"
                             : strcmp(got.result, "refused") == 0 ? "error"
                                                                  : "nomatch";
        if (strcmp(result, expected) == 0) continue;
        print_error("%s: %s instead of %s. %s\n", text, got.result, expected, got.message);
        wrong++;
    }
    free(table);
    assert_int_equal(wrong, 0);
    assert_true(count >= least);
}

static void every_case_has_its_result(void **state) {
    run_table(*state, "tests/data/filter/cases.tsv", 120);
}

static void every_corner_case_has_its_result(void **state) {
    run_table(*state, "tests/data/filter/more-cases.tsv", 240);
}

/* Cuts the next cell off a row of a Markdown table, without its backticks. */
static const char *next_cell(char **row) {
    char *cell = *row + strspn(*row, "| `"), *end = strstr(cell, " |");
    assert_non_null(end);
    *row = end + 1;
    end[end[-1] == '`' ? -1 : 0] = '\0';
    return cell;
}

/* Checks the second column of the table with this heading, and returns the number of its rows. */
static size_t run_page_table(const char *heading, bool messages) {
    char *page = read_file("docs/reference/filters.md", NULL);
    const char *json = strstr(page, "```json\n");
    char *rest = strstr(page, heading);
    assert_non_null(json);
    assert_non_null(rest);
    specimen event = specimen_of_lab();
    specimen_fill(&event, json + strlen("```json\n"));
    strsep(&rest, "\n");
    strsep(&rest, "\n");
    size_t count = 0;
    for (char *row = NULL; (row = strsep(&rest, "\n")) && *row == '|'; count++) {
        const char *text = next_cell(&row), *expected = next_cell(&row);
        verdict got = judge(&event, text);
        if (messages)
            assert_string_equal(got.message, expected);
        else
            assert_result(&event, text, expected);
    }
    specimen_free(&event);
    free(page);
    return count;
}

static void the_page_s_examples_have_their_results(void **state) {
    (void)state;
    assert_true(run_page_table("| Filter | Result |", false) >= 20);
}

static void the_page_s_messages_are_the_real_ones(void **state) {
    (void)state;
    assert_true(run_page_table("| Filter | Message |", true) >= 5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_case_has_its_result),
        cmocka_unit_test(every_corner_case_has_its_result),
        cmocka_unit_test(the_page_s_examples_have_their_results),
        cmocka_unit_test(the_page_s_messages_are_the_real_ones),
    };
    return cmocka_run_group_tests(tests, set_up_lab, tear_down_lab);
}
