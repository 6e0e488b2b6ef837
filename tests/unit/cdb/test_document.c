/* YAML as editors save it, and YAML that would hide a setting. */
#include "tests/unit/cdb/fixture.h"

#include <string.h>
#include <uchar.h>

#include "base/macros.h"

#define FILE_NAME "channels/a.yaml"

static void assert_limits(fixture *f, int consumers, int suppliers) {
    assert_loads(f);
    assert_int_equal(cdb_channel_count(f->tree), 1);
    assert_int_equal(cdb_settings(f->tree, "a")->max_consumers, consumers);
    assert_int_equal(cdb_settings(f->tree, "a")->max_suppliers, suppliers);
}

static void put_utf16(fixture *f, const char16_t *text, bool big_endian) {
    buffer bytes = {0};
    for (; *text; text++) {
        uint8_t pair[2];
        pair[big_endian] = (uint8_t)*text;
        pair[!big_endian] = (uint8_t)(*text >> 8);
        buffer_append(&bytes, pair, sizeof pair);
    }
    put_bytes(f, FILE_NAME, bytes.data, bytes.size);
    buffer_free(&bytes);
}

static void other_ways_of_writing_read_like_the_clean_file(void **state) {
    static const char *const texts[] = {
        "\xef\xbb\xbfMaxConsumers: 3\nMaxSuppliers: 4\n",
        "MaxConsumers: 3\r\nMaxSuppliers: 4\r\n",
        "MaxConsumers: 3\rMaxSuppliers: 4",
        "%YAML 1.1\n---\nMaxConsumers: 3 # 25 °C\nMaxSuppliers: 4\n...\n",
        "---\n# nothing\n---\nMaxConsumers: 3\nMaxSuppliers: 4\n---\n",
        "  MaxConsumers :\t3  \n\n  'MaxSuppliers': \" 4 \"\n",
        "{\"MaxConsumers\": 3, \"MaxSuppliers\": 4}",
        "MaxConsumers: !!int 3\nMaxSuppliers: |\n  4\n",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        put(*state, FILE_NAME, texts[i]);
        assert_limits(*state, 3, 4);
    }
}

static void utf16_reads_like_the_clean_file(void **state) {
    for (int big_endian = 0; big_endian < 2; big_endian++) {
        put_utf16(*state, u"\ufeff# 25 °C\r\nMaxConsumers: 3\r\nMaxSuppliers: 4\r\n", big_endian);
        assert_limits(*state, 3, 4);
    }
}

static void a_file_without_content_gives_the_defaults(void **state) {
    static const char *const texts[] = {
        "", "\n\n", "# MaxConsumers: 3", "\xef\xbb\xbf", "\xff\xfe", "---\n", "{}", "null\n",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        put(*state, FILE_NAME, texts[i]);
        assert_limits(*state, 0, 0);
    }
}

static void an_encoding_error_has_its_line(void **state) {
    fixture *f = *state;
    put(f, FILE_NAME, "MaxConsumers: 3\r\n\r\n# 25 \xb0 warm\r\n");
    assert_problem(f, "a.yaml:3: bad encoding");
    assert_problem(f, "save the file as UTF-8");
    for (int big_endian = 0; big_endian < 2; big_endian++) {
        /* U+010A holds the byte of a line feed. */
        put_utf16(f, u"\ufeff# \u010a\n# \xdc00\n", big_endian);
        assert_problem(f, "a.yaml:2: bad encoding");
    }
    put_utf16(f, u"MaxConsumers: 3\n", false);
    assert_problem(f, "a.yaml:1: bad encoding");
}

static void yaml_that_could_hide_a_setting_is_refused(void **state) {
    static const char *const cases[][2] = {
        {"MaxConsumers: 3\n---\nMaxSuppliers: 4\n", "a.yaml:3: a second YAML document"},
        {"Events: &all\n  A: *all\n", "a.yaml:1: YAML anchors and aliases are not allowed"},
        {"\n<<: *base\n", "a.yaml:2: YAML aliases are not allowed"},
        {"MaxConsumers: !include 3\n", "a.yaml:1: this YAML tag is not allowed"},
        {"MaxConsumers: \"3\\0 4\"\n", "a.yaml:1: the text holds a NUL"},
        {"? [MaxConsumers]\n: 3\n", "a.yaml:1: a key must be a name"},
        {"- MaxConsumers: 3\n", "a.yaml:1: the file must hold \"Key: value\" lines, not a list"},
        {"MaxConsumers:3\n", "with a space after the colon, not \"MaxConsumers:3\""},
        {"MaxConsumers = 3\n", "a.yaml:1: the file must hold"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        put(*state, FILE_NAME, cases[i][0]);
        assert_problem(*state, cases[i][1]);
    }
}

static void a_syntax_error_points_at_the_line_to_mend(void **state) {
    static const char *const cases[][3] = {
        {"Events:\n\tA: {}\n", "a.yaml:2: bad YAML", "spaces, not tabs"},
        {"MaxConsumers: 3\n\tMaxSuppliers: 4\n", "a.yaml:2: bad YAML", "spaces, not tabs"},
        {"MaxConsumers: \"3\nMaxSuppliers: 4\n\n", "a.yaml:1: bad YAML", "check the quotes"},
        {"MaxConsumers: 3\nMaxSuppliers 4\n\nEvents:\n", "a.yaml:2: bad YAML", "Key: value"},
        {"#\u00a0\nMaxConsumers:\u00a03\n", "a.yaml:2: ", "no-break space"},
        {"MaxConsumers: 3\n MaxSuppliers: 4\n", "a.yaml:2: bad YAML", "indentation"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        put(*state, FILE_NAME, cases[i][0]);
        assert_problem(*state, cases[i][1]);
        assert_problem(*state, cases[i][2]);
    }
}

static void a_file_may_have_one_mebibyte(void **state) {
    static char text[MIB + 1];
    memset(text, '#', sizeof text);
    put_bytes(*state, FILE_NAME, text, MIB);
    assert_limits(*state, 0, 0);
    put_bytes(*state, FILE_NAME, text, MIB + 1);
    assert_problem(*state, "a.yaml: cannot read the file: it is larger than the limit of 1 MiB");
}

static void nesting_stops_at_sixteen_levels(void **state) {
    put(*state, FILE_NAME, "MaxConsumers: [[[[[[[[[[[[[[[]]]]]]]]]]]]]]]");
    assert_problem(*state, "takes a single value");
    put(*state, FILE_NAME, "MaxConsumers: [[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]");
    assert_problem(*state, "a.yaml:1: nested deeper than the limit of 16 levels");

    static char text[MIB];
    memset(text, '[', sizeof text);
    put_bytes(*state, FILE_NAME, text, sizeof text);
    assert_problem(*state, "nested deeper");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TREE_TEST(other_ways_of_writing_read_like_the_clean_file),
        TREE_TEST(utf16_reads_like_the_clean_file),
        TREE_TEST(a_file_without_content_gives_the_defaults),
        TREE_TEST(an_encoding_error_has_its_line),
        TREE_TEST(yaml_that_could_hide_a_setting_is_refused),
        TREE_TEST(a_syntax_error_points_at_the_line_to_mend),
        TREE_TEST(a_file_may_have_one_mebibyte),
        TREE_TEST(nesting_stops_at_sixteen_levels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
