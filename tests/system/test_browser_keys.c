/* The browser and ncs top on a site with keys: each shows what its own key may see. */
#include "tests/system/cli.h"
#include "tests/system/http.h"
#include "tests/system/keys.h"

#define PLANT "plant", "Publish: \"*\", Subscribe: \"*\""
#define VIEWER "viewer", "Subscribe: open, Admin: steered"

/* Returns a supplier on "open". The viewer has no right on "secret". */
static ncs_supplier *start_site(site *s) {
    GRANT(s, PLANT, VIEWER);
    keys_start_site(s);
    ncs_client *plant = keys_client(s, "plant", NULL);
    open_listener(plant, "secret", "secret-reader", recorder_new(s));
    open_supplier(plant, "steered", NULL, NULL);
    return open_supplier(plant, "open", NULL, NULL);
}

static void reload(site *s) {
    keys_reload(s->naming);
    keys_reload(s->service);
}

static bool answers(site *s, process *browser, const char *path, long status, const char *text) {
    http_answer answer = http_get(s, http_url(s, browser, path));
    return answer.status == status && strstr(answer.body, text);
}

static void await_connected(http_stream *stream, bool connected) {
    WAIT_UNTIL(report_flag(http_stream_next(stream, "status"), "connected") == connected);
}

static void the_browser_shows_only_what_its_key_may_see(site *s) {
    start_site(s);
    process *browser = site_start_browser(s, ARGS(KEY_FLAGS(s, "viewer")));
    for (const char *const *path = ARGS("api/overview", "metrics"); *path; path++) {
        WAIT_UNTIL(answers(s, browser, *path, 200, "\"steered\""));
        assert_null(strstr(http_get(s, http_url(s, browser, *path)).body, "secret"));
    }
    for (const char *const *part = ARGS("", "/types", "/events"); *part; part++) {
        for (const char *const *name = ARGS("secret", "absent"); *name; name++) {
            const char *path = site_format(s, "api/channels/%s%s", *name, *part);
            assert_true(answers(s, browser, path, 403, "does not grant"));
        }
    }
    assert_true(answers(s, browser, "api/history?channel=secret", 404, "secret"));
    assert_true(answers(s, browser, "api/channels/steered", 200, "settings"));
    assert_true(answers(s, browser, "api/channels/steered/events", 403, "Subscribe"));
}

static void a_stream_pauses_while_its_right_is_revoked(site *s) {
    ncs_supplier *supplier = start_site(s);
    process *browser = site_start_browser(s, ARGS(KEY_FLAGS(s, "viewer")));
    http_stream *stream = http_stream_open(s, http_url(s, browser, "api/channels/open/events"));
    const char *const losses[] = {"Admin: open", NOT_LISTED};
    for (size_t i = 0; i < 2; i++) {
        await_connected(stream, true);
        GRANT(s, PLANT, "viewer", losses[i]);
        reload(s);
        await_connected(stream, false);
        send_samples(supplier, 1, 1);
        GRANT(s, PLANT, VIEWER);
        reload(s);
        await_connected(stream, true);
        send_samples(supplier, 2, 2);
        json_t *body = json_object_get(http_stream_next(stream, ""), "body");
        assert_string_equal(report_text(body, "number"), "2");
    }
    assert_contains(http_stream_text(stream), "does not grant");
    WAIT_UNTIL(answers(s, browser, "healthz", 200, "ok"));
}

static void top_shows_only_what_its_key_may_see(site *s) {
    start_site(s);
    const char *shown = run_ncs(s, 0, "top", "--once", "--json", KEY_FLAGS(s, "viewer")).out;
    assert_contains(shown, "\"steered\"");
    assert_null(strstr(shown, "secret"));
}

static void a_refused_key_is_told_at_once(site *s) {
    start_site(s);
    assert_refused(s, 1, "unknown key", "top", KEY_FLAGS(s, "stranger"));
    assert_refused(s, 1, "it requires a key", "top", "--json");
    assert_refused(s, 1, "unknown key", "browse", "--listen=127.0.0.1:0", KEY_FLAGS(s, "stranger"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(the_browser_shows_only_what_its_key_may_see),
        SITE_TEST(a_stream_pauses_while_its_right_is_revoked),
        SITE_TEST(top_shows_only_what_its_key_may_see),
        SITE_TEST(a_refused_key_is_told_at_once),
    };
    return RUN_TESTS(tests);
}
