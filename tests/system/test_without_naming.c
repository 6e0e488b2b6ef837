/* What a client and the commands can still do while naming is down. */
#include "tests/system/cli.h"

#define READING                                                                                    \
    "{\"channel\": \"a\", \"type\": \"" FRIDGE_TYPE "\", \"body\": {\"absolute_diff\": 2}}\n"

static json_t *info(site *s, ncs_client *client, const char *channel) {
    char *text = NULL;
    assert_ok(ncs_admin_info(client, channel, &text));
    json_t *report = site_parse(s, text);
    ncs_free(text);
    return report;
}

static void check_admin_calls(site *s, void (*take_down)(process *)) {
    site_configure(s, "c", "Groups: {farm: {Lax: true}}\n");
    site_start(s);
    /* Only a call that gives up on naming early can end. */
    ncs_client *client = site_client(
        s, &(ncs_client_options){sizeof(ncs_client_options), .timeout_ms = NCS_FOREVER});
    recorder *seen = recorder_new(s), *told = recorder_new(s);
    open_listener(client, "c", "gui", seen);
    ncs_supplier *supplier = open_supplier(client, "c", NULL, told);
    take_down(s->naming);

    assert_ok(ncs_admin_suspend(client, "c", "gui"));
    send_samples(supplier, 1, 3);
    assert_int_equal(report_integer(info(s, client, "c"), "accepted"), 3);
    assert_fails(ncs_admin_resume(client, "c", "nobody"), NCS_NOT_FOUND, "nobody");
    assert_ok(ncs_admin_kick(client, "c", "gui"));
    WAIT_UNTIL(recorder_states(seen, NCS_STATE_CLOSED) == 1);
    assert_ok(ncs_admin_destroy(client, "c"));
    WAIT_UNTIL(recorder_states(told, NCS_STATE_CLOSED) == 1);
}

static void an_attached_client_manages_its_channel_while_naming_is_dead(site *s) {
    check_admin_calls(s, process_kill);
}

static void an_attached_client_manages_its_channel_while_naming_is_frozen(site *s) {
    check_admin_calls(s, process_freeze);
    process_thaw(s->naming);
}

static void an_attached_client_finds_its_channel_where_naming_does_not(site *s) {
    /* The service registers only with the first naming daemon. */
    site_start(s);
    const char *second = site_reserve_endpoint(s);
    site_list_naming(s, s->naming_endpoint, second);
    ncs_client *client = site_client(s, NULL);
    send_samples(open_supplier(client, "c", NULL, NULL), 1, 3);
    process_kill(s->naming);

    site_write(s, "moved/services.yaml", "Channels: {c: other}\n");
    site_start_naming_at(s, second, site_format(s, "%s/moved", s->folder), NULL);
    char *text = NULL;
    assert_fails(ncs_admin_info(site_client(s, NULL), "c", &text), NCS_UNREACHABLE, "not running");
    assert_int_equal(report_integer(info(s, client, "c"), "accepted"), 3);

    site_start_service(s, ARGS("--name", "other"));
    assert_fails(ncs_admin_info(site_client(s, NULL), "c", &text), NCS_NOT_FOUND, "\"c\"");
    assert_int_equal(report_integer(info(s, client, "c"), "accepted"), 3);
}

static void start_two_services(site *s) {
    site_write(s, "cdb/services.yaml", "Channels: {a: other}\n");
    site_start(s);
    site_start_service(s, ARGS("--name", "other"));
}

static void any_channel_of_a_connected_service_is_found(site *s) {
    start_two_services(s);
    run_ncs(s, 0, "pub", "a", "T", "{}");
    run_ncs(s, 0, "pub", "b", "T", "{}");
    ncs_client *client = site_client(s, NULL);
    info(s, client, "a");
    info(s, client, "b");
    process_kill(s->naming);
    assert_string_equal(report_text(info(s, client, "a"), "service"), "other");
    assert_string_equal(report_text(info(s, client, "b"), "service"), "default");
    assert_fails(ncs_admin_destroy(client, "absent"), NCS_UNREACHABLE, "no naming daemon");
    assert_ok(ncs_admin_destroy(client, "a"));
}

static void run_stop_goes_on_waiting_when_naming_dies(site *s) {
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    recorder *seen = recorder_new(s);
    ncs_consumer_options options = recorder_consumer_options(seen, "worker");
    options.group = "farm";
    ncs_consumer *worker = NULL;
    assert_ok(ncs_consumer_open(client, "c", &options, &worker));
    assert_ok(ncs_subscribe(worker, SAMPLE, record_event, seen, NULL));
    assert_ok(ncs_consumer_ready(worker));
    recorder_hold(seen);
    send_samples(open_supplier(client, "c", NULL, NULL), 1, 1);
    process *stop = process_start(s, ARGS("ncs", "run", "stop", "c"));
    WAIT_UNTIL(
        report_flag(json_array_get(json_object_get(site_info(s, "c"), "groups"), 0), "stopped"));
    process_kill(s->naming);
    recorder_release(seen);
    assert_int_equal(process_wait(stop), 0);
}

/* An `ncs pub --events` to channel "b" that has published one event. Channel "a" has a schema. */
static process *start_relay(site *s, process **sub, const char *wait) {
    run_ncs(s, 0, "pub", "a", FRIDGE_TYPE, "{}", FRIDGE_PROTO);
    *sub = start_sub(s, "b", "--json");
    process *pub = process_start(s, ARGS("ncs", "pub", "b", "--events", "--wait", wait));
    process_write(pub, "{\"type\": \"First\"}\n");
    process_await_out(*sub, "First");
    return pub;
}

static void assert_succeeds(process *pub) {
    process_close_input(pub);
    assert_int_equal(process_wait(pub), 0);
}

static void pub_takes_new_types_while_naming_is_down(site *s) {
    site_start(s);
    process *sub = NULL, *pub = start_relay(s, &sub, "30s");
    process_kill(s->naming);
    process_write(pub, "{\"type\": \"Second\"}\n" READING);
    assert_succeeds(pub);
    process_await_out(sub, "Second");
    process_await_out(sub, "\"absolute_diff\":2");
}

static void pub_waits_for_a_schema_that_only_naming_can_find(site *s) {
    start_two_services(s);
    process *sub = NULL, *pub = start_relay(s, &sub, "30s");
    process_kill(s->naming);
    process_write(pub, READING);
    process_await_err(pub, "waiting for the schema");
    site_restart_naming(s);
    assert_succeeds(pub);
    process_await_out(sub, "\"absolute_diff\":2");
}

static void pub_gives_up_on_a_schema_after_its_wait(site *s) {
    start_two_services(s);
    process *sub = NULL, *pub = start_relay(s, &sub, "1s");
    process_kill(s->naming);
    process_write(pub, READING);
    assert_int_equal(process_wait(pub), 1);
    const char *error = strstr(process_err(pub), "line 2: ");
    assert_non_null(error);
    assert_contains(error, "channel \"a\" could not be asked for its schema: no naming daemon");
}

static void pub_takes_a_new_type_while_its_service_restarts(site *s) {
    site_start(s);
    process *sub = NULL, *pub = start_relay(s, &sub, "30s");
    process_kill(s->service);
    process_write(pub, "{\"type\": \"Second\"}\n");
    process_await_err(pub, "waiting for the schema");
    site_restart_service(s);
    assert_succeeds(pub);
    process_await_out(sub, "Second");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(an_attached_client_manages_its_channel_while_naming_is_dead),
        SITE_TEST(an_attached_client_manages_its_channel_while_naming_is_frozen),
        SITE_TEST(an_attached_client_finds_its_channel_where_naming_does_not),
        SITE_TEST(any_channel_of_a_connected_service_is_found),
        SITE_TEST(run_stop_goes_on_waiting_when_naming_dies),
        SITE_TEST(pub_takes_new_types_while_naming_is_down),
        SITE_TEST(pub_waits_for_a_schema_that_only_naming_can_find),
        SITE_TEST(pub_gives_up_on_a_schema_after_its_wait),
        SITE_TEST(pub_takes_a_new_type_while_its_service_restarts),
    };
    return RUN_TESTS(tests);
}
