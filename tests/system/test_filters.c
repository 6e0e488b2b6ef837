/* Filters on a live consumer: changing them, keeping them, and learning why one fails. */
#include "tests/system/scene.h"

static uint64_t add_filter(const scene *c, const char *expression) {
    uint64_t id = 0;
    assert_ok(ncs_filter_add(c->consumer, SAMPLE->name, NULL, expression, &id));
    assert_int_not_equal(id, 0);
    return id;
}

static ncs_status subscribe_where(const scene *c, recorder *r, const char *expression) {
    ncs_subscribe_options options = {.size = sizeof options, .filter = expression};
    return ncs_subscribe(c->consumer, SAMPLE, record_event, r, &options);
}

static void send_and_drain(const scene *c, int64_t first, int64_t last) {
    send_samples(c->supplier, first, last);
    drain_consumer(c->consumer);
}

static json_t *filters_in_info(const scene *c) {
    json_t *subscriptions = json_object_get(scene_info(c), "subscriptions");
    return json_object_get(json_array_get(subscriptions, 0), "filters");
}

static void filters_are_alternatives_and_are_removed_by_id(site *s) {
    scene c = scene_start(s, "");
    uint64_t low = add_filter(&c, "$number <= 3");
    uint64_t middle = add_filter(&c, "$number >= 3 and $number <= 4 or $number == 9");
    assert_int_not_equal(low, middle);
    send_and_drain(&c, 1, 10);
    assert_handled(&c, "1-4 9");

    assert_ok(ncs_filter_remove(c.consumer, low));
    assert_fails(ncs_filter_remove(c.consumer, low), NCS_NOT_FOUND, "filter");
    send_and_drain(&c, 1, 10);
    assert_handled(&c, "1-4 9 3-4 9");

    assert_ok(ncs_filter_remove(c.consumer, middle));
    send_and_drain(&c, 1, 10);
    assert_handled(&c, "1-4 9 3-4 9 1-10");
    assert_lost(&c, "");
}

static void subscribing_again_replaces_the_filters(site *s) {
    scene c = scene_start(s, "");
    uint64_t old = add_filter(&c, "$number == 1"), id = 0;
    ncs_subscribe_options options = {
        .size = sizeof options, .filter = "$number == 3", .filter_id = &id};
    assert_ok(ncs_subscribe(c.consumer, SAMPLE, record_event, c.seen, &options));
    assert_fails(ncs_filter_remove(c.consumer, old), NCS_NOT_FOUND, "filter");
    send_and_drain(&c, 1, 5);
    assert_ok(ncs_filter_remove(c.consumer, id));
    send_and_drain(&c, 6, 7);
    assert_handled(&c, "3 6-7");
}

static void a_filter_needs_a_subscription_and_applies_to_it_alone(site *s) {
    scene c = scene_start(s, "");
    assert_fails(ncs_filter_add(c.consumer, ALARM->name, NULL, "TRUE", NULL), NCS_NOT_FOUND,
                 ALARM->name);
    recorder *others = recorder_new(s);
    assert_ok(ncs_subscribe_all(c.consumer, record_event, others, NULL));
    add_filter(&c, "$number == 2");
    send_alarms(c.supplier, 4);
    send_and_drain(&c, 1, 3);
    assert_handled(&c, "2");
    assert_int_equal(recorder_count(others), 4);
}

static void a_filter_does_not_reach_back_to_events_already_owed(site *s) {
    scene c = scene_start(s, "");
    assert_ok(ncs_consumer_suspend(c.consumer));
    send_samples(c.supplier, 1, 3);
    add_filter(&c, "$number == 5");
    send_samples(c.supplier, 4, 6);
    assert_int_equal(report_integer(scene_info(&c), "pending"), 4);
    scene_resume(&c);
    assert_handled(&c, "1-3 5");
}

static void a_bad_filter_is_refused_with_its_column_and_changes_nothing(site *s) {
    scene c = scene_start(s, "");
    recorder *refused = recorder_new(s);
    assert_ok(subscribe_where(&c, c.seen, "$number > 3"));
    assert_fails(subscribe_where(&c, refused, "$number = 1"), NCS_INVALID, "column 9");
    assert_fails(ncs_filter_add(c.consumer, SAMPLE->name, NULL, "TRUE && TRUE", NULL), NCS_INVALID,
                 "column 6");
    assert_fails(ncs_filter_check("$a == 1 or or"), NCS_INVALID, "column 12");
    assert_ok(ncs_filter_check("$no_such_field == 1"));

    send_and_drain(&c, 1, 5);
    assert_handled(&c, "4-5");
    assert_int_equal(recorder_count(refused), 0);
    assert_int_equal(json_array_size(filters_in_info(&c)), 1);
}

static void filters_and_their_ids_survive_a_restart(site *s) {
    scene c = scene_start(s, "");
    uint64_t low = add_filter(&c, "$number <= 2");
    add_filter(&c, "$number >= 8");
    scene_restart(&c);
    send_and_drain(&c, 1, 10);
    assert_handled(&c, "1-2 8-10");
    assert_ok(ncs_filter_remove(c.consumer, low));
    send_and_drain(&c, 1, 10);
    assert_handled(&c, "1-2 8-10 8-10");
}

static void filters_survive_a_restart_under_a_suspended_consumer(site *s) {
    scene c = scene_start(s, "");
    add_filter(&c, "$number > 5");
    assert_ok(ncs_consumer_suspend(c.consumer));
    scene_restart(&c);
    send_samples(c.supplier, 1, 10);
    assert_int_equal(report_integer(scene_info(&c), "pending"), 5);
    assert_handled(&c, "");
    scene_resume(&c);
    assert_handled(&c, "6-10");
}

static void filters_changed_during_an_outage_apply_to_its_events(site *s) {
    scene c = scene_start(s, "");
    uint64_t old = add_filter(&c, "$number <= 2");
    process_kill(s->service);
    WAIT_UNTIL(recorder_states(c.seen, NCS_STATE_RECONNECTING) == 1);
    add_filter(&c, "$number >= 9");
    assert_ok(ncs_filter_remove(c.consumer, old));
    assert_fails(ncs_filter_add(c.consumer, SAMPLE->name, NULL, "1 +* 2", NULL), NCS_INVALID,
                 "column 4");
    publish_samples(c.supplier, 1, 9);
    scene_restart(&c);
    send_and_drain(&c, 10, 10);
    assert_handled(&c, "9-10");
}

static void a_filter_added_before_its_type_is_known_works_once_it_is(site *s) {
    site_start(s);
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = open_consumer(site_client(s, NULL), "fridge", "gui", seen);
    assert_ok(ncs_subscribe_bytes(consumer, SAMPLE->name, record_event, seen, NULL));
    assert_ok(ncs_filter_add(consumer, SAMPLE->name, NULL, "$number == 4", NULL));
    assert_ok(ncs_consumer_ready(consumer));
    assert_int_equal(report_length(site_info(s, "fridge"), "types"), 0);

    send_samples(open_supplier(site_client(s, NULL), "fridge", NULL, NULL), 1, 5);
    drain_consumer(consumer);
    assert_int_equal(recorder_count(seen), 1);
    assert_int_equal(recorder_event(seen, 0).count, 4);
    assert_int_equal(report_integer(site_consumer_info(s, "fridge", "gui"), "filter_errors"), 0);
}

static void each_supplier_s_events_are_read_by_its_own_version_of_the_type(site *s) {
    scene c = scene_start(s, "");
    ProtobufCMessageDescriptor *newer = site_alloc(s, sizeof *newer);
    *newer = probe__sample_with_unit__descriptor;
    newer->name = SAMPLE->name;
    newer->short_name = SAMPLE->short_name;
    Probe__SampleWithUnit sample = PROBE__SAMPLE_WITH_UNIT__INIT;
    sample.base.descriptor = newer;
    ncs_supplier *upgraded = open_supplier(site_client(s, NULL), "fridge", NULL, NULL);
    add_filter(&c, "exist $unit and $unit == 'K'");
    add_filter(&c, "exist $padding and $number > 20");

    for (int64_t round = 10; round <= 20; round += 10) {
        send_samples(c.supplier, round + 1, round + 1);
        for (sample.number = round + 3; sample.number <= round + 4; sample.number++) {
            sample.unit = sample.number == round + 3 ? "K" : "mK";
            assert_ok(ncs_publish(upgraded, &sample.base, NULL));
        }
        assert_ok(ncs_flush(upgraded, PATIENCE_MS));
    }
    drain_consumer(c.consumer);
    assert_handled(&c, "13 21 23");
    assert_int_equal(report_integer(scene_info(&c), "filter_errors"), 0);
}

static void a_failing_filter_is_counted_with_its_reason_and_warns_once(site *s) {
    scene c = scene_start(s, "");
    add_filter(&c, "$numbr > 0");
    add_filter(&c, "$number == 2");
    send_and_drain(&c, 1, 5);
    /* A change of the other filters must not make it news again. */
    add_filter(&c, "$number == 7");
    send_and_drain(&c, 6, 10);
    assert_handled(&c, "2 7");
    assert_lost(&c, "");

    assert_int_equal(report_integer(scene_info(&c), "filter_errors"), 10);
    json_t *failing = report_find(filters_in_info(&c), "expression", "$numbr > 0");
    assert_int_equal(report_integer(failing, "errors"), 10);
    assert_contains(report_text(failing, "last_error"), "did you mean \"number\"?");
    json_t *sound = report_find(filters_in_info(&c), "expression", "$number == 2");
    assert_int_equal(report_integer(sound, "errors"), 0);

    /* Warnings are logged in order, so this one shows that no earlier one is still on its way. */
    add_filter(&c, "$sorce > 0");
    send_and_drain(&c, 11, 11);
    WAIT_UNTIL(recorder_lines(c.seen, "warning: filter \"$sorce > 0\"") == 1);
    assert_int_equal(recorder_lines(c.seen, "warning: filter \"$numbr > 0\""), 1);
    assert_contains(recorder_line(c.seen, "$numbr"), "has no field \"numbr\"");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        EVERY_SITE_TEST(filters_are_alternatives_and_are_removed_by_id),
        EVERY_SITE_TEST(subscribing_again_replaces_the_filters),
        EVERY_SITE_TEST(a_filter_needs_a_subscription_and_applies_to_it_alone),
        EVERY_SITE_TEST(a_filter_does_not_reach_back_to_events_already_owed),
        EVERY_SITE_TEST(a_bad_filter_is_refused_with_its_column_and_changes_nothing),
        SITE_TEST(filters_and_their_ids_survive_a_restart),
        SITE_TEST(filters_survive_a_restart_under_a_suspended_consumer),
        SITE_TEST(filters_changed_during_an_outage_apply_to_its_events),
        EVERY_SITE_TEST(a_filter_added_before_its_type_is_known_works_once_it_is),
        EVERY_SITE_TEST(each_supplier_s_events_are_read_by_its_own_version_of_the_type),
        EVERY_SITE_TEST(a_failing_filter_is_counted_with_its_reason_and_warns_once),
    };
    return RUN_TESTS(tests);
}
