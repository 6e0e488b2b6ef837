/* Files that cover channels by pattern, and how they merge. */
#include "tests/unit/cdb/fixture.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"

static const settings *of(const fixture *f, const char *channel) {
    assert_int_equal(cdb_prepare(f->tree, channel), NCS_OK);
    return cdb_settings(f->tree, channel);
}

static void assert_origin(const fixture *f, const char *channel, const char *key,
                          const char *file) {
    json_t *origins = cdb_origins(f->tree, channel);
    const char *found = json_string_value(json_object_get(origins, key));
    assert_string_equal(found ? found : "", file);
    json_decref(origins);
}

static void a_file_covers_its_patterns_and_not_its_own_name(void **state) {
    fixture *f = *state;
    put(f, "channels/antennas.yaml", "MaxConsumers: 3\nchannels: [ANT_*, mount]");
    assert_loads(f);
    static const char *const covered[] = {"ANT_01", "ant_02", "ANT_01@OSF", "mount"};
    for (size_t i = 0; i < COUNT_OF(covered); i++) {
        assert_int_equal(of(f, covered[i])->max_consumers, 3);
        assert_true(cdb_is_configured(f->tree, covered[i]));
    }
    assert_ptr_equal(of(f, "antennas"), &settings_default);
    assert_false(cdb_is_configured(f->tree, "antennas"));
    assert_false(cdb_is_configured(f->tree, "mount2"));
}

static void an_own_file_wins_key_by_key_even_with_a_default(void **state) {
    fixture *f = *state;
    put(f, "channels/antennas.yaml",
        "Channels: ANT_*\nMaxConsumers: 3\nKeepLast: true\nEventReliability: Persistent\n"
        "Groups: {g: {Lax: true, MaxDeliveries: 2}, h: }");
    put(f, "channels/ANT_07.yaml",
        "KeepLast: false\nRetention: 1h\nGroups: {g: {MaxDeliveries: 9}}");
    assert_loads(f);
    const settings *own = of(f, "ANT_07");
    assert_int_equal(own->max_consumers, 3);
    assert_false(own->keep_last);
    assert_int_equal(own->retention, 3600 * SECOND);
    assert_int_equal(own->group_count, 2);
    assert_true(own->groups[0].lax);
    assert_int_equal(own->groups[0].max_deliveries, 9);
    assert_int_equal(of(f, "ANT_08")->groups[0].max_deliveries, 2);
    assert_origin(f, "ANT_07", "KeepLast", "channels/ANT_07.yaml");
    assert_origin(f, "ANT_07", "Groups.g.Lax", "channels/antennas.yaml");
    assert_origin(f, "ANT_07", "ConnectionReliability", "channels/antennas.yaml");
    assert_origin(f, "ANT_07", "Timeout", "");
}

static int64_t process_time(const settings *values, const char *type) {
    for (size_t i = 0; i < values->event_count; i++)
        if (!strcmp(values->events[i].type, type))
            return values->events[i].max_process_time / SECOND;
    return -1;
}

static void types_merge_by_short_or_full_name_in_any_case(void **state) {
    fixture *f = *state;
    put(f, "channels/all.yaml",
        "Channels: '*'\nEvents:\n  lab.Door: {MaxProcessTime: 1}\n  Alarm: {MaxProcessTime: 3}\n"
        "  Plain:\n  Tick: {MaxProcessTime: 4}");
    put(f, "channels/c.yaml",
        "MaxProcessTime: 7\nEvents:\n  Door: {MaxProcessTime: 5}\n  lab.Alarm:\n  TICK:");
    assert_loads(f);
    const settings *values = of(f, "c");
    assert_int_equal(process_time(values, "lab.Door"), 5);
    assert_int_equal(process_time(values, "lab.Alarm"), 3);
    assert_int_equal(process_time(values, "Plain"), 7);
    assert_int_equal(process_time(values, "TICK"), 4);
    assert_int_equal(process_time(values, "Tick"), -1);
    assert_origin(f, "c", "Events.Plain.MaxProcessTime", "channels/c.yaml");
    assert_origin(f, "c", "Events.TICK.MaxProcessTime", "channels/all.yaml");
}

static void all_matching_patterns_apply_and_the_longest_wins(void **state) {
    fixture *f = *state;
    put(f, "channels/a.yaml", "Channels: '*'\nPriority: 1\nMaxConsumers: 1\nMaxSuppliers: 1");
    put(f, "channels/b.yaml", "Channels: '*_LOG*'\nPriority: 2\nMaxQueueLength: 2");
    put(f, "channels/c.yaml", "Channels: ANT_*\nPriority: 3\nMaxConsumers: 3");
    put(f, "channels/d.yaml", "Channels: '*_LOG'\nPriority: 4\nKeepLast: true");
    put(f, "channels/e.yaml", "Channels: ANT_1*\nPriority: 5");
    assert_loads(f);
    assert_int_equal(of(f, "x")->priority, 1);
    assert_int_equal(of(f, "x_LOG")->priority, 4);
    assert_int_equal(of(f, "ANT_1_LOG")->priority, 5);
    const settings *both = of(f, "ANT_2_LOG");
    assert_int_equal(both->priority, 3);
    assert_int_equal(both->max_consumers, 3);
    assert_int_equal(both->max_suppliers, 1);
    assert_int_equal(both->max_queue_length, 2);
    assert_true(both->keep_last);
}

static void merged_settings_are_checked_at_loading(void **state) {
    fixture *f = *state;
    put(f, "channels/antennas.yaml",
        "Channels: ANT_*\nEventReliability: Persistent\nRetention: 1h");
    put(f, "channels/ANT_1.yaml", "EventReliability: BestEffort");
    put(f, "channels/ANT_2.yaml", "EventReliability: BestEffort");
    assert_problem(f, "antennas.yaml:3: Retention needs \"EventReliability: Persistent\"; for "
                      "\"ANT_1\", EventReliability comes from");
    assert_int_equal(f->problem_count, 1);

    wipe(f);
    put(f, "channels/antennas.yaml",
        "Channels: ANT_*\nEventReliability: Persistent\nRetention: 1h");
    put(f, "channels/logs.yaml", "Channels: '*_DEBUG'\nEventReliability: BestEffort");
    assert_problem(f, "for \"ANT_*_DEBUG\"");
    put(f, "channels/both.yaml", "Channels: ANT_*_DEBUG\nRetention: 0");
    assert_loads(f);
    assert_int_equal(of(f, "ANT_1_DEBUG")->retention, 0);
    /* Here the two share the underscore, which loading does not foresee. */
    assert_int_equal(cdb_prepare(f->tree, "ANT_DEBUG"), NCS_INVALID);
    assert_non_null(strstr(ncs_last_error(), "for \"ANT_DEBUG\""));
}

static void a_bad_pattern_is_refused(void **state) {
    static const char *const cases[][2] = {
        {"Channels:", "Channels has no value"},
        {"Channels: []", "Channels has no value"},
        {"Channels: *_LOG", "in quotes"},
        {"Channels: ANT_?", "bad channel pattern"},
        {"Channels: ANT_*@OSF", "leave the domain out"},
        {"Channels: a, b", "as a list"},
        {"Channels: [a*, A*]", "is also at"},
        {"Channels: a\nchannels: b", "duplicate key"},
        {"Channel: a*", "did you mean \"Channels\""},
        {"Channels: a*\nRetention: 1h", "x.yaml:2: Retention needs"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        put(*state, "channels/x.yaml", cases[i][0]);
        assert_problem(*state, cases[i][1]);
    }
    buffer many = {0};
    buffer_printf(&many, "Channels:\n");
    for (int i = 0; i < 300; i++) buffer_printf(&many, "- a%d*\n", i);
    put_bytes(*state, "channels/x.yaml", many.data, many.size);
    buffer_free(&many);
    assert_problem(*state, "x.yaml:258: more than the limit of 256 patterns");
    put(*state, "channels/ANT_*.yaml", "");
    assert_problem(*state, "as in \"Channels: ANT_*\"");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TREE_TEST(a_file_covers_its_patterns_and_not_its_own_name),
        TREE_TEST(an_own_file_wins_key_by_key_even_with_a_default),
        TREE_TEST(types_merge_by_short_or_full_name_in_any_case),
        TREE_TEST(all_matching_patterns_apply_and_the_longest_wins),
        TREE_TEST(merged_settings_are_checked_at_loading),
        TREE_TEST(a_bad_pattern_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
