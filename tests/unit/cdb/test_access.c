/* Reading access.yaml, and what it then grants. */
#include "tests/unit/cdb/fixture.h"

#include "base/macros.h"

#define ONE "0000000000000000000000000000000000000001"
#define TWO "0000#0*&{}0[]:00<>@%0$!?^00000000000000+"
#define LISTED "Keys:\n  a:\n    PublicKey: \"" ONE "\"\n"

static void rights_go_by_key_and_pattern(void **state) {
    fixture *f = *state;
    put(f, "Access.yml",
        "keys:\n"
        "  mount computer:\n"
        "    public_key: \"" TWO "\"\n"
        "    publish: CONTROL_*\n"
        "    SUBSCRIBE:\n"
        "      - weather\n"
        "      - \"*@LAB\"\n"
        "    Admin: []\n"
        "  host:\n"
        "    PublicKey: " ONE "\n"
        "    Publish:\n"
        "    Register: [default, lab-*]\n");
    assert_loads(f);
    assert_int_equal(cdb_key_count(f->tree), 2);
    assert_string_equal(cdb_key_name(f->tree, TWO), "mount computer");
    const struct {
        const char *channel;
        right granted;
    } cases[] = {
        {"CONTROL_az", RIGHT_PUBLISH},
        {"control_az@SITE", RIGHT_PUBLISH},
        {"CONTROL_az@LAB", RIGHT_PUBLISH | RIGHT_SUBSCRIBE},
        {"weather", RIGHT_SUBSCRIBE},
        {"weather2", 0},
        {"LAB", 0},
        {"x@LAB2", 0},
        {"xCONTROL_az", 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (right asked = RIGHT_PUBLISH; asked <= RIGHT_ANY; asked++) {
            assert_int_equal(cdb_check_right(f->tree, TWO, asked, cases[i].channel),
                             asked & cases[i].granted ? NCS_OK : NCS_DENIED);
            assert_int_equal(cdb_check_right(f->tree, ONE, asked, cases[i].channel), NCS_DENIED);
        }
    }
    assert_int_equal(cdb_check_register(f->tree, ONE, "lab-2"), NCS_OK);
    assert_int_equal(cdb_check_register(f->tree, ONE, "lab"), NCS_DENIED);
    assert_int_equal(cdb_check_register(f->tree, TWO, "default"), NCS_DENIED);
}

static void a_key_that_is_not_listed_may_do_nothing_and_no_key_anything(void **state) {
    fixture *f = *state;
    put(f, "access.yaml", "");
    assert_loads(f);
    assert_true(cdb_has_access(f->tree));
    const cdb *trees[] = {NULL, f->tree};
    for (size_t i = 0; i < COUNT_OF(trees); i++) {
        assert_null(cdb_key_name(trees[i], ONE));
        assert_int_equal(cdb_check_key(trees[i], ""), NCS_DENIED);
        assert_int_equal(cdb_check_right(trees[i], ONE, RIGHT_ANY, "c"), NCS_DENIED);
        assert_int_equal(cdb_check_register(trees[i], ONE, "default"), NCS_DENIED);
        assert_int_equal(cdb_check_right(trees[i], NULL, RIGHT_ADMIN, "c"), NCS_OK);
        assert_int_equal(cdb_check_register(trees[i], NULL, "default"), NCS_OK);
    }
}

static void a_bad_file_is_refused_with_its_line(void **state) {
    const char *const cases[][2] = {
        {"Key:\n", "access.yaml:1: unknown key \"Key\"; did you mean \"Keys\"?"},
        {"Keys:\n  - a\n", "access.yaml:1: Keys must hold"},
        {"Keys:\n  a:\n    Publish: c\n", "access.yaml:2: \"a\" has no PublicKey"},
        {"Keys:\n  a:\n    PublicKey: a.key\n", "access.yaml:3: this is no public key"},
        {"Keys:\n  a:\n    PublicKey: " ONE "0\n", "access.yaml:3: this is no public key"},
        {LISTED "    Subcribe: c\n", "access.yaml:4: unknown key \"Subcribe\"; did you mean"},
        {LISTED "    Admin: c\n    admin: d\n", "access.yaml:5: duplicate key"},
        {LISTED "    Admin: *\n", "put a pattern that starts with * in quotes"},
        {LISTED "    Admin: c, d\n", "write several as a list"},
        {LISTED "    Admin:\n      - c\n      - d/e\n", "access.yaml:6: bad channel pattern"},
        {LISTED "    Admin: [[c]]\n", "access.yaml:4: Admin takes a single value"},
        {LISTED "    Admin: true\n", "access.yaml:4: Admin takes names or patterns"},
        {LISTED "    Publish: No\n", "access.yaml:4: Publish takes names or patterns"},
        {LISTED "    Register: a@b\n", "access.yaml:4: bad service name"},
        {LISTED "  A:\n", "access.yaml:4: duplicate key \"A\""},
        {LISTED "  b: {PublicKey: " ONE "}\n",
         "access.yaml:4: this key is already listed on line 3"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        put(*state, "access.yaml", cases[i][0]);
        assert_problem(*state, cases[i][1]);
    }
}

static void too_many_patterns_are_refused(void **state) {
    buffer text = {0};
    buffer_printf(&text, LISTED "    Admin: [");
    for (int i = 0; i < 50000; i++) buffer_printf(&text, "c,");
    buffer_printf(&text, "c]\n");
    put_bytes(*state, "access.yaml", text.data, text.size);
    buffer_free(&text);
    assert_problem(*state, "access.yaml:4: more than the limit of 50000 patterns");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TREE_TEST(rights_go_by_key_and_pattern),
        TREE_TEST(a_key_that_is_not_listed_may_do_nothing_and_no_key_anything),
        TREE_TEST(a_bad_file_is_refused_with_its_line),
        TREE_TEST(too_many_patterns_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
