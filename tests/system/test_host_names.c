/* Host names that are slow, unknown, moved or have several addresses. This program runs itself
 * again under shim/resolver.c, which its daemons inherit. */
#include "tests/system/cli.h"
#include "tests/system/keys.h"
#include "tests/system/shim/resolver.h"
#include "tests/system/tcp.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *file_of(site *s, const char *name) {
    return site_format(s, "%s/%s", getenv(RESOLVER_FOLDER), name);
}

static void set_name(site *s, const char *name, const char *addresses) {
    FILE *draft = fopen(file_of(s, "draft"), "we");
    require(draft);
    fputs(addresses, draft);
    fclose(draft);
    require(rename(file_of(s, "draft"), file_of(s, name)) == 0);
}

static size_t count_lookups(site *s, const char *name) {
    struct stat facts;
    return stat(file_of(s, site_format(s, "%s.asked", name)), &facts) ? 0 : (size_t)facts.st_size;
}

/* The endpoint with another host. */
static const char *at(site *s, const char *host, const char *endpoint) {
    return site_format(s, "tcp://%s%s", host, strrchr(endpoint, ':'));
}

static void use_naming(site *s, const char *endpoint) {
    s->naming_endpoint = endpoint;
    setenv("NCS_NAMING", endpoint, 1);
}

static void expect_traffic(site *s, ncs_client *client) {
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = open_listener(client, "fridge", NULL, seen);
    send_samples(open_supplier(client, "fridge", NULL, NULL), 1, 10);
    drain_consumer(consumer);
    assert_samples(seen, 1, 10);
}

static void a_lookup_that_hangs_holds_up_neither_events_nor_closing_nor_stopping(site *s) {
    set_name(s, "slow.test", RESOLVER_HANG);
    site_start_naming(s, NULL);
    site_list_naming(s, at(s, "slow.test", s->naming_endpoint), s->naming_endpoint);
    site_start_service(s, NULL);
    ncs_client **client = site_client_slot(s);
    assert_ok(ncs_client_open(s->naming_endpoint, NULL, client));
    expect_traffic(s, *client);
    WAIT_UNTIL(count_lookups(s, "slow.test") == 2);
    assert_ok(ncs_client_close(client));
    assert_contains(run_ncs(s, 0, "ls").out, "fridge");
    assert_int_equal(process_stop(s->service), 0);
}

static void a_lookup_that_outlasts_an_attempt_is_named_and_still_used(site *s) {
    set_name(s, "late.test", RESOLVER_HANG);
    site_start_naming(s, NULL);
    use_naming(s, at(s, "late.test", s->naming_endpoint));
    process *service = site_launch_service(s, "tcp://127.0.0.1:*", NULL);
    process_await_err(service, "the name server has not answered");
    assert_int_equal(count_lookups(s, "late.test"), 1);
    ncs_client_options brief = {sizeof brief, .timeout_ms = 300};
    assert_fails(ncs_client_open(s->naming_endpoint, &brief, site_client_slot(s)), NCS_UNREACHABLE,
                 "the name server has not answered");
    set_name(s, "late.test", "127.0.0.1");
    process_await_ready(service);
    assert_int_equal(count_lookups(s, "late.test"), 2);
}

static void a_name_that_does_not_resolve_says_so(site *s) {
    const char *message = "the host name \"unknown.test\" does not resolve";
    site_start_naming(s, NULL);
    site_start_service(s, ARGS("--advertise", "tcp://unknown.test:1"));
    ncs_supplier *supplier = NULL;
    assert_fails(ncs_supplier_open(site_client(s, NULL), "fridge", NULL, &supplier),
                 NCS_UNREACHABLE, message);
    use_naming(s, at(s, "unknown.test", s->naming_endpoint));
    assert_refused(s, 1, message, "ls");
    process_await_err(site_launch_service(s, "tcp://127.0.0.1:*", ARGS("--name", "b")), message);
}

static void a_name_is_resolved_again_at_each_reconnection(site *s) {
    const char *first = s->naming_endpoint;
    set_name(s, "moving.test", "127.0.0.1");
    site_start_naming(s, NULL);
    use_naming(s, at(s, "moving.test", first));
    site_start_service(s, NULL);
    ncs_client *client = site_client(s, NULL);
    expect_traffic(s, client);
    set_name(s, "moving.test", "127.0.0.2");
    process *moved = site_start_naming_at(s, at(s, "127.0.0.2", first), s->cdb, NULL);
    process_kill(s->naming);
    process_await_err(moved, "service \"default\" is at");
    open_supplier(client, "mount", NULL, NULL);
}

static void each_address_of_a_name_is_tried(site *s) {
    const char *silent = s->naming_endpoint;
    int swallowing = tcp_listen(silent);
    require(swallowing >= 0);
    set_name(s, "many.test", "127.0.0.3 127.0.0.1 127.0.0.2");
    site_start_naming_at(s, at(s, "127.0.0.2", silent), s->cdb, NULL);
    use_naming(s, at(s, "many.test", silent));
    site_start_service(s, NULL);
    expect_traffic(s, site_client(s, NULL));
    close(swallowing);
}

static void names_with_only_ipv6_addresses_work(site *s) {
    if (access("/proc/net/if_inet6", F_OK) != 0) skip();
    set_name(s, "six.test", "::1");
    process *naming = site_start_naming_at(s, "tcp://six.test:*", s->cdb, NULL);
    use_naming(s, at(s, "six.test", process_endpoint(naming)));
    const char *named = at(s, "six.test", site_reserve_endpoint(s));
    process_await_ready(site_launch_service(s, named, ARGS("--advertise", named)));
    expect_traffic(s, site_client(s, NULL));
}

static void a_refusal_at_one_address_keeps_its_cause(site *s) {
    set_name(s, "keyed.test", "127.0.0.3 127.0.0.1");
    GRANT(s, "gui", "Subscribe: fridge");
    keys_start_site(s);
    const char *service = at(s, "keyed.test", s->service_endpoint);
    use_naming(s, at(s, "keyed.test", s->naming_endpoint));
    run_ncs(s, 0, "ls", KEY_FLAGS(s, "gui"));
    assert_refused(s, 1, "it requires a key", "ls");
    assert_refused(s, 1, "access.yaml does not list it", "ls", KEY_FLAGS(s, "stranger"));
    assert_refused(s, 1, "not a naming daemon", "ls", "--naming", service, "--key",
                   key_secret_file(s, "gui"), "--server-key", key_public_file(s, "service"));
}

static void a_lookup_of_etcd_that_hangs_is_named_and_holds_up_no_stop(site *s) {
    set_name(s, "etcd.test", RESOLVER_HANG);
    site_start_naming(s, NULL);
    process *service = site_launch_service(
        s, "tcp://127.0.0.1:*", ARGS("--etcd", "http://etcd.test:1", "--etcd-lease", "2s"));
    process_await_err(service, "the name server has not answered");
    assert_int_equal(process_stop(service), 0);
}

static int run_again_under_shim(char **argv) {
    const char *build = getenv("NCS_BUILD"), *given = getenv("ASAN_OPTIONS");
    const char *temporary = getenv("TMPDIR");
    char text[4096];
    snprintf(text, sizeof text, "%s/ncs-names-XXXXXX", temporary ? temporary : "/tmp");
    if (!mkdtemp(text)) return 1;
    setenv(RESOLVER_FOLDER, text, 1);
    snprintf(text, sizeof text, "%s/tests/system/resolver.so", build ? build : "build");
    if (access(text, R_OK) != 0) return 1;
    setenv("LD_PRELOAD", text, 1);
    /* AddressSanitizer otherwise insists on being the first library. */
    snprintf(text, sizeof text, "%s:verify_asan_link_order=0", given ? given : "");
    setenv("ASAN_OPTIONS", text, 1);
    execv(THIS_PROGRAM, argv);
    return 1;
}

static int remove_file(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

int main(int argc, char **argv) {
    (void)argc;
    const char *given = getenv(RESOLVER_FOLDER);
    if (!given) return run_again_under_shim(argv);
    char folder[4096];
    snprintf(folder, sizeof folder, "%s", given);
    /* On the service's own host a client would not use its endpoints. */
    setenv("NCS_TEST_TRANSPORT", "tcp", 1);
    const struct CMUnitTest tests[] = {
        SITE_TEST(a_lookup_that_hangs_holds_up_neither_events_nor_closing_nor_stopping),
        SITE_TEST(a_lookup_that_outlasts_an_attempt_is_named_and_still_used),
        SITE_TEST(a_name_that_does_not_resolve_says_so),
        SITE_TEST(a_name_is_resolved_again_at_each_reconnection),
        SITE_TEST(each_address_of_a_name_is_tried),
        SITE_TEST(names_with_only_ipv6_addresses_work),
        SITE_TEST(a_refusal_at_one_address_keeps_its_cause),
        SITE_TEST(a_lookup_of_etcd_that_hangs_is_named_and_holds_up_no_stop),
    };
    int failed = RUN_TESTS(tests);
    nftw(folder, remove_file, 4, FTW_DEPTH | FTW_PHYS);
    return failed;
}
