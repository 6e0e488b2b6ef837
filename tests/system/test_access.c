/* Each right of access.yaml, granted, denied and revoked. */
#include <stdio.h>

#include "tests/system/cli.h"
#include "tests/system/keys.h"

static ncs_status try_supplier(ncs_client *client, const char *channel) {
    ncs_supplier *supplier = NULL;
    return ncs_supplier_open(client, channel, NULL, &supplier);
}

static ncs_status try_consumer(ncs_client *client, const char *channel,
                               ncs_consumer_options options) {
    ncs_consumer *consumer = NULL;
    options.size = sizeof options;
    return ncs_consumer_open(client, channel, &options, &consumer);
}

static json_t *listing(site *s, ncs_client *client, ncs_status (*list)(ncs_client *, char **)) {
    char *text = NULL;
    assert_ok(list(client, &text));
    json_t *value = site_parse(s, text);
    ncs_free(text);
    return value;
}

static void publish_is_granted_by_channel_pattern(site *s) {
    GRANT(s, "mount", "Publish: [CONTROL_*, fridge@LAB], Subscribe: weather, Admin: weather");
    keys_start_site(s);
    ncs_client *mount = keys_client(s, "mount", NULL);
    send_samples(open_supplier(mount, "CONTROL_az", NULL, NULL), 1, 1);
    assert_ok(try_supplier(mount, "fridge@LAB"));
    assert_fails(try_supplier(mount, "weather"), NCS_DENIED,
                 "does not grant key \"mount\" Publish on channel \"weather\"");
    assert_fails(try_supplier(mount, "fridge"), NCS_DENIED, "any right on channel \"fridge\"");
    /* What was denied created nothing. */
    assert_int_equal(json_array_size(listing(s, mount, ncs_admin_channels)), 2);
}

static void subscribe_is_needed_by_every_kind_of_consumer(site *s) {
    GRANT(s, "gui", "Subscribe: fridge", "sensor", "Publish: fridge, Admin: fridge");
    site_configure(s, "fridge", "EventReliability: Persistent\n");
    keys_start_site(s);
    ncs_client *gui = keys_client(s, "gui", NULL), *sensor = keys_client(s, "sensor", NULL);
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = open_listener(gui, "fridge", NULL, seen);
    send_samples(open_supplier(sensor, "fridge", NULL, NULL), 1, 100);
    drain_consumer(consumer);
    assert_samples(seen, 1, 100);

    const ncs_consumer_options kinds[] = {{0}, {.durable = "d"}, {.group = "g"}, {.watch = true}};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        assert_fails(try_consumer(sensor, "fridge", kinds[i]), NCS_DENIED,
                     "does not grant key \"sensor\" Subscribe on channel \"fridge\"");
        assert_ok(try_consumer(gui, "fridge", kinds[i]));
    }
}

static void admin_is_needed_to_steer_but_not_to_look(site *s) {
    GRANT(s, "user", "Publish: '*', Subscribe: '*', Admin: other", "operator", "Admin: fridge");
    site_configure(s, "fridge", "Groups: {reducers: }\n");
    keys_start_site(s);
    ncs_client *user = keys_client(s, "user", NULL), *admin = keys_client(s, "operator", NULL);
    open_listener(user, "fridge", "gui", recorder_new(s));

    const char *denial = "does not grant key \"user\" Admin on channel \"fridge\"";
    assert_fails(ncs_admin_suspend(user, "fridge", "gui"), NCS_DENIED, denial);
    assert_fails(ncs_admin_resume(user, "fridge", "gui"), NCS_DENIED, denial);
    assert_fails(ncs_admin_purge(user, "fridge", NULL), NCS_DENIED, denial);
    assert_fails(ncs_run_stop(user, "fridge", PATIENCE_MS), NCS_DENIED, denial);
    assert_fails(ncs_run_start(user, "fridge", PATIENCE_MS), NCS_DENIED, denial);
    assert_fails(ncs_run_terminate(user, "fridge", PATIENCE_MS, NULL), NCS_DENIED, denial);
    assert_fails(ncs_admin_kick(user, "fridge", "gui"), NCS_DENIED, denial);
    assert_fails(ncs_admin_destroy(user, "fridge"), NCS_DENIED, denial);
    assert_contains(run_ncs(s, 0, "info", "fridge", KEY_FLAGS(s, "user")).out, "gui");

    assert_ok(ncs_admin_suspend(admin, "fridge", "gui"));
    assert_ok(ncs_admin_resume(admin, "fridge", "gui"));
    assert_ok(ncs_admin_purge(admin, "fridge", NULL));
    assert_ok(ncs_run_stop(admin, "fridge", PATIENCE_MS));
    assert_ok(ncs_run_start(admin, "fridge", PATIENCE_MS));
    assert_ok(ncs_run_terminate(admin, "fridge", PATIENCE_MS, NULL));
    assert_ok(ncs_admin_kick(admin, "fridge", "gui"));
    assert_ok(ncs_admin_destroy(admin, "fridge"));
}

static void assert_service_refused(site *s, const char *name, const char *key, const char *text) {
    process *service =
        site_launch_service(s, site_reserve_endpoint(s), ARGS("--name", name, KEY_FLAGS(s, key)));
    assert_int_equal(process_wait(service), 1);
    assert_contains(process_err(service), text);
}

static void register_is_granted_by_service_name(site *s) {
    GRANT(s, "lab", "Register: lab-*", "user", "Publish: '*', Subscribe: '*', Admin: '*'");
    site_write(s, "cdb/services.yaml", "Channels: {laser: lab-1}\n");
    keys_start_naming(s);
    assert_service_refused(s, "default", "user", "key \"user\" Register for service \"default\"");
    assert_service_refused(s, "default", "lab", "key \"lab\" Register for service \"default\"");
    assert_service_refused(s, "default", "stranger", "unknown key");

    /* The client holds the public key of neither service. */
    site_start_service(s, ARGS(KEY_FLAGS(s, "service")));
    site_start_service(s, ARGS("--name", "lab-1", KEY_FLAGS(s, "lab")));
    ncs_client *user = keys_client(s, "user", NULL);
    send_samples(open_supplier(user, "laser", NULL, NULL), 1, 1);
    send_samples(open_supplier(user, "fridge", NULL, NULL), 1, 1);
    json_t *channels = listing(s, user, ncs_admin_channels);
    assert_string_equal(report_text(report_find(channels, "channel", "laser"), "service"), "lab-1");
    assert_non_null(report_find(channels, "channel", "fridge"));
    assert_fails(try_supplier(keys_client(s, "lab", NULL), "laser"), NCS_DENIED, "any right");
}

static void listings_show_only_channels_on_which_the_key_has_a_right(site *s) {
    GRANT(s, "all", "Publish: '*'", "some", "Publish: a, Subscribe: b, Admin: c", "none", "");
    keys_start_site(s);
    ncs_client *all = keys_client(s, "all", NULL), *some = keys_client(s, "some", NULL);
    const char *const channels[] = {"a", "b", "c", "secret"};
    for (size_t i = 0; i < 4; i++) assert_ok(try_supplier(all, channels[i]));
    WAIT_UNTIL(json_array_size(listing(s, all, ncs_admin_names)) == 8);

    json_t *names = listing(s, some, ncs_admin_names);
    json_t *listed = listing(s, some, ncs_admin_channels);
    json_t *whole = json_object_get(listing(s, some, ncs_admin_overview), "channels");
    for (size_t i = 0; i < 3; i++) {
        assert_non_null(report_find(names, "id", channels[i]));
        assert_non_null(report_find(listed, "channel", channels[i]));
        assert_non_null(report_find(whole, "channel", channels[i]));
    }
    assert_int_equal(json_array_size(names), 6);
    assert_int_equal(json_array_size(listed), 3);
    assert_int_equal(json_array_size(whole), 3);
    assert_string_equal(run_ncs(s, 0, "names", "--json", KEY_FLAGS(s, "none")).out, "");

    /* The answer does not give away whether the channel exists. */
    assert_refused(s, 1, "any right on channel", "info", "secret", KEY_FLAGS(s, "some"));
    assert_refused(s, 1, "any right on channel", "info", "absent", KEY_FLAGS(s, "some"));
    assert_refused(s, 1, "any right on channel", "schema", "secret", KEY_FLAGS(s, "some"));
    for (size_t i = 0; i < 3; i++)
        run_ncs(s, 0, "schema", "check", channels[i], "Sample", PROBE_PROTO, KEY_FLAGS(s, "some"));
    assert_refused(s, 1, "any right on channel", "schema", "check", "secret", PROBE_PROTO,
                   KEY_FLAGS(s, "some"));
}

static void assert_cut_off(recorder *r, const char *reason) {
    WAIT_UNTIL(recorder_states(r, NCS_STATE_CLOSED) == 1);
    assert_contains(recorder_line(r, "closed "), reason);
}

static void a_reload_cuts_off_what_has_lost_its_right_and_nothing_else(site *s) {
    GRANT(s, "user", "Publish: [kept, lost], Subscribe: [kept, lost]");
    keys_start_site(s);
    ncs_client *user = keys_client(s, "user", NULL);
    recorder *kept = recorder_new(s), *seen = recorder_new(s), *told = recorder_new(s);
    ncs_consumer *staying = open_listener(user, "kept", NULL, kept);
    ncs_supplier *allowed = open_supplier(user, "kept", NULL, kept);
    open_listener(user, "lost", NULL, seen);
    ncs_supplier *revoked = open_supplier(user, "lost", NULL, told);

    GRANT(s, "user", "Publish: [kept, lost], Subscribe: kept");
    keys_reload(s->service);
    assert_cut_off(seen, "does not grant key \"user\" Subscribe on channel \"lost\"");
    send_samples(revoked, 1, 3);

    GRANT(s, "user", "Publish: kept, Subscribe: kept");
    keys_reload(s->service);
    assert_cut_off(told, "does not grant key \"user\" Publish on channel \"lost\"");
    assert_fails(publish_sample(revoked, 0, 4, 0), NCS_CLOSED, "does not grant");

    send_samples(allowed, 1, 3);
    drain_consumer(staying);
    assert_samples(kept, 1, 3);
    assert_int_equal(recorder_count(seen), 0);
    assert_int_equal(recorder_states(kept, NCS_STATE_RECONNECTING), 0);
}

static void a_key_that_is_removed_is_told_and_does_not_come_back_by_itself(site *s) {
    GRANT(s, "user", "Publish: c, Subscribe: c");
    keys_start_site(s);
    ncs_client *user = keys_client(s, "user", NULL);
    recorder *seen = recorder_new(s), *told = recorder_new(s);
    open_listener(user, "c", NULL, seen);
    open_supplier(user, "c", NULL, told);
    process *sub = start_sub(s, "c", KEY_FLAGS(s, "user"));

    GRANT(s, "user", NOT_LISTED);
    keys_reload(s->service);
    assert_cut_off(seen, "denies access");
    assert_cut_off(told, key_public(s, "user"));
    assert_int_equal(process_wait(sub), 1);
    assert_contains(process_err(sub), "access.yaml");
    assert_int_equal(recorder_states(seen, NCS_STATE_RECONNECTING), 0);
    assert_int_equal(count_text(process_err(s->service), "refused a client"), 0);

    /* Each daemon keeps its own door. */
    assert_fails(try_supplier(user, "c"), NCS_DENIED, "service \"default\"");
    keys_reload(s->naming);
    process_await_err(s->naming, "dropped a client: unknown key");
    assert_fails(try_supplier(user, "c"), NCS_DENIED, "the naming daemon");

    GRANT(s, "user", "Publish: c");
    keys_reload(s->naming);
    keys_reload(s->service);
    send_samples(open_supplier(user, "c", NULL, NULL), 1, 1);
}

static void a_key_that_is_removed_during_an_outage_is_told_too(site *s) {
    GRANT(s, "user", "Subscribe: c");
    keys_start_site(s);
    recorder *seen = recorder_new(s);
    open_listener(keys_client(s, "user", NULL), "c", NULL, seen);
    process_kill(s->service);
    WAIT_UNTIL(recorder_states(seen, NCS_STATE_RECONNECTING) == 1);
    GRANT(s, "user", NOT_LISTED);
    keys_reload(s->naming);
    assert_cut_off(seen, "unknown key");
}

static void a_revoked_service_is_unlisted_and_returns_once_it_is_allowed(site *s) {
    const char *const revocations[] = {"Register: other", NOT_LISTED};
    GRANT(s, "user", "Publish: c");
    keys_start_site(s);
    ncs_client *user = keys_client(s, "user", NULL);
    for (size_t i = 0; i < 2; i++) {
        assert_ok(try_supplier(user, "c"));
        GRANT(s, "user", "Publish: c", "service", revocations[i]);
        keys_reload(s->naming);
        assert_int_equal(json_array_size(listing(s, user, ncs_admin_names)), 0);
        assert_fails(try_supplier(user, "c"), NCS_UNREACHABLE, "is not running");
        WAIT_UNTIL(count_text(process_err(s->service), "refuses this service") == i + 1);

        GRANT(s, "user", "Publish: c");
        keys_reload(s->naming);
        WAIT_UNTIL(count_text(process_err(s->service), "registered with naming") == i + 1);
    }
}

static void a_bad_or_missing_file_leaves_the_old_rights(site *s) {
    GRANT(s, "user", "Publish: c");
    keys_start_site(s);
    const char *path = site_write(s, "cdb/access.yaml", "Keys:\n  user:\n    Publsh: '*'\n");
    assert_refused(s, 2, "access.yaml:3: unknown key \"Publsh\"", "cdb", "check", s->cdb);
    process_signal(s->naming, SIGHUP);
    process_await_err(s->naming, "access.yaml:3: unknown key \"Publsh\"");
    require(remove(path) == 0);
    process_signal(s->service, SIGHUP);
    process_await_err(s->service, "the old configuration stays: with a key");

    ncs_client *user = keys_client(s, "user", NULL);
    assert_ok(try_supplier(user, "c"));
    assert_fails(try_supplier(user, "d"), NCS_DENIED, "any right");
}

#define ACCESS_ALONE "access.yaml took effect, but the old channel settings and services stay: "

/* One reload removes a key, takes a right from another, adds a third, and brings `file`. */
static void check_rights_change_beside(site *s, const char *file, const char *text,
                                       const char *complaint, bool naming_minds) {
    GRANT(s, "gone", "Subscribe: c", "user", "Publish: c, Subscribe: c");
    site_configure(s, "c", "MaxSuppliers: 1\n");
    keys_start_site(s);
    recorder *gone = recorder_new(s), *demoted = recorder_new(s), *kept = recorder_new(s);
    ncs_client *user = keys_client(s, "user", NULL), *removed = keys_client(s, "gone", NULL);
    open_listener(removed, "c", NULL, gone);
    open_listener(user, "c", NULL, demoted);
    ncs_supplier *supplier = open_supplier(user, "c", NULL, kept);

    GRANT(s, "user", "Publish: c", "new", "Subscribe: c");
    site_configure(s, "c", "MaxSuppliers: 2\n");
    site_write(s, file, text);
    process_signal(s->service, SIGHUP);
    process_await_err(s->service, ACCESS_ALONE);
    process_await_err(s->service, complaint);
    assert_cut_off(gone, "access.yaml");
    assert_cut_off(demoted, "does not grant key \"user\" Subscribe");
    process_signal(s->naming, SIGHUP);
    process_await_err(s->naming, naming_minds ? ACCESS_ALONE : "reloaded the configuration");
    assert_fails(try_consumer(removed, "c", (ncs_consumer_options){0}), NCS_DENIED,
                 "the naming daemon");

    recorder *seen = recorder_new(s);
    ncs_consumer *newcomer = open_listener(keys_client(s, "new", NULL), "c", NULL, seen);
    send_samples(supplier, 1, 3);
    drain_consumer(newcomer);
    assert_samples(seen, 1, 3);
    assert_int_equal(recorder_states(kept, NCS_STATE_RECONNECTING), 0);
    assert_fails(try_supplier(user, "c"), NCS_LIMIT, "MaxSuppliers");

    require(remove(site_format(s, "%s/%s", s->folder, file)) == 0);
    keys_reload(s->service);
    assert_ok(try_supplier(user, "c"));
}

static void rights_change_beside_a_bad_channel_file(site *s) {
    check_rights_change_beside(s, "cdb/channels/d.yaml", "MaxConsumers: many\n", "d.yaml:1", true);
}

static void rights_change_beside_a_bad_services_file(site *s) {
    check_rights_change_beside(s, "cdb/services.yaml", "Defualt: a\n", "services.yaml:1", true);
}

static void rights_change_beside_a_stray_file(site *s) {
    check_rights_change_beside(s, "cdb/c.yaml", "", "this is not read", true);
}

static void rights_change_beside_a_new_order_for_a_live_channel(site *s) {
    check_rights_change_beside(s, "cdb/channels/c.yaml",
                               "MaxSuppliers: 2\nOrderPolicy: PriorityOrder\n",
                               "OrderPolicy of channel", false);
}

static void rights_change_beside_a_new_reliability_for_a_live_channel(site *s) {
    check_rights_change_beside(s, "cdb/channels/c.yaml",
                               "MaxSuppliers: 2\nEventReliability: Persistent\n",
                               "EventReliability of channel", false);
}

static void two_access_files_leave_the_old_rights(site *s) {
    GRANT(s, "user", "Publish: c");
    keys_start_site(s);
    GRANT(s, "user", NOT_LISTED);
    site_write(s, "cdb/access.yml", "Keys:\n");
    process *const daemons[] = {s->naming, s->service};
    for (size_t i = 0; i < 2; i++) {
        process_signal(daemons[i], SIGHUP);
        process_await_err(daemons[i], "the old configuration stays");
        assert_contains(process_err(daemons[i]), "no key or right was revoked");
    }
    assert_ok(try_supplier(keys_client(s, "user", NULL), "c"));
}

static void a_hostile_key_name_stays_text(site *s) {
    const char *shown = "<b>\\x1b[2J\\nready";
    const char *head = site_format(s,
                                   "Keys:\n  service: {PublicKey: '%s', Register: default}\n"
                                   "  \"<b>\\e[2J\\nready%%s\": {PublicKey: '%s', Publish: c",
                                   key_public(s, "service"), key_public(s, "user"));
    site_write(s, "cdb/access.yaml", site_format(s, "%s, Subscribe: c}\n", head));
    keys_start_site(s);
    process *sub = start_sub(s, "c", KEY_FLAGS(s, "user"));
    site_write(s, "cdb/access.yaml", site_format(s, "%s}\n", head));
    keys_reload(s->service);
    assert_int_equal(process_wait(sub), 1);
    assert_service_refused(s, "other", "user", shown);

    process *const speakers[] = {sub, s->service, s->naming};
    for (size_t i = 0; i < 3; i++) {
        process_await_err(speakers[i], site_format(s, "%s%%s", shown));
        assert_null(strchr(process_err(speakers[i]), '\x1b'));
        assert_null(strstr(process_err(speakers[i]), "\nready%"));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(publish_is_granted_by_channel_pattern),
        SITE_TEST(subscribe_is_needed_by_every_kind_of_consumer),
        SITE_TEST(admin_is_needed_to_steer_but_not_to_look),
        SITE_TEST(register_is_granted_by_service_name),
        SITE_TEST(listings_show_only_channels_on_which_the_key_has_a_right),
        SITE_TEST(a_reload_cuts_off_what_has_lost_its_right_and_nothing_else),
        SITE_TEST(a_key_that_is_removed_is_told_and_does_not_come_back_by_itself),
        SITE_TEST(a_key_that_is_removed_during_an_outage_is_told_too),
        SITE_TEST(a_revoked_service_is_unlisted_and_returns_once_it_is_allowed),
        SITE_TEST(a_bad_or_missing_file_leaves_the_old_rights),
        SITE_TEST(rights_change_beside_a_bad_channel_file),
        SITE_TEST(rights_change_beside_a_bad_services_file),
        SITE_TEST(rights_change_beside_a_stray_file),
        SITE_TEST(rights_change_beside_a_new_order_for_a_live_channel),
        SITE_TEST(rights_change_beside_a_new_reliability_for_a_live_channel),
        SITE_TEST(two_access_files_leave_the_old_rights),
        SITE_TEST(a_hostile_key_name_stays_text),
    };
    return RUN_TESTS(tests);
}
