/* ncs up, and the daemons that it runs. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/system/cli.h"
#include "tests/system/http.h"

static process *start_up(site *s) {
    return once_ready(process_start(
        s, ARGS("ncs", "up", "--listen", s->naming_endpoint, "--cdb", s->cdb, "--data", s->data)));
}

static pid_t daemon_pid(site *s, process *up, const char *program) {
    const char *prefix = site_format(s, "%s (pid ", program);
    const char *line = strstr(process_err(up), prefix);
    require(line);
    long pid = strtol(line + strlen(prefix), NULL, 10);
    require(pid > 1);
    return (pid_t)pid;
}

/* A zombie counts as gone: in a container, nobody may be there to reap an orphan. */
static bool alive(pid_t pid) {
    char path[32], state = 'Z';
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    FILE *file = fopen(path, "re");
    if (!file) return false;
    bool known = fscanf(file, "%*s %*s %c", &state) == 1;
    fclose(file);
    return known && state != 'Z';
}

static void events_flow_as_soon_as_it_says_ready(site *s) {
    process *up = once_ready(
        process_start(s, ARGS("ncs", "up", "--listen", "tcp://127.0.0.1:*", "--data", s->data,
                              "--memory", "32M", "--grace", "1.5s", "--client-timeout", "2min")));
    const char *naming = process_endpoint(up);
    process *sub = start_sub(s, "c", "--count", "1", "--json", "--naming", naming);
    run_ncs(s, 0, "pub", "c", "Tick", "{}", "--naming", naming);
    assert_int_equal(json_array_size(printed_events(s, sub)), 1);

    assert_int_equal(process_stop(up), 0);
    assert_contains(process_err(up), site_format(s, "export NCS_NAMING=%s\nready\n", naming));
    assert_null(strstr(strstr(process_err(up), "\nready\n") + 1, "\nready\n"));
    assert_string_equal(process_out(up), "");
}

static void it_listens_where_clients_will_look(site *s) {
    process *up = once_ready(process_start(s, ARGS("ncs", "up", "--data", s->data)));
    assert_string_equal(process_endpoint(up), s->naming_endpoint);
    assert_int_equal(process_stop(up), 0);
}

static void the_service_takes_a_name_and_an_endpoint_to_advertise(site *s) {
    const char *endpoint = site_reserve_endpoint(s);
    const char *advertised = site_format(s, "tcp://localhost%s", strrchr(endpoint, ':'));
    const char *file = site_write(s, "tree/services.yaml", "Default: dome\n");
    const char *tree = site_format(s, "%.*s", (int)(strrchr(file, '/') - file), file);
    process *up = once_ready(process_start(
        s, ARGS("ncs", "up", "--data", s->data, "--cdb", tree, "--name", "dome", "--no-browser",
                "--service-listen", endpoint, "--advertise", advertised)));
    run_ncs(s, 0, "pub", "c", "Tick", "{}");
    const char *names = run_ncs(s, 0, "names").out;
    assert_contains(names, "dome");
    assert_contains(names, advertised);
    assert_int_equal(process_stop(up), 0);
}

static void a_signal_stops_every_daemon_cleanly(site *s) {
    const int signals[] = {SIGINT, SIGTERM};
    for (size_t i = 0; i < 2; i++) {
        process *up = start_up(s);
        process_signal(up, signals[i]);
        assert_int_equal(process_wait(up), 0);
        assert_false(alive(daemon_pid(s, up, "ncnaming")));
        assert_false(alive(daemon_pid(s, up, "ncservice")));
        assert_false(alive(daemon_pid(s, up, "ncs browse")));
    }
}

static void ctrl_c_to_the_whole_group_is_no_failure(site *s) {
    process *up = start_up(s);
    assert_int_equal(kill(-process_pid(up), SIGINT), 0);
    assert_int_equal(process_wait(up), 0);
}

static void killing_it_leaves_no_orphan(site *s) {
    process *up = start_up(s);
    pid_t naming = daemon_pid(s, up, "ncnaming"), service = daemon_pid(s, up, "ncservice");
    pid_t browser = daemon_pid(s, up, "ncs browse");
    assert_true(alive(naming) && alive(service) && alive(browser));
    process_kill(up);
    WAIT_UNTIL(!alive(naming) && !alive(service) && !alive(browser));
}

static void a_daemons_death_ends_the_other(site *s) {
    process *up = start_up(s);
    assert_int_equal(kill(daemon_pid(s, up, "ncservice"), SIGKILL), 0);
    assert_int_equal(process_wait(up), 1);
    assert_contains(process_err(up), "ncservice died");
    assert_false(alive(daemon_pid(s, up, "ncnaming")));
}

static void sighup_reaches_the_daemons(site *s) {
    process *up = start_up(s);
    site_configure(s, "c", "MaxConsumrs: 1\n");
    process_signal(up, SIGHUP);
    process_await_err(up, "c.yaml:1:");
    run_ncs(s, 0, "pub", "c", "Tick", "{}");
    assert_int_equal(process_stop(up), 0);
    assert_null(strstr(process_err(up), "going on without"));
}

static void a_port_in_use_is_named_and_its_owner_unharmed(site *s) {
    site_start(s);
    outcome result = run_ncs(s, 1, "up", "--listen", s->naming_endpoint, "--data", s->data);
    assert_contains(result.err, s->naming_endpoint);
    assert_contains(result.err, "in use");
    assert_null(strstr(result.err, "ready\n"));
    assert_refused(s, 1, "ncservice could not start", "up", "--listen", "tcp://127.0.0.1:*",
                   "--service-listen", s->service_endpoint, "--data",
                   site_format(s, "%s/other", s->folder));
    run_ncs(s, 0, "pub", "c", "Tick", "{}");
}

static void a_bad_tree_is_bad_configuration(site *s) {
    site_configure(s, "c", "MaxConsumrs: 1\n");
    assert_refused(s, 2, "c.yaml:1:", "up", "--cdb", s->cdb, "--data", s->data);
}

static void daemons_that_are_not_beside_it_come_from_the_path(site *s) {
    const char *copy = site_format(s, "%s/ncs", s->folder);
    assert_int_equal(process_run(s, NULL, ARGS("cp", built_program(s, "ncs"), copy)).status, 0);
    outcome alone = process_run(s, NULL, ARGS("env", "PATH=/nonexistent", copy, "up"));
    assert_int_equal(alone.status, 1);
    assert_contains(alone.err, "cannot run ncnaming");

    const char *path = site_format(s, "PATH=%s", built_program(s, ""));
    process *up = once_ready(process_start(s, ARGS("env", path, copy, "up", "--data", s->data)));
    assert_int_equal(process_stop(up), 0);
}

static const char *address_of(const char *endpoint) {
    return endpoint + strlen("tcp://");
}

static void its_browser_shows_the_site(site *s) {
    const char *address = address_of(site_reserve_endpoint(s));
    process *up = once_ready(process_start(
        s, ARGS("ncs", "up", "--listen", "tcp://127.0.0.1:*", "--browser-listen", address)));
    assert_contains(process_err(up), site_format(s, "listening on http://%s/\n", address));
    WAIT_UNTIL(http_get(s, site_format(s, "http://%s/healthz", address)).status == 200);
    assert_int_equal(process_stop(up), 0);

    up = once_ready(process_start(s, ARGS("ncs", "up", "--no-browser")));
    assert_null(strstr(process_err(up), "ncs browse"));
    assert_int_equal(process_stop(up), 0);
}

static void the_site_outlives_its_browser(site *s) {
    process *up = start_up(s);
    assert_int_equal(kill(daemon_pid(s, up, "ncs browse"), SIGKILL), 0);
    process_await_err(up, "ncs browse died");
    run_ncs(s, 0, "pub", "c", "Tick", "{}");
    assert_int_equal(process_stop(up), 0);
}

static void a_taken_browser_port_is_fatal_only_if_asked_for(site *s) {
    const char *taken = address_of(site_reserve_endpoint(s));
    site_start_browser(s, ARGS("--listen", taken));
    assert_refused(s, 1, "ncs browse could not start", "up", "--browser-listen", taken);

    setenv("NCS_BROWSER_LISTEN", taken, 1);
    process *up = start_up(s);
    assert_contains(process_err(up), "in use");
    assert_contains(process_err(up), "going on without it");
    assert_int_equal(process_stop(up), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(events_flow_as_soon_as_it_says_ready),
        SITE_TEST(it_listens_where_clients_will_look),
        SITE_TEST(the_service_takes_a_name_and_an_endpoint_to_advertise),
        SITE_TEST(a_signal_stops_every_daemon_cleanly),
        SITE_TEST(ctrl_c_to_the_whole_group_is_no_failure),
        SITE_TEST(killing_it_leaves_no_orphan),
        SITE_TEST(a_daemons_death_ends_the_other),
        SITE_TEST(sighup_reaches_the_daemons),
        SITE_TEST(a_port_in_use_is_named_and_its_owner_unharmed),
        SITE_TEST(a_bad_tree_is_bad_configuration),
        SITE_TEST(daemons_that_are_not_beside_it_come_from_the_path),
        SITE_TEST(its_browser_shows_the_site),
        SITE_TEST(the_site_outlives_its_browser),
        SITE_TEST(a_taken_browser_port_is_fatal_only_if_asked_for),
    };
    return RUN_TESTS(tests);
}
