/* The few WebDriver commands that the page's tests need. */
#include "tests/system/page.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/system/nginx.h"
#include "tests/system/text_file.h"
#include "tests/system/webdriver.h"

enum { WIDTH = 1400, HEIGHT = 900, MOST_TABS = 16 };

/* Owns the web browser, and the folder for the profile and the downloads. */
static site home;
static const webdriver *driver;
static bool behind_nginx;

/* What the running test has done to the web browser. */
static struct visit {
    bool begun;
    const char *tabs[MOST_TABS]; /* the handles of all but the first */
    size_t tab_count;
    const char *server, *proxy; /* the URL of the last `ncs browse`, and of nginx in front of it */
} visit;
static const char *first_tab;
static bool resized;

json_t *webdriver_command(site *s, const char *path, json_t *parameters) {
    const char *error = NULL;
    require(parameters);
    json_t *value = driver->send(s, path, parameters, &error);
    if (!value) FAIL("%s failed: %.1000s", path, error);
    return value;
}

/* Whether the variable has the value `other`, rather than `usual` or none. */
static bool chosen(const char *variable, const char *usual, const char *other) {
    const char *value = getenv(variable);
    if (!value || !*value || !strcmp(value, usual)) return false;
    if (strcmp(value, other) != 0) FAIL("%s must be %s or %s", variable, usual, other);
    return true;
}

static void switch_to(site *s, const char *tab) {
    webdriver_command(s, "window", json_pack("{ss}", "handle", tab));
}

static const char *add_tab(site *s) {
    json_t *added = webdriver_command(s, "window/new", json_pack("{ss}", "type", "tab"));
    return report_text(added, "handle");
}

int page_start(void **state) {
    (void)state;
    site_setup(&(void *){&home});
    behind_nginx = chosen("NCS_TEST_PROXY", "none", "nginx");
    driver = chosen("NCS_TEST_BROWSER", "chromium", "firefox") ? &firefox_driver : &chromium_driver;
    driver->start(&home);
    /* The tab that it starts with has a handle too, but only a GET would tell it. */
    first_tab = add_tab(&home);
    switch_to(&home, first_tab);
    return 0;
}

int page_stop(void **state) {
    (void)state;
    home.passed = driver && driver->stop(&home);
    return site_teardown(&(void *){&home});
}

/* A page left open would go on asking a port that the next test may get. */
static bool leave_pages(void *object) {
    site *s = object;
    const char *error = NULL;
    if (!s->passed) {
        json_t *script = json_pack("{ss s[]}", "script", "return document.body.innerText", "args");
        const char *text = json_string_value(driver->send(s, "execute/sync", script, &error));
        fprintf(stderr, "--- the page\n%.4000s\n", text ? text : error);
    }
    bool left = true;
    for (size_t i = 0; i < visit.tab_count; i++)
        left &= driver->send(s, "window", json_pack("{ss}", "handle", visit.tabs[i]), &error) &&
                driver->send(s, "window/close", json_object(), &error);
    visit = (struct visit){0};
    return driver->send(s, "window", json_pack("{ss}", "handle", first_tab), &error) &&
           driver->send(s, "url", json_pack("{ss}", "url", "about:blank"), &error) && left;
}

static void begin_visit(site *s) {
    if (visit.begun) return;
    visit.begun = true;
    site_defer(s, STAGE_UNBLOCK, leave_pages, s);
    if (resized) driver->resize(s, WIDTH, HEIGHT);
    resized = false;
}

static void navigate(site *s, const char *url) {
    webdriver_command(s, "url", json_pack("{ss}", "url", url));
}

/* The same page behind nginx, to which the web browser is then logged in. */
static const char *through_nginx(site *s, const char *url) {
    if (strncmp(url, "http://", strlen("http://")) != 0) return url;
    const char *path = strchr(url + strlen("http://"), '/');
    require(path);
    path++;
    const char *server = site_format(s, "%.*s", (int)(path - url), url);
    if (!visit.server || strcmp(server, visit.server) != 0) {
        visit.server = server;
        visit.proxy = site_start_nginx(s, server);
        navigate(s, site_format(s, "https://" NGINX_LOGIN "@%sicon.svg",
                                visit.proxy + strlen("https://")));
    }
    return site_format(s, "%s%s", visit.proxy, path);
}

void page_open(site *s, const char *url) {
    begin_visit(s);
    if (behind_nginx) url = through_nginx(s, url);
    driver->take_complaint(s);
    navigate(s, url);
}

void page_open_tab(site *s, const char *url) {
    require(visit.begun && visit.tab_count < MOST_TABS);
    const char *tab = add_tab(s);
    visit.tabs[visit.tab_count++] = tab;
    switch_to(s, tab);
    navigate(s, behind_nginx ? through_nginx(s, url) : url);
}

void page_switch_tab(site *s, size_t index) {
    require(index <= visit.tab_count);
    switch_to(s, index ? visit.tabs[index - 1] : first_tab);
}

void page_resize(site *s, int width, int height) {
    begin_visit(s);
    resized = true;
    driver->resize(s, width, height);
    WAIT_UNTIL(json_integer_value(page_run(s, "return innerWidth", NULL)) == width);
}

void page_reload(site *s) {
    webdriver_command(s, "refresh", json_object());
}

void page_back(site *s) {
    webdriver_command(s, "back", json_object());
}

json_t *page_run(site *s, const char *script, const char *argument) {
    return webdriver_command(s, "execute/sync",
                             json_pack("{ss s[s?]}", "script", script, "args", argument));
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
    json_t *found = webdriver_command(
        s, "element", json_pack("{ss ss}", "using", "css selector", "value", selector));
    const char *id = json_string_value(json_object_iter_value(json_object_iter(found)));
    webdriver_command(s, site_format(s, "element/%s/%s", id, action), parameters);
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
    const char *complaint = driver->take_complaint(s);
    if (complaint) FAIL("the console says: %s", complaint);
}
