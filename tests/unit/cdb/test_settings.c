/* The keys of a channel's file, and their values. */
#include "tests/unit/cdb/fixture.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"
#include "cdb/settings.h"
#include "cdb/word.h"

static const settings *accepted(fixture *f, const char *text) {
    put(f, "channels/a.yaml", text);
    assert_loads(f);
    return cdb_settings(f->tree, "a");
}

static void refused(fixture *f, const char *text, const char *problem) {
    put(f, "channels/a.yaml", text);
    assert_problem(f, problem);
}

static void assert_json(const settings *values, const char *key, const char *text) {
    json_t *all = settings_to_json(values), *wanted = json_loads(text, JSON_DECODE_ANY, NULL);
    if (!json_equal(key ? json_object_get(all, key) : all, wanted))
        fail_msg("wanted %s but got %s", text, json_dumps(all, 0));
    json_decref(all);
    json_decref(wanted);
}

static const char defaults[] =
    "{\"MaxConsumers\": 0, \"MaxSuppliers\": 0, \"MaxQueueLength\": 0, \"RejectNewEvents\": true,"
    " \"MaxEventsPerConsumer\": 0, \"OrderPolicy\": \"AnyOrder\", \"DiscardPolicy\": \"AnyOrder\","
    " \"Priority\": 0, \"Timeout\": 0.0, \"StartTimeSupported\": false,"
    " \"StopTimeSupported\": false, \"MaximumBatchSize\": 0, \"PacingInterval\": 0.0,"
    " \"ConnectionReliability\": \"BestEffort\", \"EventReliability\": \"BestEffort\","
    " \"Retention\": 0.0, \"RetentionBytes\": 0, \"KeepLast\": false, \"MaxProcessTime\": 2.0,"
    " \"IntegrationLogs\": false, \"ExpectedInterval\": 0.0, \"Events\": {}, \"Groups\": {}}";

static void the_defaults_are_as_documented_and_may_be_written_out(void **state) {
    assert_json(&settings_default, NULL, defaults);
    assert_json(accepted(*state, defaults), NULL, defaults);
}

static void enforced_settings_are_read(void **state) {
    const settings *values = accepted(*state, "MaxConsumers: 3\nMaxSuppliers: '4'\n"
                                              "MaxProcessTime: 250 ms\nIntegrationLogs: \"Yes\"\n");
    assert_int_equal(values->max_consumers, 3);
    assert_int_equal(values->max_suppliers, 4);
    assert_int_equal(values->max_process_time, 250 * MILLISECOND);
    assert_true(values->integration_logs);
    assert_json(values, "MaxProcessTime", "0.25");
}

static void keys_and_choices_ignore_case_and_separators(void **state) {
    const settings *values =
        accepted(*state, "max_consumers: 1\nMAX-SUPPLIERS: 2\norderpolicy: any_order\n");
    assert_int_equal(values->max_consumers, 1);
    assert_int_equal(values->max_suppliers, 2);
}

static void every_key_parses_into_its_own_member(void **state) {
    (void)state;
    static const struct {
        const char *key, *text, *json;
    } cases[] = {
        {"MaxConsumers", "1", "1"},
        {"MaxSuppliers", "+2", "2"},
        {"MaxQueueLength", "010", "10"},
        {"RejectNewEvents", "off", "false"},
        {"MaxEventsPerConsumer", "2147483647", "2147483647"},
        {"OrderPolicy", "deadline-order", "\"DeadlineOrder\""},
        {"DiscardPolicy", "LIFO_ORDER", "\"LifoOrder\""},
        {"Priority", "-32767", "-32767"},
        {"Timeout", "1.5 h", "5400.0"},
        {"StartTimeSupported", "TRUE", "true"},
        {"StopTimeSupported", "1", "true"},
        {"MaximumBatchSize", "64", "64"},
        {"PacingInterval", "500ms", "0.5"},
        {"ConnectionReliability", "persistent", "\"Persistent\""},
        {"EventReliability", "Persistent", "\"Persistent\""},
        {"Retention", "1d", "86400.0"},
        {"RetentionBytes", "1.5 GiB", "1610612736"},
        {"KeepLast", "on", "true"},
        {"MaxProcessTime", "0.5", "0.5"},
        {"IntegrationLogs", "true", "true"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        size_t index = 0;
        settings values = settings_default;
        assert_int_equal(WORD_FIND("key", cases[i].key, channel_keys, &index), NCS_OK);
        assert_int_equal(setting_parse(&channel_keys[index], cases[i].text, &values), NCS_OK);
        assert_json(&values, cases[i].key, cases[i].json);
        for (const setting *other = channel_keys; other->name; other++) {
            if (other == &channel_keys[index] || setting_is_section(other)) continue;
            assert_int_equal(setting_get(other, &values), setting_get(other, &settings_default));
        }
    }
}

static void groups_are_read(void **state) {
    const settings *values =
        accepted(*state, "Groups:\n  farm: {}\n  display:\n    Lax: true\n    MaxDeliveries: 2\n");
    assert_json(values, "Groups",
                "{\"farm\": {\"Lax\": false, \"MaxDeliveries\": 5},"
                " \"display\": {\"Lax\": true, \"MaxDeliveries\": 2}}");
}

static void an_unknown_key_gets_the_nearest_spelling(void **state) {
    fixture *f = *state;
    refused(f, "# limits\n\nMaxQueLength: 5\n",
            "channels/a.yaml:3: unknown key \"MaxQueLength\"; did you mean \"MaxQueueLength\"?");
    refused(f, "max_consumer: 5\n", "did you mean \"MaxConsumers\"?");
    refused(f, "zzz: 5\n", "use one of MaxConsumers, MaxSuppliers,");
    refused(f, "\"Max\\e[31m\": 5\n", "unknown key \"Max\\x1b[31m\"");
}

static void a_duplicate_is_refused_in_any_spelling(void **state) {
    fixture *f = *state;
    refused(f, "MaxConsumers: 1\nMaxSuppliers: 1\nmax_consumers: 1\n",
            "a.yaml:3: duplicate key \"max_consumers\"; it is first set on line 1");
    refused(f, "Events:\nevents:\n", "a.yaml:2: duplicate key");
    refused(f, "Events:\n  Alarm: {}\n  ALARM: {}\n", "a.yaml:3: duplicate key \"ALARM\"");
    refused(f, "Events:\n  A:\n    MaxProcessTime: 1\n    maxprocesstime: 1\n", "a.yaml:4: dupl");
}

static void a_bad_value_is_refused_with_what_would_do(void **state) {
    static const char *const cases[][2] = {
        {"MaxConsumers: 80abc", "1: MaxConsumers: \"80abc\" is not a whole number from 0 to"},
        {"MaxConsumers: -1", "not a whole number"},
        {"MaxConsumers: 1.5", "not a whole number"},
        {"MaxConsumers: 10,000", "not a whole number"},
        {"MaxConsumers: 0x10", "not a whole number"},
        {"MaxConsumers: 99999999999999999999", "not a whole number"},
        {"Priority: 32768", "from -32767 to 32767"},
        {"IntegrationLogs: flase", "\"flase\" is neither true nor false"},
        {"IntegrationLogs: -1", "neither true nor false"},
        {"DiscardPolicy: FifoOder", "did you mean \"FifoOrder\"?"},
        {"OrderPolicy: LifoOrder", "OrderPolicy: unknown value \"LifoOrder\""},
        {"RetentionBytes: 500", "\"500\" is less than 64 KiB"},
        {"RetentionBytes: 1G", "RetentionBytes needs \"EventReliability: Persistent\""},
        {"Timeout: 30", "Timeout: \"30\" needs a unit"},
        {"MaxProcessTime: -1s", "is not a duration"},
        {"MaxProcessTime: soon", "is not a duration"},
        {"MaxConsumers:", "MaxConsumers has no value"},
        {"MaxConsumers: ~", "has no value"},
        {"MaxConsumers: ''", "has no value"},
        {"MaxConsumers: [1]", "takes a single value"},
        {"MaxConsumers:\n  MaxSuppliers: 1", "takes a single value"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) refused(*state, cases[i][0], cases[i][1]);
}

static void settings_that_contradict_each_other_are_refused(void **state) {
    fixture *f = *state;
    refused(f, "MaximumBatchSize: 10\n", "a.yaml:1: MaximumBatchSize needs a PacingInterval");
    refused(f, "MaximumBatchSize: 10\nPacingInterval: 0\n", "a.yaml:2: MaximumBatchSize needs");
    refused(f, "EventReliability: Persistent\nConnectionReliability: BestEffort\n",
            "a.yaml:2: ConnectionReliability must be Persistent");
    refused(f, "ConnectionReliability: Persistent\nRetention: 1h\n", "a.yaml:2: Retention needs");

    put(f, "channels/a.yaml",
        "MaximumBatchSize: 10\nPacingInterval: 1s\nEventReliability: Persistent\nRetention: 1h\n");
    load(f);
    assert_null(strstr((const char *)f->problems.data, "needs"));
    assert_null(strstr((const char *)f->problems.data, "must"));
}

static void a_type_has_its_own_times_or_the_channels(void **state) {
    const settings *values =
        accepted(*state, "Events:\n"
                         "  fridge.Door: {max_process_time: 0.5, ExpectedInterval: 0}\n"
                         "  Alarm:\n"
                         "MaxProcessTime: 7s\nExpectedInterval: 3s\n");
    assert_json(values, "Events",
                "{\"fridge.Door\": {\"MaxProcessTime\": 0.5, \"ExpectedInterval\": 0.0},"
                " \"Alarm\": {\"MaxProcessTime\": 7.0, \"ExpectedInterval\": 3.0}}");
}

static void entries_of_events_and_groups_are_checked(void **state) {
    static const char *const cases[][2] = {
        {"Events:\n  A: 1s\n", "a.yaml:2: A must hold \"Key: value\" lines"},
        {"Events:\n  A:\n  MaxProcessTime: 1s\n", "a.yaml:3: MaxProcessTime is directly under"},
        {"Events:\n  A:\n    Timeout: 1s\n", "a.yaml:3: unknown key \"Timeout\""},
        {"Events:\n  A*: {}\n", "a.yaml:2: bad type name \"A*\""},
        {"Events:\n  - A\n", "a.yaml:1: Events must hold \"Key: value\" lines, not a list"},
        {"Groups:\n  g:\n    Lax: maybe\n", "a.yaml:3: Lax: \"maybe\" is neither"},
        {"Groups:\n  g:\n    MaxDelivery: 2\n", "did you mean \"MaxDeliveries\"?"},
        {"Groups:\n  two words: {}\n", "bad group name"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) refused(*state, cases[i][0], cases[i][1]);
}

static void groups_are_shown_with_their_defaults(void **state) {
    (void)state;
    char name[] = "workers";
    group_settings group = group_settings_default;
    group.name = name;
    assert_json(&(settings){.groups = &group, .group_count = 1}, "Groups",
                "{\"workers\": {\"Lax\": false, \"MaxDeliveries\": 5}}");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TREE_TEST(the_defaults_are_as_documented_and_may_be_written_out),
        TREE_TEST(enforced_settings_are_read),
        TREE_TEST(keys_and_choices_ignore_case_and_separators),
        cmocka_unit_test(every_key_parses_into_its_own_member),
        TREE_TEST(groups_are_read),
        TREE_TEST(an_unknown_key_gets_the_nearest_spelling),
        TREE_TEST(a_duplicate_is_refused_in_any_spelling),
        TREE_TEST(a_bad_value_is_refused_with_what_would_do),
        TREE_TEST(settings_that_contradict_each_other_are_refused),
        TREE_TEST(a_type_has_its_own_times_or_the_channels),
        TREE_TEST(entries_of_events_and_groups_are_checked),
        cmocka_unit_test(groups_are_shown_with_their_defaults),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
