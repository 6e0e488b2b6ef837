/* What the browser refuses, and its limits. */
#include <sys/socket.h>
#include <unistd.h>

#include "tests/system/cli.h"
#include "tests/system/http.h"
#include "tests/system/tcp.h"

enum { MAX_CONNECTIONS = 256 };

static const char *const paths[] = {"",        "chart.js",     "metrics",
                                    "healthz", "api/overview", "api/channels/c/events"};

static long status_for(site *s, process *browser, const char *path, const char *header) {
    return http_request(s, "GET", http_url(s, browser, path), NULL, header).status;
}

static void only_its_own_host_names_are_answered(site *s) {
    process *browser = site_start_browser(s, ARGS("--allow-host", "NCS.example.org"));
    const char *const own[] = {"localhost",  "LocalHost.:8080", "127.0.0.1:1",
                               "[::1]:7380", "ncs.example.org", "ncs.EXAMPLE.org:443"};
    for (size_t i = 0; i < sizeof own / sizeof *own; i++)
        assert_int_equal(status_for(s, browser, "metrics", site_format(s, "Host: %s", own[i])),
                         200);

    const char *const others[] = {"other.example",
                                  "localhost.example",
                                  "127.0.0.1.example",
                                  "x.ncs.example.org",
                                  "localhost:80@x.example",
                                  "localhost:",
                                  "[localhost]",
                                  "[::1",
                                  ""};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++) {
        const char *header = site_format(s, "Host:%s", others[i]);
        assert_int_equal(status_for(s, browser, "metrics", header), 403);
    }
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        http_answer refusal =
            http_request(s, "GET", http_url(s, browser, paths[i]), NULL, "Host: other.example");
        assert_int_equal(refusal.status, 403);
        assert_contains(refusal.body, "--allow-host");
    }
}

static void it_is_read_only_and_every_answer_has_its_headers(site *s) {
    process *browser = site_start_browser(s, NULL);
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        const char *url = http_url(s, browser, paths[i]);
        assert_int_equal(http_post(s, url, "{}").status, 405);
        assert_int_equal(http_delete(s, url).status, 405);
        const char *headers = http_get(s, url).headers;
        assert_contains(headers, "Content-Security-Policy: default-src 'self';");
        assert_contains(headers, "frame-ancestors 'none'");
        assert_contains(headers, "X-Content-Type-Options: nosniff");
        assert_null(strstr(headers, "Access-Control-Allow"));
    }
}

static void it_listens_beyond_loopback_only_when_told(site *s) {
    assert_refused(s, 2, "--insecure", "browse", "--listen", "0.0.0.0:0");
    assert_refused(s, 2, "--insecure", "browse", "--listen", "[::]:0");
    process *browser = site_start_browser(s, ARGS("--listen", "0.0.0.0:0", "--insecure"));
    const char *port = strrchr(process_endpoint(browser), ':');
    assert_int_equal(http_get(s, site_format(s, "http://127.0.0.1%smetrics", port)).status, 200);
}

static void bad_flags_are_named(site *s) {
    const char *const addresses[] = {"7380",  "127.0.0.1",         ":0", "127.0.0.1:65536",
                                     "::1:0", "http://127.0.0.1:0"};
    for (size_t i = 0; i < sizeof addresses / sizeof *addresses; i++)
        assert_refused(s, 2, "is not HOST:PORT", "browse", "--listen", addresses[i]);
    assert_refused(s, 2, "is not a host's name", "browse", "--allow-host", "https://x.example/");
    assert_refused(s, 2, "nonsense", "browse", "--naming", "nonsense");
}

static bool close_socket(void *descriptor) {
    return close(*(int *)descriptor) == 0;
}

static void connections_are_bounded_and_idle_ones_hold_up_nothing(site *s) {
    const char *endpoint = site_reserve_endpoint(s);
    process *browser = site_start_browser(s, ARGS("--listen", endpoint + strlen("tcp://")));
    int *idle = site_alloc(s, MAX_CONNECTIONS * sizeof *idle);
    for (size_t i = 0; i < MAX_CONNECTIONS; i++) {
        idle[i] = tcp_connect(endpoint);
        require(idle[i] >= 0);
        site_defer(s, STAGE_MEMORY, close_socket, &idle[i]);
    }
    assert_int_equal(status_for(s, browser, "metrics", NULL), 0);
    for (size_t i = 0; i < MAX_CONNECTIONS / 2; i++) shutdown(idle[i], SHUT_RDWR);
    WAIT_UNTIL(status_for(s, browser, "metrics", NULL) == 200);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(only_its_own_host_names_are_answered),
        SITE_TEST(it_is_read_only_and_every_answer_has_its_headers),
        SITE_TEST(it_listens_beyond_loopback_only_when_told),
        SITE_TEST(bad_flags_are_named),
        SITE_TEST(connections_are_bounded_and_idle_ones_hold_up_nothing),
    };
    return RUN_TESTS(tests);
}
