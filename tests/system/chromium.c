/* The few WebDriver commands that the page's tests need. */
#include "tests/system/chromium.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/system/http.h"
#include "tests/system/text_file.h"

/* Owns chromedriver, and the folder for the profile and the downloads. */
static site home;
static const char *session;

/* Takes over `parameters`. */
static json_t *post(site *s, const char *url, json_t *parameters) {
    char *body = json_dumps(parameters, 0);
    json_decref(parameters);
    require(body);
    http_answer answer = http_post(s, url, body);
    free(body);
    if (answer.status != 200) FAIL("%s gave %ld: %.1000s", url, answer.status, answer.body);
    return json_object_get(site_parse(s, answer.body), "value");
}

static json_t *command(site *s, const char *name, json_t *parameters) {
    return post(s, site_format(s, "%s/%s", session, name), parameters);
}

static json_t *chromium_flags(void) {
    static const char *const flags[] = {
        "--headless",
        "--window-size=1400,1000",
        "--disable-gpu",
        "--disable-dev-shm-usage",
        "--no-first-run",
        /* With a pipe, Chromium ends when chromedriver does. */
        "--remote-debugging-pipe",
        /* The rest keep it off the network. */
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-quic",
        "--disable-sync",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    };
    json_t *list = json_array();
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++)
        json_array_append_new(list, json_string(flags[i]));
    /* It refuses to start as root with its sandbox. */
    if (geteuid() == 0) json_array_append_new(list, json_string("--no-sandbox"));
    return list;
}

int chromium_start(void **state) {
    (void)state;
    site *s = &home;
    site_setup(&(void *){s});
    outcome found = process_run(s, NULL, ARGS("sh", "-c", "command -v chromium"));
    if (found.status != 0) FAIL("chromium is not on the PATH");
    const char *program = site_format(s, "%.*s", (int)strcspn(found.out, "\n"), found.out);

    const char *port = strrchr(site_reserve_endpoint(s), ':') + 1;
    process *driver = process_start(s, ARGS("env", site_format(s, "TMPDIR=%s", s->folder),
                                            "chromedriver", site_format(s, "--port=%s", port)));
    process_await_out(driver, "started successfully");
    const char *sessions = site_format(s, "http://127.0.0.1:%s/session", port);
    json_t *opened = post(s, sessions,
                          json_pack("{s{s{s{si} s{ss so}}}}", "capabilities", "alwaysMatch",
                                    "timeouts", "implicit", PATIENCE_MS, "goog:chromeOptions",
                                    "binary", program, "args", chromium_flags()));
    session = site_format(s, "%s/%s", sessions, report_text(opened, "sessionId"));
    command(s, "goog/cdp/execute",
            json_pack("{ss s{ss ss}}", "cmd", "Browser.setDownloadBehavior", "params", "behavior",
                      "allow", "downloadPath", s->folder));
    return 0;
}

int chromium_stop(void **state) {
    (void)state;
    home.passed = session && http_delete(&home, session).status == 200;
    return site_teardown(&(void *){&home});
}

/* A page left open would go on asking a port that the next test may get. */
static bool leave_page(void *object) {
    site *s = object;
    if (!s->passed) {
        http_answer text =
            http_post(s, site_format(s, "%s/execute/sync", session),
                      "{\"script\": \"return document.body.innerText\", \"args\": []}");
        fprintf(stderr, "--- the page\n%.4000s\n", text.body);
    }
    return http_post(s, site_format(s, "%s/url", session), "{\"url\": \"about:blank\"}").status ==
           200;
}

/* Reading the log empties it. */
static json_t *console(site *s) {
    return command(s, "se/log", json_pack("{ss}", "type", "browser"));
}

void page_open(site *s, const char *url) {
    site_defer(s, STAGE_UNBLOCK, leave_page, s);
    console(s);
    command(s, "url", json_pack("{ss}", "url", url));
}

void page_reload(site *s) {
    command(s, "refresh", json_object());
}

void page_back(site *s) {
    command(s, "back", json_object());
}

json_t *page_run(site *s, const char *script, const char *argument) {
    return command(s, "execute/sync", json_pack("{ss s[s?]}", "script", script, "args", argument));
}

const char *page_url(site *s) {
    return json_string_value(page_run(s, "return location.href", NULL));
}

const char *page_text(site *s, const char *selector) {
    return json_string_value(page_run(s,
                                      "return [...document.querySelectorAll(arguments[0])]"
                                      ".find((e) => e.checkVisibility())?.textContent ?? ''",
                                      selector));
}

size_t page_count(site *s, const char *selector) {
    return (size_t)json_integer_value(
        page_run(s, "return document.querySelectorAll(arguments[0]).length", selector));
}

static void act(site *s, const char *selector, const char *action, json_t *parameters) {
    json_t *found =
        command(s, "element", json_pack("{ss ss}", "using", "css selector", "value", selector));
    const char *id = json_string_value(json_object_iter_value(json_object_iter(found)));
    command(s, site_format(s, "element/%s/%s", id, action), parameters);
}

void page_click(site *s, const char *selector) {
    act(s, selector, "click", json_object());
}

void page_press(site *s, const char *selector, const char *keys) {
    act(s, selector, "value", json_pack("{ss}", "text", keys));
}

void page_type(site *s, const char *selector, const char *keys) {
    act(s, selector, "clear", json_object());
    page_press(s, selector, keys);
}

const char *page_download(site *s, const char *name) {
    const char *path = site_format(s, "%s/%s", home.folder, name);
    WAIT_UNTIL(access(path, R_OK) == 0 && *text_file_read(s, path, NULL));
    const char *text = text_file_read(s, path, NULL);
    require(unlink(path) == 0);
    return text;
}

void assert_quiet_console(site *s) {
    const json_t *entries = console(s);
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        if (strcmp(report_text(entry, "source"), "network") != 0)
            FAIL("the console says: %s", report_text(entry, "message"));
    }
}
