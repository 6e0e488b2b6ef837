/* Which files make up a tree, and looking channels up in it. */
#include "tests/unit/cdb/fixture.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"

static void no_tree_is_an_empty_tree(void **state) {
    fixture *f = *state;
    cdb *unnamed = NULL;
    assert_int_equal(cdb_load(NULL, NULL, NULL, &unnamed), NCS_OK);
    assert_loads(f);
    const cdb *trees[] = {NULL, unnamed, f->tree};
    for (size_t i = 0; i < COUNT_OF(trees); i++) {
        assert_ptr_equal(cdb_settings(trees[i], "a"), &settings_default);
        assert_string_equal(cdb_service(trees[i], "a@B"), "default");
        assert_int_equal(cdb_check_case(trees[i], "a"), NCS_OK);
        assert_int_equal(cdb_channel_count(trees[i]), 0);
    }
    cdb_free(&unnamed);
    assert_null(unnamed);
}

static void the_sample_tree_loads(void **state) {
    fixture *f = *state;
    assert_int_equal(cdb_load("cdb", NULL, NULL, &f->tree), NCS_OK);
    const settings *fridge = cdb_settings(f->tree, "fridge");
    assert_int_equal(fridge->event_count, 1);
    assert_string_equal(fridge->events[0].type, "TemperatureDataBlockEvent");
    assert_int_equal(fridge->events[0].max_process_time, SECOND);
    assert_string_equal(cdb_service(f->tree, "fridge"), "default");
}

static void a_missing_folder_is_an_error(void **state) {
    fixture *f = *state;
    assert_int_equal(cdb_load(fixture_path(f, "nowhere"), NULL, NULL, &f->tree), NCS_INVALID);
    assert_non_null(strstr(ncs_last_error(), "nowhere: cannot read the configuration folder"));
}

static void channels_are_listed_by_name_whatever_their_ending(void **state) {
    fixture *f = *state;
    put(f, "Channels/b.v2.YML", "MaxConsumers: 3");
    put(f, "Channels/a-b.yml", "MaxConsumers: 2");
    put(f, "Channels/a.yaml", "MaxConsumers: 1");
    put(f, "Channels/README.yaml", "MaxConsumers: 4");
    assert_loads(f);
    static const char *const names[] = {"a", "a-b", "b.v2", "README"};
    assert_int_equal(cdb_channel_count(f->tree), COUNT_OF(names));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_string_equal(cdb_channel_name(f->tree, i), names[i]);
        assert_int_equal(cdb_settings(f->tree, names[i])->max_consumers, i + 1);
    }
}

static void settings_go_by_the_name_before_the_domain(void **state) {
    fixture *f = *state;
    put(f, "channels/fridge.yaml", "MaxConsumers: 1");
    assert_loads(f);
    assert_int_equal(cdb_settings(f->tree, "fridge@LAB")->max_consumers, 1);
    assert_ptr_equal(cdb_settings(f->tree, "fridges"), &settings_default);
    assert_ptr_equal(cdb_settings(f->tree, "frid@ge"), &settings_default);
}

static void a_name_in_another_case_conflicts_with_the_file(void **state) {
    fixture *f = *state;
    put(f, "channels/Fridge.yaml", "");
    assert_loads(f);
    assert_int_equal(cdb_check_case(f->tree, "Fridge@LAB"), NCS_OK);
    assert_int_equal(cdb_check_case(f->tree, "freezer"), NCS_OK);
    assert_int_equal(cdb_check_case(f->tree, "fridge@LAB"), NCS_CONFLICT);
    assert_non_null(strstr(ncs_last_error(), "configured channel \"Fridge\""));
}

static void a_file_that_would_be_ignored_is_an_error(void **state) {
    static const char *const cases[][2] = {
        {"fridge.yaml", "fridge.yaml: this is not read: a configuration folder holds"},
        {"fridge.json", "fridge.json: this is not read"},
        {"service.yaml", "service.yaml: this is not read; did you mean \"services.yaml\"?"},
        {"services.yam", "did you mean \"services.yaml\"?"},
        {"services.yaml.txt", "did you mean \"services.yaml\"?"},
        {"services", "did you mean \"services.yaml\"?"},
        {"channels.yaml", "channels.yaml: this is not read: a configuration folder holds"},
        {"channel/fridge.yaml", "channel: this is not read; did you mean \"channels\"?"},
        {"cdb/channels/fridge.yaml", "cdb: this is not read"},
        {"MACI/Channels/fridge/fridge.xml", "MACI: this is not read"},
        {"channels", "channels: cannot read the configuration folder"},
        {"channels/lab/fridge.yaml", "channels/lab: folders in channels/ are not read"},
        {"channels/fridge", "channels/fridge: this is not read; name it CHANNEL.yaml"},
        {"channels/fridge.ymal", "name it CHANNEL.yaml"},
        {"channels/fridge.yaml.txt", "name it CHANNEL.yaml"},
        {"channels/fridge (copy).yaml", "must be named after its channel"},
        {"channels/.fridge.yaml", "must be named after its channel"},
        {"channels/.yaml", "must be named after its channel"},
        {"channels/fridge@LAB.yaml", "rename it to \"fridge.yaml\""},
        {"acces.yml", "acces.yml: this is not read; did you mean \"access.yaml\"?"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        wipe(*state);
        put(*state, cases[i][0], "");
        assert_problem(*state, cases[i][1]);
    }
}

static void two_files_for_one_thing_are_an_error(void **state) {
    static const char *const cases[][3] = {
        {"channels/a.yaml", "channels/a.yml", "channels/a.yml: \"a.yaml\" beside it"},
        {"channels/a.yaml", "channels/A.yaml", "channels/a.yaml: \"A.yaml\" beside it"},
        {"services.yaml", "Services.yml", "services.yaml: \"Services.yml\" beside it"},
        {"channels/a.yaml", "Channels/b.yaml", "channels: \"Channels\" beside it"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        wipe(*state);
        put(*state, cases[i][0], "");
        put(*state, cases[i][1], "");
        assert_problem(*state, cases[i][2]);
    }
}

static void clutter_is_not_an_error(void **state) {
    fixture *f = *state;
    static const char *const names[] = {
        "README.md",          "services.c",          "Makefile",
        "services.yaml~",     ".gitlab-ci.yml",      ".git/hooks.yaml",
        "data/channels.db",   "channels/README",     "channels/.a.yaml.swp",
        "channels/#a.yaml#",  "channels/.#a.yaml",   "channels/._a.yaml",
        "channels/.DS_Store", "channels/a.yaml.bak", "channels/a.yaml.dpkg-old",
        "channels/Thumbs.db",
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) put(f, names[i], "\x01 no YAML");
    assert_loads(f);
    assert_int_equal(cdb_channel_count(f->tree), 0);
}

static void links_are_followed_and_only_regular_files_are_read(void **state) {
    fixture *f = *state;
    put(f, "channels/a.yaml", "MaxConsumers: 1");
    assert_int_equal(symlink("a.yaml", fixture_path(f, "channels/b.yaml")), 0);
    assert_loads(f);
    assert_int_equal(cdb_settings(f->tree, "b")->max_consumers, 1);

    assert_int_equal(symlink("gone.yaml", fixture_path(f, "channels/c.yaml")), 0);
    assert_int_equal(mkfifo(fixture_path(f, "channels/d.yaml"), 0600), 0);
    assert_problem(f, "c.yaml: cannot read the file: No such file");
    assert_problem(f, "d.yaml: cannot read the file: it is not a regular file");
}

static void all_problems_are_told_and_the_first_is_the_error(void **state) {
    fixture *f = *state;
    put(f, "channels/a.yaml", "MaxConsumers: x\nMaxSuppliers: y\n");
    put(f, "channels/b.yaml", "{");
    put(f, "services.yaml", "Defualt: main\n");
    assert_int_equal(load(f), NCS_INVALID);
    assert_int_equal(f->problem_count, 4);
    assert_non_null(strstr(ncs_last_error(), "/channels/a.yaml:1: MaxConsumers"));
}

static void a_service_is_chosen_by_channel_then_domain_then_default(void **state) {
    fixture *f = *state;
    put(f, "services.yml",
        "default: rest\n"
        "DOMAINS: {LAB: lab, ARCHIVE*: archive}\n"
        "Channels:\n"
        "  CONTROL_FAST: fast\n"
        "  CONTROL_*@TEST: test\n"
        "  CONTROL_*: control\n"
        "  '*_LOG': logging\n");
    assert_loads(f);
    static const char *const cases[][2] = {
        {"CONTROL_FAST", "fast"},   {"CONTROL_FAST@LAB", "fast"},
        {"CONTROL_A@TEST", "test"}, {"CONTROL_LOG", "control"},
        {"control_a", "control"},   {"A_LOG@LAB", "logging"},
        {"fridge@LAB", "lab"},      {"a@ARCHIVE2", "archive"},
        {"fridge@LABS", "rest"},    {"LAB", "rest"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(cdb_service(f->tree, cases[i][0]), cases[i][1]);
}

static void a_bad_service_map_is_refused(void **state) {
    static const char *const cases[][2] = {
        {"Defualt: a\n", "services.yaml:1: unknown key \"Defualt\"; did you mean \"Default\"?"},
        {"Default: a\ndefault: b\n", "services.yaml:2: duplicate key"},
        {"Default: two words\n", "bad service name"},
        {"Channels:\n  A:\n", "services.yaml:2: A has no value"},
        {"Channels:\n  A?: a\n", "services.yaml:2: bad channel pattern"},
        {"Channels:\n  A@: a\n", "the domain is empty"},
        {"Channels:\n  *_LOG: a\n", "services.yaml:2: YAML aliases are not allowed"},
        {"Channels:\n  *: a\n", "put a pattern that starts with * in quotes"},
        {"Channels:\n  A*: a\n  AB*@C: b\n", "3: \"AB*@C\" would never apply, as line 2 matches"},
        {"Domains:\n  LAB: a\n  lab: b\n", "services.yaml:3: duplicate key \"lab\""},
        {"Domains:\n  '@LAB': a\n", "bad domain \"@LAB\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        put(*state, "services.yaml", cases[i][0]);
        assert_problem(*state, cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TREE_TEST(no_tree_is_an_empty_tree),
        TREE_TEST(the_sample_tree_loads),
        TREE_TEST(a_missing_folder_is_an_error),
        TREE_TEST(channels_are_listed_by_name_whatever_their_ending),
        TREE_TEST(settings_go_by_the_name_before_the_domain),
        TREE_TEST(a_name_in_another_case_conflicts_with_the_file),
        TREE_TEST(a_file_that_would_be_ignored_is_an_error),
        TREE_TEST(two_files_for_one_thing_are_an_error),
        TREE_TEST(clutter_is_not_an_error),
        TREE_TEST(links_are_followed_and_only_regular_files_are_read),
        TREE_TEST(all_problems_are_told_and_the_first_is_the_error),
        TREE_TEST(a_service_is_chosen_by_channel_then_domain_then_default),
        TREE_TEST(a_bad_service_map_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
