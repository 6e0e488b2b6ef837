/* Rates, troubles and history, from overviews read on a simulated clock. */
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "clients/monitor/figures.h"
#include "clients/monitor/snapshot.h"
#include "clients/monitor/trouble.h"
#include "tests/unit/unit.h"

/* A site with one service and one channel, which a test edits between readings. */
typedef struct rig {
    snapshot_builder known;
    int64_t now;
    json_t *overview, *service, *channel, *snapshot;
} rig;

static json_t *item(const json_t *object, const char *key, size_t index) {
    return json_array_get(json_object_get(object, key), index);
}

/* JSON is written here with single quotes. */
static json_t *parse(const char *text) {
    char copy[512];
    snprintf(copy, sizeof copy, "%s", text);
    for (char *at = copy; (at = strchr(at, '\''));) *at = '"';
    json_t *parsed = json_loads(copy, JSON_DECODE_ANY, NULL);
    assert_non_null(parsed);
    return parsed;
}

static void edit(json_t *object, const char *members) {
    assert_int_equal(json_object_update_new(object, parse(members)), 0);
}

static void expect(const json_t *value, const char *text) {
    json_t *wanted = parse(text);
    if (!json_equal(value, wanted))
        fail_msg("%s is not %s", json_dumps(value, JSON_ENCODE_ANY), text);
    json_decref(wanted);
}

static json_t *add(rig *r, const char *role, const char *members) {
    json_t *member = json_pack("{sI sb}", "id", (json_int_t)figure_length(r->channel, role) + 1,
                               "connected", true);
    edit(member, members);
    json_array_append_new(json_object_get(r->channel, role), member);
    return member;
}

static void read_after(rig *r, int64_t duration) {
    r->now += duration;
    const reading latest = {"tcp://n", json_deep_copy(r->overview), "silence", r->now, r->now};
    json_decref(r->snapshot);
    r->snapshot = snapshot_build(&r->known, &latest);
    json_decref(latest.overview);
    assert_non_null(r->snapshot);
}

static json_t *first(const rig *r, const char *array, const char *key) {
    return json_object_get(item(r->snapshot, array, 0), key);
}

static int setup(void **state) {
    rig *r = *state = calloc(1, sizeof *r);
    r->overview = parse("{'services': [{'service': 's', 'up': true, 'started': 'a'}], 'channels':"
                        " [{'channel': 'c', 'service': 's', 'created': 'a', 'accepted': 1000,"
                        " 'suppliers': [], 'consumers': [], 'groups': []}]}");
    r->service = item(r->overview, "services", 0);
    r->channel = item(r->overview, "channels", 0);
    return 0;
}

static int teardown(void **state) {
    rig *r = *state;
    snapshot_builder_free(&r->known);
    json_decref(r->overview);
    json_decref(r->snapshot);
    free(r);
    return 0;
}

static void a_rate_needs_two_readings_of_one_run(void **state) {
    rig *r = *state;
    read_after(r, SECOND);
    expect(first(r, "channels", "rate"), "null");
    expect(first(r, "services", "rate"), "null");
    edit(r->channel, "{'accepted': 1005}");
    read_after(r, 2 * SECOND);
    expect(first(r, "channels", "rate"), "2.5");
    expect(first(r, "services", "rate"), "2.5");

    const char *const restarts[] = {"{'accepted': 3}", "{'accepted': 9000, 'created': 'b'}"};
    for (size_t i = 0; i < 2; i++) {
        edit(r->channel, restarts[i]);
        if (i == 1) edit(r->service, "{'started': 'b'}");
        read_after(r, SECOND);
        expect(first(r, "channels", "rate"), "null");
        read_after(r, SECOND);
        expect(first(r, "channels", "rate"), "0.0");
    }
}

static void a_slow_rate_is_steady_and_a_fast_one_prompt(void **state) {
    rig *r = *state;
    for (int i = 0; i < 3 * TREND_STEPS; i++) {
        json_object_set_new(r->channel, "accepted", json_integer(i / 2));
        read_after(r, SECOND);
        if (i >= TREND_STEPS) expect(first(r, "channels", "rate"), "0.5");
    }
    for (int i = 0; i < TREND_STEPS; i++) read_after(r, SECOND);
    expect(first(r, "channels", "rate"), "0.0");
    edit(r->channel, "{'accepted': 114}");
    read_after(r, SECOND);
    expect(first(r, "channels", "rate"), "100.0");
    read_after(r, SECOND);
    expect(first(r, "channels", "rate"), "0.0");
}

static void namesakes_have_rates_of_their_own(void **state) {
    rig *r = *state;
    json_t *one = add(r, "consumers", "{'name': 'twin'}");
    json_t *other = add(r, "consumers", "{'name': 'twin', 'delivered': 50}");
    json_t *supplier = add(r, "suppliers", "{'name': 'twin'}");
    read_after(r, SECOND);
    edit(one, "{'delivered': 1}");
    edit(other, "{'delivered': 52}");
    edit(supplier, "{'published': 3}");
    read_after(r, SECOND);
    expect(first(r, "consumers", "rate"), "1.0");
    expect(json_object_get(item(r->snapshot, "consumers", 1), "rate"), "2.0");
    expect(json_object_get(json_array_get(first(r, "channels", "suppliers"), 0), "rate"), "3.0");
}

static void a_stall_is_a_backlog_that_does_not_move(void **state) {
    rig *r = *state;
    json_t *consumer = add(r, "consumers", "{'name': 'x'}");
    read_after(r, SECOND);
    read_after(r, 60 * SECOND);
    expect(first(r, "consumers", "trouble"), "[]");
    expect(first(r, "channels", "troubled"), "false");

    edit(consumer, "{'pending': 9, 'backlog_age': 20}");
    read_after(r, SECOND);
    read_after(r, TROUBLE_THRESHOLD - 1);
    expect(first(r, "consumers", "trouble"), "['behind']");
    read_after(r, 1);
    expect(first(r, "consumers", "trouble"), "['stalled']");
    expect(first(r, "channels", "troubled"), "true");

    edit(consumer, "{'delivered': 1}");
    json_t *newer = json_deep_copy(r->channel);
    assert_true(snapshot_complete_channel(&r->known, newer));
    expect(json_object_get(item(newer, "consumers", 0), "trouble"), "['behind']");
    json_decref(newer);
    edit(consumer, "{'backlog_age': 0.1}");
    read_after(r, SECOND);
    expect(first(r, "consumers", "trouble"), "[]");
}

static void a_handler_within_max_process_time_is_no_trouble(void **state) {
    rig *r = *state;
    edit(r->channel, "{'max_process_time': 60}");
    json_t *consumer = add(r, "consumers", "{'pending': 1, 'backlog_age': 59}");
    json_t *group = add(r, "groups",
                        "{'name': 'g', 'workers': [{'id': 7, 'connected': true, 'busy_for': 59}]}");
    read_after(r, SECOND);
    read_after(r, 58 * SECOND);
    expect(first(r, "consumers", "trouble"), "[]");
    assert_int_equal(figure_length(r->snapshot, "workers"), 0);
    edit(consumer, "{'backlog_age': 62}");
    edit(item(group, "workers", 0), "{'busy_for': 62}");
    read_after(r, 3 * SECOND);
    expect(first(r, "consumers", "trouble"), "['stalled']");
    expect(first(r, "workers", "trouble"), "['stalled']");
}

static void a_responder_that_finishes_no_request_is_stalled(void **state) {
    rig *r = *state;
    edit(r->channel, "{'responders': []}");
    json_t *responder = add(r, "responders", "{'pending': 1, 'busy_for': 2.9}");
    read_after(r, SECOND);
    assert_int_equal(figure_length(r->snapshot, "responders"), 0);
    edit(responder, "{'busy_for': 3.9}");
    read_after(r, SECOND);
    expect(first(r, "responders", "trouble"), "['stalled']");
    expect(first(r, "channels", "troubled"), "true");
    edit(r->channel, "{'max_process_time': 60}");
    read_after(r, SECOND);
    assert_int_equal(figure_length(r->snapshot, "responders"), 0);
}

static void what_pacing_holds_back_is_not_the_consumers_fault(void **state) {
    rig *r = *state;
    edit(r->channel, "{'pacing_interval': 60}");
    json_t *consumer = add(r, "consumers", "{'pending': 9, 'paced': 9, 'backlog_age': 59}");
    read_after(r, SECOND);
    read_after(r, 50 * SECOND);
    expect(first(r, "consumers", "trouble"), "[]");
    edit(consumer, "{'paced': 0, 'backlog_age': 60.5}");
    read_after(r, SECOND);
    expect(first(r, "consumers", "trouble"), "[]");
    edit(consumer, "{'delivered': 1, 'backlog_age': 63}");
    read_after(r, SECOND);
    expect(first(r, "consumers", "trouble"), "['behind']");

    edit(consumer, "{'backlog_age': 4}"); /* a full batch goes early */
    read_after(r, TROUBLE_THRESHOLD);
    expect(first(r, "consumers", "trouble"), "['stalled']");
}

static void incidents_count_while_they_are_recent(void **state) {
    rig *r = *state;
    json_t *old = add(r, "consumers", "{'discarded': 5, 'slow_handlers': 5, 'filter_errors': 5}");
    read_after(r, SECOND);
    expect(first(r, "consumers", "trouble"), "[]");
    edit(old, "{'discarded': 6, 'slow_handlers': 6, 'filter_errors': 6}");
    read_after(r, SECOND);
    read_after(r, TROUBLE_MEMORY - 1);
    expect(first(r, "consumers", "trouble"), "['discarding', 'slow', 'filter']");
    read_after(r, 1);
    expect(first(r, "consumers", "trouble"), "[]");

    add(r, "consumers", "{'slow_handlers': 1}");
    read_after(r, SECOND);
    expect(first(r, "consumers", "trouble"), "['slow']");
    edit(r->service, "{'started': 'b'}");
    edit(r->channel, "{'created': 'b'}");
    read_after(r, SECOND);
    expect(first(r, "consumers", "trouble"), "[]");
}

static void the_worst_come_first(void **state) {
    rig *r = *state;
    json_array_insert_new(json_object_get(r->overview, "channels"), 0,
                          parse("{'channel': 'a', 'service': 's', 'consumers': []}"));
    add(r, "consumers", "{'name': '7', 'pending': 1, 'backlog_age': 0.9}");
    add(r, "consumers", "{'name': '6', 'pending': 2, 'backlog_age': 0.1}");
    json_t *slow = add(r, "consumers", "{'name': '5'}");
    json_t *behind = add(r, "consumers", "{'name': '4', 'pending': 99, 'backlog_age': 99}");
    add(r, "consumers", "{'name': '3', 'suspended': true, 'pending': 99, 'backlog_age': 99}");
    add(r, "consumers", "{'name': '2', 'connected': false, 'pending': 99, 'backlog_age': 99}");
    add(r, "consumers", "{'name': '1', 'pending': 9, 'backlog_age': 5}");
    add(r, "consumers", "{'name': '0', 'pending': 1, 'backlog_age': 6}");
    read_after(r, SECOND);
    edit(slow, "{'slow_handlers': 1}");
    edit(behind, "{'delivered': 1}");
    read_after(r, TROUBLE_THRESHOLD);
    for (size_t i = 0; i < 8; i++) {
        assert_int_equal(*figure_text(item(r->snapshot, "consumers", i), "name"), '0' + i);
        assert_ptr_equal(json_array_get(first(r, "channels", "consumers"), i),
                         item(r->snapshot, "consumers", i));
    }
}

static json_t *group_trouble(rig *r) {
    read_after(r, TROUBLE_THRESHOLD);
    return json_object_get(json_array_get(first(r, "channels", "groups"), 0), "trouble");
}

static void groups_and_held_suppliers_trouble_their_channel(void **state) {
    rig *r = *state;
    json_t *group = add(r, "groups", "{'name': 'g', 'workers': []}");
    expect(group_trouble(r), "[]");
    edit(group, "{'discarded': 4, 'dismissed': 4}");
    expect(group_trouble(r), "[]");
    expect(json_object_get(r->snapshot, "groups"), "[]");
    edit(group, "{'pending': 1, 'backlog_age': 9}");
    expect(group_trouble(r), "['disconnected']");
    edit(group, "{'workers': [{'connected': true}]}");
    expect(group_trouble(r), "['stalled']");
    expect(first(r, "channels", "troubled"), "true");
    expect(first(r, "groups", "channel"), "'c'");
    edit(group, "{'pending': 0}");
    add(r, "suppliers", "{'waiting': 'the channel is full'}");
    expect(group_trouble(r), "[]");
    expect(first(r, "channels", "troubled"), "true");
}

static void retries_and_recent_failed_discards_are_failing(void **state) {
    rig *r = *state;
    json_t *consumer = add(r, "consumers", "{'discarded': 5, 'discards': {'failed': 5}}");
    read_after(r, SECOND);
    expect(first(r, "consumers", "trouble"), "[]");
    edit(consumer, "{'discarded': 6, 'discards': {'failed': 6}}");
    read_after(r, SECOND);
    read_after(r, TROUBLE_MEMORY - 1);
    expect(first(r, "consumers", "trouble"), "['failing', 'discarding']");
    read_after(r, 1);
    expect(first(r, "consumers", "trouble"), "[]");

    edit(consumer, "{'pending': 1, 'retrying': 1, 'backlog_age': 99}");
    read_after(r, SECOND);
    read_after(r, TROUBLE_MEMORY);
    expect(first(r, "consumers", "trouble"), "['failing']");
    edit(consumer, "{'pending': 2}");
    read_after(r, SECOND);
    read_after(r, TROUBLE_THRESHOLD);
    expect(first(r, "consumers", "trouble"), "['failing', 'stalled']");
}

static void dead_letters_are_a_trouble_until_they_are_gone(void **state) {
    rig *r = *state;
    json_t *group = add(r, "groups",
                        "{'workers': [{'connected': true}], 'dead': 1,"
                        " 'pending': 1, 'retrying': 1, 'backlog_age': 99}");
    add(r, "consumers", "{'dead': 2}");
    read_after(r, SECOND);
    expect(group_trouble(r), "['failing', 'dead-letters']");
    edit(group, "{'pending': 0, 'retrying': 0}");
    read_after(r, TROUBLE_MEMORY);
    expect(group_trouble(r), "['dead-letters']");
    expect(first(r, "consumers", "trouble"), "['dead-letters']");
    edit(group, "{'dead': 0}");
    expect(group_trouble(r), "[]");
}

static void a_service_that_vanishes_is_missed_for_a_time(void **state) {
    rig *r = *state;
    read_after(r, SECOND);
    edit(r->overview, "{'services': [], 'channels': []}");
    read_after(r, MISSING_SERVICE_MEMORY - 1);
    expect(first(r, "services", "up"), "false");
    expect(first(r, "services", "rate"), "null");
    assert_int_equal(table_count(&r->known.tracks), 0);
    read_after(r, 1);
    expect(json_object_get(r->snapshot, "services"), "[]");
}

static void a_first_burst_counts_and_a_slow_rate_ends_at_once(void **state) {
    rig *r = *state;
    read_after(r, SECOND);
    edit(r->channel, "{'channel': 'new', 'accepted': 3}");
    read_after(r, SECOND);
    expect(first(r, "channels", "rate"), "3.0");
    json_t *group = add(r, "groups", "{'rate': 3.0, 'workers': [{'rate': 3.0}]}");
    for (json_int_t total = 6; total < 30; total += 3) {
        json_object_set_new(r->channel, "accepted", json_integer(total));
        json_object_set_new(group, "events", json_integer(total));
        read_after(r, SECOND);
    }
    read_after(r, SECOND);
    expect(first(r, "channels", "rate"), "0.0");
    group = json_array_get(first(r, "channels", "groups"), 0);
    expect(json_object_get(group, "rate"), "0.0");
    expect(json_object_get(item(group, "workers", 0), "rate"), "0.0");
}

static void a_durable_consumer_that_is_away_is_trouble_only_with_a_backlog(void **state) {
    rig *r = *state;
    json_t *consumer = add(r, "consumers", "{'durable': 'd', 'connected': false}");
    read_after(r, SECOND);
    expect(first(r, "consumers", "trouble"), "[]");
    edit(consumer, "{'pending': 1}");
    read_after(r, SECOND);
    expect(first(r, "consumers", "trouble"), "['disconnected']");
}

static void a_loss_is_trouble_for_a_time_and_is_listed_for_longer(void **state) {
    rig *r = *state;
    edit(r->channel, "{'lost_others': [{'time': '1970-01-01T00:00:00Z', 'reason': 'timeout'}],"
                     " 'lost_consumers': [{'time': '1970-01-01T00:00:09Z', 'reason': 'kicked'}]}");
    read_after(r, TROUBLE_LOSS_MEMORY - SECOND);
    expect(first(r, "channels", "trouble"), "['lost-client']");
    expect(first(r, "lost", "reason"), "'kicked'");
    read_after(r, SECOND);
    expect(first(r, "channels", "trouble"), "[]");
    assert_int_equal(figure_length(r->snapshot, "lost"), 2);
    read_after(r, LOST_CLIENT_MEMORY);
    expect(json_object_get(r->snapshot, "lost"), "[]");
}

static void requests_with_no_reply_trouble_their_channel(void **state) {
    rig *r = *state;
    read_after(r, SECOND);
    edit(r->channel, "{'requests': {'maybe_begun': 1}}");
    read_after(r, SECOND);
    expect(first(r, "channels", "trouble"), "['unanswered']");
    read_after(r, TROUBLE_MEMORY);
    expect(first(r, "channels", "trouble"), "[]");
}

static json_t *points_of(rig *r, history_scope scope, const char *name) {
    json_t *points = NULL;
    assert_int_equal(history_points(&r->known.past, scope, name, &points), NCS_OK);
    json_object_set_new(r->snapshot, "points", points);
    return points;
}

static void history_is_bounded_and_shows_its_gaps(void **state) {
    rig *r = *state;
    for (int i = 1; i <= HISTORY_POINTS + 10; i++) {
        json_object_set_new(r->channel, "accepted", json_integer(2 * (json_int_t)i));
        json_object_set_new(r->channel, "pending", json_integer(i));
        read_after(r, SECOND);
    }
    json_decref(r->overview);
    r->overview = NULL;
    read_after(r, SECOND);
    expect(json_object_get(r->snapshot, "naming"),
           "{'endpoint': 'tcp://n', 'up': false, 'error': 'silence', 'daemons': []}");
    const char *const names[HISTORY_SCOPES] = {"", "s", "c"};
    for (history_scope scope = 0; scope < HISTORY_SCOPES; scope++) {
        json_t *points = points_of(r, scope, names[scope]);
        assert_int_equal(json_array_size(points), HISTORY_POINTS);
        expect(json_array_get(points, 0),
               "{'time': '1970-01-01T00:00:12.000000000Z', 'rate': 2.0, 'pending': 12}");
        expect(json_array_get(points, HISTORY_POINTS - 1),
               "{'time': '1970-01-01T00:05:11.000000000Z', 'rate': null, 'pending': null}");
    }
    for (int i = 1; i < HISTORY_POINTS; i++) read_after(r, SECOND);
    json_t *points = NULL;
    assert_int_equal(history_points(&r->known.past, HISTORY_CHANNEL, "c", &points), NCS_NOT_FOUND);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

static void a_channel_is_filling_well_before_its_limit_on_disk(void **state) {
    rig *r = *state;
    static const char *const well[] = {"{'disk': 740, 'disk_limit': 1000}",
                                       "{'disk': 0, 'disk_limit': 0}",
                                       "{'disk': 900, 'disk_limit': null}"};
    for (size_t i = 0; i < COUNT_OF(well); i++) {
        edit(r->channel, well[i]);
        read_after(r, SECOND);
        expect(first(r, "channels", "trouble"), "[]");
    }
    edit(r->channel, "{'disk': 750, 'disk_limit': 1000}");
    read_after(r, SECOND);
    expect(first(r, "channels", "trouble"), "['filling']");
    expect(first(r, "channels", "troubled"), "true");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_rate_needs_two_readings_of_one_run),
        TEST(a_slow_rate_is_steady_and_a_fast_one_prompt),
        TEST(namesakes_have_rates_of_their_own),
        TEST(a_stall_is_a_backlog_that_does_not_move),
        TEST(a_handler_within_max_process_time_is_no_trouble),
        TEST(a_responder_that_finishes_no_request_is_stalled),
        TEST(what_pacing_holds_back_is_not_the_consumers_fault),
        TEST(incidents_count_while_they_are_recent),
        TEST(the_worst_come_first),
        TEST(groups_and_held_suppliers_trouble_their_channel),
        TEST(retries_and_recent_failed_discards_are_failing),
        TEST(dead_letters_are_a_trouble_until_they_are_gone),
        TEST(a_channel_is_filling_well_before_its_limit_on_disk),
        TEST(a_service_that_vanishes_is_missed_for_a_time),
        TEST(a_first_burst_counts_and_a_slow_rate_ends_at_once),
        TEST(a_durable_consumer_that_is_away_is_trouble_only_with_a_backlog),
        TEST(a_loss_is_trouble_for_a_time_and_is_listed_for_longer),
        TEST(requests_with_no_reply_trouble_their_channel),
        TEST(history_is_bounded_and_shows_its_gaps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
