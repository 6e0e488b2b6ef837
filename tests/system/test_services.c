/* Channels spread over several services, each of which stays the only home of its own. */
#include "tests/system/cli.h"
#include "tests/system/http.h"
#include "tests/system/keys.h"

#define SPREAD "Channels:\n  CONTROL_*: control\nDomains:\n  ALARMS: alarms\nDefault: main\n"

static process *start_named(site *s, const char *name) {
    return site_start_service(s, ARGS("--name", name));
}

static void reassign(site *s, const char *yaml) {
    site_write(s, "cdb/services.yaml", yaml);
    keys_reload(s->naming);
}

static const char *home_of(site *s, const char *channel) {
    return report_text(site_info(s, channel), "service");
}

static ncs_status try_supplier(ncs_client *client, const char *channel) {
    ncs_supplier *supplier = NULL;
    return ncs_supplier_open(client, channel, NULL, &supplier);
}

static void create(ncs_client *client, const char *channel) {
    ncs_supplier *supplier = open_supplier(client, channel, NULL, NULL);
    send_samples(supplier, 1, 1);
    assert_ok(ncs_supplier_close(&supplier));
}

static void await_entries(site *s, size_t channels) {
    WAIT_UNTIL(json_array_size(site_names(s)) == 2 * channels);
}

static json_t *overview_of(site *s, ncs_client *client) {
    char *text = NULL;
    assert_ok(ncs_admin_overview(client, &text));
    json_t *all = site_parse(s, text);
    ncs_free(text);
    return all;
}

static void one_client_uses_channels_on_many(site *s) {
    const char *const homes[][2] = {
        {"CONTROL_mount", "control"}, {"fire@ALARMS", "alarms"}, {"fridge", "main"}};
    site_write(s, "cdb/services.yaml", SPREAD);
    site_start_naming(s, NULL);
    ncs_client *client = site_client(s, NULL);
    for (size_t i = 0; i < 3; i++) {
        start_named(s, homes[i][1]);
        recorder *seen = recorder_new(s);
        ncs_consumer *consumer = open_listener(client, homes[i][0], NULL, seen);
        send_samples(open_supplier(client, homes[i][0], NULL, NULL), 1, 5);
        drain_consumer(consumer);
        assert_samples(seen, 1, 5);
    }
    json_t *listed = json_lines(s, run_ncs(s, 0, "ls", "--json").out);
    assert_int_equal(json_array_size(listed), 3);
    const char *top = run_ncs(s, 0, "top", "--once").out;
    for (size_t i = 0; i < 3; i++) {
        assert_string_equal(report_text(json_array_get(listed, i), "service"), homes[i][1]);
        assert_contains(top, homes[i][0]);
    }
}

static void a_service_that_is_not_running_is_named_and_hides_no_other(site *s) {
    site_write(s, "cdb/services.yaml", SPREAD);
    site_start_naming(s, NULL);
    start_named(s, "main");
    ncs_client *client = site_client(s, NULL);
    create(client, "fridge");
    assert_fails(try_supplier(client, "CONTROL_mount"), NCS_UNREACHABLE,
                 "service \"control\", which hosts channel \"CONTROL_mount\", is not running");

    outcome listed = run_ncs(s, 1, "ls", "--json");
    assert_int_equal(json_array_size(json_lines(s, listed.out)), 1);
    assert_contains(listed.err, "\"control\" is not running");
    assert_contains(listed.err, "\"alarms\" is not running");
    char *text = NULL;
    assert_fails(ncs_admin_channels(client, &text), NCS_UNREACHABLE, "\"control\" is not running");
    assert_null(text);
    assert_json(s, json_array_get(json_object_get(overview_of(s, client), "services"), 0),
                "{\"service\": \"alarms\", \"endpoint\": null, \"up\": false, \"error\": \"service "
                "\\\"alarms\\\" is not running; start it with \\\"ncservice --name alarms\\\"\"}");
    assert_contains(run_ncs(s, 0, "top", "--once").out, "Service control is down");

    const char *health = http_url(s, site_start_browser(s, NULL), "healthz");
    WAIT_UNTIL(count_text(http_get(s, health).body, "--name control") &&
               count_text(http_get(s, health).body, "--name alarms"));
    assert_int_equal(http_get(s, health).status, 503);
    start_named(s, "control");
    reassign(s, "Channels:\n  CONTROL_*: control\nDefault: main\n");
    WAIT_UNTIL(http_get(s, health).status == 200);
    run_ncs(s, 0, "ls");
}

static void frozen_services_hide_no_other(site *s) {
    site_write(s, "cdb/services.yaml", SPREAD);
    site_start_naming(s, NULL);
    process *frozen[] = {start_named(s, "alarms"), start_named(s, "control")};
    start_named(s, "main");
    create(site_client(s, NULL), "fridge");
    for (size_t i = 0; i < 2; i++) process_freeze(frozen[i]);
    outcome listed = run_ncs(s, 1, "ls");
    assert_contains(listed.out, "fridge");
    assert_contains(listed.err, "service \"alarms\"");
    assert_contains(listed.err, "service \"control\"");
    for (size_t i = 0; i < 2; i++) process_kill(frozen[i]);
}

/* Leaves "mount" on the service "old", which is returned, with a tree that gives it to "new". */
static process *move_a_live_channel(site *s, ncs_client **client) {
    site_write(s, "cdb/services.yaml", "Default: old\n");
    site_start_naming(s, NULL);
    start_named(s, "new");
    process *old = start_named(s, "old");
    *client = site_client(s, NULL);
    create(*client, "mount");
    await_entries(s, 1);
    reassign(s, "Default: new\n");
    return old;
}

static void a_moved_channel_stays_until_it_is_destroyed(site *s) {
    ncs_client *client = NULL;
    move_a_live_channel(s, &client);
    create(client, "mount");
    create(client, "dome");
    assert_string_equal(home_of(s, "mount"), "old");
    assert_string_equal(home_of(s, "dome"), "new");
    assert_fails(try_supplier(client, "MOUNT"), NCS_CONFLICT, "letter case from channel \"mount\"");
    assert_int_equal(json_array_size(site_channels(s)), 2);

    assert_ok(ncs_admin_destroy(client, "mount"));
    await_entries(s, 1);
    create(client, "mount");
    assert_string_equal(home_of(s, "mount"), "new");
}

static void a_moved_channel_waits_for_its_service_until_that_is_given_up(site *s) {
    site_configure(s, "mount", "EventReliability: Persistent\n");
    ncs_client *client = NULL;
    process_kill(move_a_live_channel(s, &client));
    await_entries(s, 0);
    assert_fails(try_supplier(client, "mount"), NCS_UNREACHABLE, "service \"old\", which hosts");
    assert_refused(s, 1, "\"old\" is not running", "ls");
    process *old = start_named(s, "old");
    assert_string_equal(home_of(s, "mount"), "old");

    process_kill(old);
    await_entries(s, 0);
    reassign(s, "Channels:\n  dome: old\nDefault: new\n");
    assert_fails(try_supplier(client, "mount"), NCS_UNREACHABLE, "give its channels up");
    reassign(s, "Default: new\n");
    create(client, "mount");
    assert_string_equal(home_of(s, "mount"), "new");
}

static void daemons_whose_trees_disagree_make_no_channel(site *s) {
    const char *first = s->naming_endpoint, *second = site_reserve_endpoint(s);
    site_write(s, "cdb/services.yaml", "Default: old\n");
    site_write(s, "other/services.yaml", "Default: old\n");
    site_start_naming(s, NULL);
    process *other = site_start_naming_at(s, second, site_format(s, "%s/other", s->folder), NULL);
    site_list_naming(s, first, second);
    start_named(s, "old");
    start_named(s, "new");
    process_await_err(s->naming, "\"old\" is at");
    process_await_err(s->naming, "\"new\" is at");
    process_await_err(other, "\"old\" is at");
    process_await_err(other, "\"new\" is at");
    ncs_client *client = site_client(s, NULL);
    create(client, "mount");
    /* Either may be the only one that is heard in time. */
    WAIT_UNTIL(strstr(run_ncs(s, 0, "names", "--naming", first).out, "mount"));
    WAIT_UNTIL(strstr(run_ncs(s, 0, "names", "--naming", second).out, "mount"));

    site_write(s, "other/services.yaml", "Default: new\n");
    keys_reload(other);
    /* Asking creates nothing, so it may be repeated if a daemon is too slow to be heard. */
    char *text = NULL;
    WAIT_UNTIL(ncs_admin_info(client, "dome", &text) == NCS_UNREACHABLE &&
               strstr(ncs_last_error(), "disagree"));
    assert_contains(
        ncs_last_error(),
        site_format(s, "%s gives it to service \"old\", and %s to \"new\"", first, second));
    create(client, "mount");
    assert_string_equal(home_of(s, "mount"), "old");
    assert_int_equal(json_array_size(site_channels(s)), 1);
    reassign(s, "Default: new\n");
    create(client, "dome");
    assert_string_equal(home_of(s, "dome"), "new");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(one_client_uses_channels_on_many),
        SITE_TEST(a_service_that_is_not_running_is_named_and_hides_no_other),
        SITE_TEST(frozen_services_hide_no_other),
        SITE_TEST(a_moved_channel_stays_until_it_is_destroyed),
        SITE_TEST(a_moved_channel_waits_for_its_service_until_that_is_given_up),
        SITE_TEST(daemons_whose_trees_disagree_make_no_channel),
    };
    return RUN_TESTS(tests);
}
