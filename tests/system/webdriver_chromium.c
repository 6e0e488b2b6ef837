/* Headless Chromium, driven through chromedriver. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/system/http.h"
#include "tests/system/webdriver.h"

/* The URL to which the paths of commands are added. */
static const char *session;

static json_t *send_command(site *s, const char *path, json_t *parameters, const char **error) {
    char *body = json_dumps(parameters, 0);
    json_decref(parameters);
    const char *method = strcmp(path, "window/close") ? "POST" : "DELETE";
    const char *url = site_format(s, "%s/%s", session, *method == 'P' ? path : "window");
    http_answer answer = http_request(s, method, url, body, NULL);
    free(body);
    *error = answer.body;
    return answer.status == 200 ? json_object_get(site_parse(s, answer.body), "value") : NULL;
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

static void start(site *s) {
    outcome found = process_run(s, NULL, ARGS("sh", "-c", "command -v chromium"));
    if (found.status != 0) FAIL("chromium is not on the PATH");
    const char *program = site_format(s, "%.*s", (int)strcspn(found.out, "\n"), found.out);

    const char *port = strrchr(site_reserve_endpoint(s), ':') + 1;
    process *driver = process_start(s, ARGS("env", site_format(s, "TMPDIR=%s", s->folder),
                                            "chromedriver", site_format(s, "--port=%s", port)));
    process_await_out(driver, "started successfully");
    session = site_format(s, "http://127.0.0.1:%s", port);
    json_t *opened = webdriver_command(
        s, "session",
        json_pack("{s{s{sb s{si} s{ss so}}}}", "capabilities", "alwaysMatch", "acceptInsecureCerts",
                  true, "timeouts", "implicit", PATIENCE_MS, "goog:chromeOptions", "binary",
                  program, "args", chromium_flags()));
    session = site_format(s, "%s/session/%s", session, report_text(opened, "sessionId"));
    webdriver_command(s, "goog/cdp/execute",
                      json_pack("{ss s{ss ss}}", "cmd", "Browser.setDownloadBehavior", "params",
                                "behavior", "allow", "downloadPath", s->folder));
}

static bool stop(site *home) {
    return session && http_delete(home, session).status == 200;
}

static void resize(site *s, int width, int height) {
    webdriver_command(s, "goog/cdp/execute",
                      json_pack("{ss s{si si si sb}}", "cmd", "Emulation.setDeviceMetricsOverride",
                                "params", "width", width, "height", height, "deviceScaleFactor", 1,
                                "mobile", false));
}

static const char *take_complaint(site *s) {
    const json_t *entries = webdriver_command(s, "se/log", json_pack("{ss}", "type", "browser"));
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        if (strcmp(report_text(entry, "source"), "network") != 0)
            return report_text(entry, "message");
    }
    return NULL;
}

const webdriver chromium_driver = {start, stop, send_command, resize, take_complaint};
