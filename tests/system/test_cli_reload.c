/* ncs reload tells what each daemon did, and a refusal stays in sight until a reload succeeds. */
#include "tests/system/cli.h"
#include "tests/system/http.h"
#include "tests/system/keys.h"

static const char *of_service(site *s, const char *text) {
    return site_format(s, "service default at %s%s", s->service_endpoint, text);
}

static const char *of_naming(site *s, const char *text) {
    return site_format(s, "naming at %s%s", s->naming_endpoint, text);
}

static void each_daemon_tells_what_changed(site *s) {
    site_configure(s, "fridge", "MaxQueueLength: 5\n");
    site_start(s);
    assert_contains(run_ncs(s, 0, "reload").out, of_service(s, ": reloaded, with no change\n"));
    site_configure(
        s, "fridge",
        "MaxQueueLength: 7\nMaxProcessTime: 250ms\nKeepLast: true\nDiscardPolicy: LifoOrder\n");
    site_configure(s, "mount", "");
    site_write(s, "cdb/services.yaml", "Channels:\n  fridge: default\n");
    const char *out = run_ncs(s, 0, "reload").out;
    assert_contains(out, of_service(s, ": channel fridge: MaxQueueLength was 5, and is 7\n"));
    assert_contains(out, ": MaxProcessTime was 2s, and is 250ms\n");
    assert_contains(out, ": KeepLast was false, and is true\n");
    assert_contains(out, ": DiscardPolicy was AnyOrder, and is LifoOrder\n");
    assert_contains(out, of_service(s, ": channel mount: its file was added\n"));
    assert_contains(out, of_naming(s, ": services.yaml changed\n"));

    require(remove(site_format(s, "%s/channels/mount.yaml", s->cdb)) == 0);
    assert_json(s,
                json_lines(s, run_ncs(s, 0, "reload", "--json", "--at", s->service_endpoint).out),
                site_format(s,
                            "[{\"service\": \"default\", \"endpoint\": \"%s\", \"reloaded\": true, "
                            "\"error\": null, \"problems\": [], "
                            "\"changes\": [\"channel mount: its file was removed\"]}]",
                            s->service_endpoint));
}

static bool metrics_show(site *s, process *browser, int refused) {
    const char *text = http_get(s, http_url(s, browser, "metrics")).body;
    return strstr(text, site_format(s, "ncs_service_reload_refused{service=\"default\"} %d\n",
                                    refused)) &&
           strstr(text, site_format(s, "ncs_naming_daemon_reload_refused{endpoint=\"%s\"} %d\n",
                                    s->naming_endpoint, refused));
}

static void a_refusal_has_its_problems_and_stays_in_sight(site *s) {
    site_start(s);
    process *browser = site_start_browser(s, NULL);
    WAIT_UNTIL(metrics_show(s, browser, 0));
    site_configure(s, "fridge", "Priority: 1\nMaxQueLength: 7\n");
    site_configure(s, "mount", "Timeout: soon\n");
    process_signal(s->naming, SIGHUP);
    process_signal(s->service, SIGHUP);
    WAIT_UNTIL(metrics_show(s, browser, 1));
    const char *top = run_ncs(s, 0, "top", "--once").out;
    assert_contains(top, "Service default refused a reload");
    assert_contains(top, site_format(s, "Naming at %s refused a reload", s->naming_endpoint));

    outcome refused = run_ncs(s, 1, "reload");
    assert_string_equal(refused.out, "");
    assert_contains(refused.err, "fridge.yaml:2: ");
    assert_contains(refused.err, "mount.yaml:1: ");
    assert_contains(refused.err, of_naming(s, " refused the reload"));
    assert_contains(refused.err, of_service(s, " refused the reload"));

    site_configure(s, "fridge", "");
    site_configure(s, "mount", "");
    run_ncs(s, 0, "reload");
    WAIT_UNTIL(metrics_show(s, browser, 0));
    assert_null(strstr(run_ncs(s, 0, "top", "--once").out, "refused"));
}

static void a_daemon_that_does_not_answer_fails_it_and_stops_no_other(site *s) {
    site_start(s);
    process_freeze(s->service);
    process *reload = process_start(s, ARGS("ncs", "reload", "--wait", "1s"));
    process_await_err(s->naming, "reloaded the configuration");
    assert_int_equal(process_wait(reload), 1);
    process_thaw(s->service);
    assert_contains(process_err(reload), of_service(s, " was not reloaded: no answer within 1s"));
    assert_refused(s, 1, "was not reloaded", "reload", "--at", site_reserve_endpoint(s));
}

static void it_needs_admin_on_every_channel_and_revokes_from_a_bad_tree(site *s) {
    GRANT(s, "boss", "Admin: \"*\"", "deputy", "Admin: fridge", "gui", "Subscribe: a");
    keys_start_site(s);
    GRANT(s, "boss", "Admin: \"*\"", "deputy", "Admin: \"*\"");
    assert_refused(s, 1, "needs Admin on every channel", "reload", KEY_FLAGS(s, "deputy"));
    run_ncs(s, 0, "ls", KEY_FLAGS(s, "gui"));

    site_configure(s, "fridge", "MaxQueLength: 7\n");
    outcome partly = run_ncs(s, 1, "reload", KEY_FLAGS(s, "boss"));
    assert_contains(partly.err, "access.yaml took effect");
    assert_contains(partly.out, of_naming(s, ": key gui: removed\n"));
    assert_contains(partly.out, of_service(s, ": key deputy: Admin changed\n"));
    assert_refused(s, 1, "unknown key", "ls", KEY_FLAGS(s, "gui"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(each_daemon_tells_what_changed),
        SITE_TEST(a_refusal_has_its_problems_and_stays_in_sight),
        SITE_TEST(a_daemon_that_does_not_answer_fails_it_and_stops_no_other),
        SITE_TEST(it_needs_admin_on_every_channel_and_revokes_from_a_bad_tree),
    };
    return RUN_TESTS(tests);
}
