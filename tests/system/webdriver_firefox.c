/* Headless Firefox, driven through Marionette, its own form of WebDriver, which needs no driver
 * program. Each message is a JSON array, with its length and a colon before it. */
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include "tests/system/tcp.h"
#include "tests/system/webdriver.h"

static process *firefox;
static FILE *marionette;

static const struct {
    const char *path, *name;
} commands[] = {
    {"session", "WebDriver:NewSession"},
    {"url", "WebDriver:Navigate"},
    {"refresh", "WebDriver:Refresh"},
    {"back", "WebDriver:Back"},
    {"execute/sync", "WebDriver:ExecuteScript"},
    {"element", "WebDriver:FindElement"},
    {"element/*/click", "WebDriver:ElementClick"},
    {"element/*/value", "WebDriver:ElementSendKeys"},
    {"element/*/clear", "WebDriver:ElementClear"},
    {"actions", "WebDriver:PerformActions"},
    {"window", "WebDriver:SwitchToWindow"},
    {"window/new", "WebDriver:NewWindow"},
    {"window/close", "WebDriver:CloseWindow"},
    {"moz/context", "Marionette:SetContext"},
    {"moz/quit", "Marionette:Quit"},
};

static json_t *receive(site *s) {
    char *length = NULL;
    size_t room = 0;
    size_t size = getdelim(&length, &room, ':', marionette) > 0 ? strtoul(length, NULL, 10) : 0;
    free(length);
    char *text = site_alloc(s, size + 1);
    return size && fread(text, size, 1, marionette) == 1 ? site_parse(s, text) : NULL;
}

static json_t *send_command(site *s, const char *path, json_t *parameters, const char **error) {
    const char *name = path;
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
        if (!fnmatch(commands[i].path, path, 0)) name = commands[i].name;
    if (!fnmatch("element/*/*", path, 0)) {
        const char *id = strchr(path, '/') + 1;
        json_object_set_new(parameters, "id", json_stringn(id, strcspn(id, "/")));
    }
    static int sent;
    json_t *request = json_pack("[iiso]", 0, ++sent, name, parameters);
    char *text = json_dumps(request, 0);
    const char *message = site_format(s, "%zu:%s", strlen(text), text);
    free(text);
    json_decref(request);

    *error = "Firefox does not answer";
    if (send(fileno(marionette), message, strlen(message), MSG_NOSIGNAL) < 0) return NULL;
    /* An answer is [1, number, error, result]. The greeting and late answers are passed over. */
    json_t *answer = NULL;
    do {
        if (!(answer = receive(s))) return NULL;
    } while (json_integer_value(json_array_get(answer, 1)) != sent);
    json_t *failure = json_array_get(answer, 2), *result = json_array_get(answer, 3);
    if (json_is_object(failure)) {
        *error = site_format(s, "%s: %s", report_text(failure, "error"),
                             report_text(failure, "message"));
        return NULL;
    }
    return json_object_get(result, "value") ? json_object_get(result, "value") : result;
}

/* Marionette itself turns off updates, telemetry and the like. Besides, Firefox looks up no names,
 * and its proxy for all but loopback is a port that refuses connections. */
#define PREFERENCES                                                                                \
    "user_pref('marionette.port', %s);\n"                                                          \
    "user_pref('browser.download.dir', '%s');\n"                                                   \
    "user_pref('browser.download.folderList', 2);\n"                                               \
    "user_pref('browser.download.alwaysOpenPanel', false);\n"                                      \
    "user_pref('browser.newtabpage.enabled', false);\n"                                            \
    "user_pref('browser.startup.page', 0);\n"                                                      \
    "user_pref('devtools.console.stdout.chrome', false);\n"                                        \
    "user_pref('devtools.console.stdout.content', true);\n"                                        \
    "user_pref('dom.ipc.processPrelaunch.enabled', false);\n"                                      \
    "user_pref('network.auth.confirmAuth.enabled', false);\n"                                      \
    "user_pref('network.captive-portal-service.enabled', false);\n"                                \
    "user_pref('network.connectivity-service.enabled', false);\n"                                  \
    "user_pref('network.dns.disabled', true);\n"                                                   \
    "user_pref('network.trr.mode', 5);\n"                                                          \
    "user_pref('network.proxy.type', 1);\n"                                                        \
    "user_pref('network.proxy.socks', '127.0.0.1');\n"                                             \
    "user_pref('network.proxy.socks_port', %s);\n"                                                 \
    "user_pref('network.proxy.allow_bypass', false);\n"                                            \
    "user_pref('network.proxy.failover_direct', false);\n"                                         \
    "user_pref('services.settings.server', 'data:,#remote-settings-dummy/v1');\n"

static void start(site *s) {
    outcome found =
        process_run(s, NULL, ARGS("sh", "-c", "command -v firefox-esr || command -v firefox"));
    if (found.status != 0) FAIL("neither firefox-esr nor firefox is on the PATH");
    const char *program = site_format(s, "%.*s", (int)strcspn(found.out, "\n"), found.out);

    const char *endpoint = site_reserve_endpoint(s);
    site_write(s, "profile/user.js",
               site_format(s, PREFERENCES, strrchr(endpoint, ':') + 1, s->folder,
                           strrchr(site_reserve_endpoint(s), ':') + 1));
    firefox = process_start(
        s, ARGS("env", site_format(s, "TMPDIR=%s", s->folder), "MOZ_DISABLE_NONLOCAL_CONNECTIONS=1",
                "MOZ_CRASHREPORTER_DISABLE=1", "MOZ_REMOTE_ALLOW_SYSTEM_ACCESS=1",
                "MOZ_HEADLESS_WIDTH=1600", "MOZ_HEADLESS_HEIGHT=1200", program, "--headless",
                "--marionette", "--no-remote", "--width=1400", "--height=1000", "--profile",
                site_format(s, "%s/profile", s->folder)));
    process_await_out(firefox, "Listening on port");
    int descriptor = tcp_connect(endpoint);
    require(descriptor >= 0 && (marionette = fdopen(descriptor, "r")));
    struct timeval limit = {.tv_sec = 3 * PATIENCE_MS / 1000};
    setsockopt(descriptor, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    webdriver_command(
        s, "session",
        json_pack("{sb s{si}}", "acceptInsecureCerts", true, "timeouts", "implicit", PATIENCE_MS));
}

static bool stop(site *home) {
    if (!marionette) return false;
    const char *error = NULL;
    bool quit = send_command(home, "moz/quit", json_object(), &error);
    fclose(marionette);
    return quit && process_wait(firefox) == 0;
}

/* Runs a script in Firefox's own window, rather than in the page. */
static json_t *run_in_window(site *s, const char *script) {
    webdriver_command(s, "moz/context", json_pack("{ss}", "value", "chrome"));
    json_t *value =
        webdriver_command(s, "execute/sync", json_pack("{ss s[]}", "script", script, "args"));
    webdriver_command(s, "moz/context", json_pack("{ss}", "value", "content"));
    return value;
}

static void resize(site *s, int width, int height) {
    run_in_window(s, site_format(s,
                                 "const style = window.gBrowser.selectedBrowser.style;"
                                 "style.minWidth = style.maxWidth = '%dpx';"
                                 "style.minHeight = style.maxHeight = '%dpx';",
                                 width, height));
}

/* What a page passes to console.error or console.warn goes to standard output. Its uncaught errors
 * and breaches of its content security policy go to the console service. */
static const char *take_complaint(site *s) {
    static size_t taken;
    const char *uncaught = json_string_value(run_in_window(
        s, "const all = Services.console.getMessageArray();"
           "Services.console.reset();"
           "return all.find((m) => m instanceof Ci.nsIScriptError && !(m.flags & m.warningFlag) &&"
           "  /^https?:/.test(m.sourceName) && !/ connection to /.test(m.errorMessage))?.message"));
    const char *out = process_out(firefox) + taken;
    taken += strlen(out);
    const char *logged = strstr(out, "console.error:");
    if (!logged) logged = strstr(out, "console.warn:");
    return logged ? site_format(s, "%s", logged) : uncaught;
}

const webdriver firefox_driver = {start, stop, send_command, resize, take_complaint};
