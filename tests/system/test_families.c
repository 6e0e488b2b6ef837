/* Settings files that cover channels by pattern, and sites that allow only configured channels. */
#include "tests/system/cli.h"
#include "tests/system/keys.h"

#define ONLY_CONFIGURED "OnlyConfiguredChannels: true\n"

static ncs_status try_supplier(ncs_client *client, const char *channel) {
    ncs_supplier *supplier = NULL;
    return ncs_supplier_open(client, channel, NULL, &supplier);
}

static void a_family_and_an_own_file_take_effect(site *s) {
    site_configure(s, "antennas", "Channels: ANT_*\nMaxSuppliers: 1\n");
    site_configure(s, "ANT_07", "MaxSuppliers: 2\n");
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    assert_ok(try_supplier(client, "ANT_01"));
    assert_fails(try_supplier(client, "ANT_01"), NCS_LIMIT, "MaxSuppliers is 1");
    assert_ok(try_supplier(client, "ANT_07"));
    assert_ok(try_supplier(client, "ANT_07"));
    assert_fails(try_supplier(client, "ANT_07"), NCS_LIMIT, "MaxSuppliers is 2");
}

static void files_that_clash_for_one_name_refuse_that_channel(site *s) {
    site_configure(s, "one", "Channels: A_*\nMaximumBatchSize: 5\nPacingInterval: 1s\n");
    site_configure(s, "other", "Channels: '*_BB'\nPacingInterval: 0\n");
    site_configure(s, "both", "Channels: A_*_BB\nMaximumBatchSize: 0\n");
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    assert_ok(try_supplier(client, "A_1_BB"));
    assert_fails(try_supplier(client, "A_BB"), NCS_INVALID, "other.yaml:2: MaximumBatchSize needs");
}

static void a_reload_changes_a_live_family(site *s) {
    site_configure(s, "antennas", "Channels: ANT_*\nMaxSuppliers: 1\n");
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    assert_ok(try_supplier(client, "ANT_01"));
    site_configure(s, "antennas", "Channels: [ANT_*, DV*]\nMaxSuppliers: 2\n");
    const char *out = run_ncs(s, 0, "reload").out;
    assert_contains(out, "channel ANT_*: MaxSuppliers was 1, and is 2\n");
    assert_contains(out, "channel DV*: the pattern was added\n");
    assert_ok(try_supplier(client, "ANT_01"));
    assert_fails(try_supplier(client, "ANT_01"), NCS_LIMIT, "MaxSuppliers is 2");

    site_configure(s, "antennas", "Channels: ANT_*\nOrderPolicy: PriorityOrder\n");
    process_signal(s->service, SIGHUP);
    process_await_err(s->service, "OrderPolicy of channel \"ANT_01\" cannot change");
}

static void show_and_check_name_the_files_and_the_patterns(site *s) {
    site_configure(s, "antennas", "Channels: ANT_*\nMaxSuppliers: 1\nKeepLast: true\n");
    site_configure(s, "ANT_07", "MaxSuppliers: 2\n");
    const char *table = squeezed(s, run_ncs(s, 0, "cdb", "show", "ANT_07", "--cdb", s->cdb).out);
    assert_contains(table, "\nMaxSuppliers 2 (default: 0) channels/ANT_07.yaml\n");
    assert_contains(table, "\nKeepLast true (default: false) channels/antennas.yaml\n");
    json_t *shown =
        json_lines(s, run_ncs(s, 0, "cdb", "show", "ANT_07", "--cdb", s->cdb, "--json").out);
    assert_json(
        s, json_object_get(json_array_get(shown, 0), "Files"),
        "{\"MaxSuppliers\": \"channels/ANT_07.yaml\", \"KeepLast\": \"channels/antennas.yaml\"}");
    assert_contains(run_ncs(s, 0, "cdb", "check", s->cdb).out, "1 channel and 1 pattern");
}

static void only_configured_channels_are_created(site *s) {
    site_write(s, "cdb/services.yaml", ONLY_CONFIGURED);
    site_configure(s, "fridge", "");
    site_configure(s, "antennas", "Channels: ANT_*\n");
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    ncs_consumer *consumer = NULL;
    assert_fails(ncs_consumer_open(client, "frigde", NULL, &consumer), NCS_NOT_FOUND,
                 "did you mean \"fridge\"?");
    assert_fails(try_supplier(client, "ATN_07"), NCS_NOT_FOUND, "did you mean \"ANT_07\"?");
    assert_fails(try_supplier(client, "AN_07"), NCS_NOT_FOUND, "did you mean \"ANT_07\"?");
    assert_fails(try_supplier(client, "weather"), NCS_NOT_FOUND, "add channels/weather.yaml");
    assert_ok(try_supplier(client, "fridge@OSF"));
    assert_ok(try_supplier(client, "ANT_07"));
}

static void a_channel_in_use_outlasts_the_rule_and_a_crash(site *s) {
    site_start(s);
    process *sub = start_sub(s, "weather", "--count=1");
    site_write(s, "cdb/services.yaml", ONLY_CONFIGURED);
    assert_contains(run_ncs(s, 0, "reload").out, "services.yaml changed");
    assert_refused(s, 1, "did you mean \"weather\"?", "pub", "waether", "T", "{}");
    run_ncs(s, 0, "sub", "weather", "--idle=1ms");
    site_restart_service(s);
    process_await_err(sub, "reconnected");
    run_ncs(s, 0, "pub", "weather", "T", "{}");
    assert_int_equal(process_wait(sub), 0);
}

static void a_stored_channel_is_not_locked_out(site *s) {
    site_start(s);
    process *sub = start_sub(s, "weather");
    process_freeze(sub);
    run_ncs(s, 0, "pub", "weather", "T", "{}");
    assert_int_equal(process_stop(s->service), 0);
    site_write(s, "cdb/services.yaml", ONLY_CONFIGURED);
    site_restart_service(s);
    run_ncs(s, 0, "pub", "weather", "T", "{}");
    assert_refused(s, 1, "OnlyConfiguredChannels", "pub", "other", "T", "{}");
    process_thaw(sub);
}

static void a_key_is_not_told_of_channels_that_it_may_not_see(site *s) {
    site_write(s, "cdb/services.yaml", ONLY_CONFIGURED);
    site_configure(s, "fridge", "");
    GRANT(s, "narrow", "Publish: frig*", "wide", "Publish: fri*");
    keys_start_site(s);
    assert_fails(try_supplier(keys_client(s, "wide", NULL), "frigde"), NCS_NOT_FOUND, "\"fridge\"");
    assert_fails(try_supplier(keys_client(s, "narrow", NULL), "frigde"), NCS_NOT_FOUND,
                 "add channels/frigde.yaml");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        EVERY_SITE_TEST(a_family_and_an_own_file_take_effect),
        EVERY_SITE_TEST(files_that_clash_for_one_name_refuse_that_channel),
        SITE_TEST(a_reload_changes_a_live_family),
        SITE_TEST(show_and_check_name_the_files_and_the_patterns),
        EVERY_SITE_TEST(only_configured_channels_are_created),
        SITE_TEST(a_channel_in_use_outlasts_the_rule_and_a_crash),
        SITE_TEST(a_stored_channel_is_not_locked_out),
        SITE_TEST(a_key_is_not_told_of_channels_that_it_may_not_see),
    };
    return RUN_TESTS(tests);
}
