/* What a service with --etcd refuses to start with. */
#include "tests/system/cli.h"
#include "tests/system/etcd_nodes.h"
#include "tests/system/persistence.h"

/* A URL at which nothing listens. */
static const char *absent_etcd(site *s) {
    return site_format(s, "http%s", site_reserve_endpoint(s) + strlen("tcp"));
}

static void expect_exit(site *s, int status, const char *cause, const char *const *flags) {
    process *service = site_launch_service(s, site_reserve_endpoint(s), flags);
    assert_int_equal(process_wait(service), status);
    assert_contains(process_err(service), cause);
    assert_null(strstr(process_err(service), "\nready\n"));
}

static void bad_flags_are_named(site *s) {
    const char *url = absent_etcd(s), *file = site_write(s, "some.pem", "");
    expect_exit(s, 2, "need --etcd", ARGS("--etcd-lease", "5s"));
    expect_exit(s, 2, "need --etcd", ARGS("--etcd-compact-shared"));
    expect_exit(s, 2, "need --etcd", ARGS("--etcd-ca", file));
    expect_exit(s, 2, "--etcd-lease", ARGS("--etcd", url, "--etcd-lease", "1s"));
    expect_exit(s, 2, "--etcd-lease", ARGS("--etcd", url, "--etcd-lease", "2500ms"));
    expect_exit(s, 2, "--etcd-lease", ARGS("--etcd", url, "--etcd-lease", "3601s"));
    expect_exit(s, 2, "--etcd-budget", ARGS("--etcd", url, "--etcd-budget", "0"));
    expect_exit(s, 2, "--etcd-prefix",
                ARGS("--etcd", url, "--etcd-prefix", site_format(s, "%0201d", 0)));
    expect_exit(s, 2, "names no URL", ARGS("--etcd", ","));
    expect_exit(s, 2, "is no URL", ARGS("--etcd", site_reserve_endpoint(s)));
    expect_exit(s, 2, "go together", ARGS("--etcd", url, "--etcd-cert", file));
    expect_exit(s, 2, "is not https", ARGS("--etcd", url, "--etcd-ca", file));
    expect_exit(s, 2, "missing.pem", ARGS("--etcd", url, "--etcd-ca", "missing.pem"));
}

static void without_etcd_it_waits_and_is_not_ready(site *s) {
    const char *url = absent_etcd(s);
    site_start_naming(s, NULL);
    process *service = site_launch_service(s, site_reserve_endpoint(s), ARGS("--etcd", url));
    process_await_err(service, "trying again");
    assert_contains(process_err(service), url);
    assert_int_equal(process_stop(service), 0);
    assert_null(strstr(process_err(service), "\nready\n"));
}

static void channels_in_a_local_store_are_not_left_behind(site *s) {
    ncs_client *client = fridge_start(s, PERSISTENT_EVENTS);
    fridge_enrol(s, client, "logger");
    send_samples(open_supplier(client, "fridge", NULL, NULL), 1, 3);
    assert_int_equal(process_stop(s->service), 0);
    expect_exit(s, 1, "store.db holds persistent channels", ARGS("--etcd", absent_etcd(s)));
    expect_exit(s, 1, "--etcd-load", ARGS("--etcd", absent_etcd(s)));

    site_start_service(s, NULL);
    assert_samples(fridge_collect(s, "logger"), 1, 3);
    run_ncs(s, 0, "destroy", "fridge");
    assert_int_equal(process_stop(s->service), 0);
    process_await_err(
        site_launch_service(s, site_reserve_endpoint(s), ARGS("--etcd", absent_etcd(s))),
        "trying again");
}

typedef struct certificate {
    const char *cert, *key;
} certificate;

/* It is its own authority. `usages` may be NULL. */
static certificate make_certificate(site *s, const char *name, const char *usages) {
    certificate made = {site_format(s, "%s/%s.pem", s->folder, name),
                        site_format(s, "%s/%s.key", s->folder, name)};
    outcome result =
        process_run(s, NULL,
                    ARGS("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                         "ec_paramgen_curve:P-256", "-nodes", "-subj",
                         site_format(s, "/CN=%s", name), "-addext", "subjectAltName=IP:127.0.0.1",
                         "-out", made.cert, "-keyout", made.key, usages ? "-addext" : NULL,
                         site_format(s, "extendedKeyUsage=%s", usages ? usages : "")));
    assert_int_equal(result.status, 0);
    return made;
}

static void a_wrong_certificate_ends_it_and_the_right_one_serves(site *s) {
    certificate ours = make_certificate(s, "ours", "serverAuth,clientAuth"),
                theirs = make_certificate(s, "theirs", NULL);
    etcd_nodes *etcd =
        etcd_nodes_start(1, ARGS("--cert-file", ours.cert, "--key-file", ours.key,
                                 "--trusted-ca-file", ours.cert, "--client-cert-auth"));
    site_defer(s, STAGE_PROCESSES, etcd_nodes_end, etcd);
    site_configure(s, "fridge", PERSISTENT_EVENTS);
    site_start_naming(s, NULL);
#define WITH_TLS(authority, own)                                                                   \
    ARGS("--etcd", etcd->urls, "--etcd-ca", (authority).cert, "--etcd-cert", (own).cert,           \
         "--etcd-key", (own).key)
    expect_exit(s, 1, "certificate", WITH_TLS(theirs, ours));
    expect_exit(s, 1, "certificate", WITH_TLS(ours, theirs));
    site_start_service(s, WITH_TLS(ours, ours));
    send_samples(open_supplier(site_client(s, NULL), "fridge", NULL, NULL), 1, 3);
}

static void a_gateway_that_is_off_is_named(site *s) {
    etcd_nodes *etcd = etcd_nodes_start(1, ARGS("--enable-grpc-gateway=false"));
    site_defer(s, STAGE_PROCESSES, etcd_nodes_end, etcd);
    expect_exit(s, 1, "--enable-grpc-gateway", ARGS("--etcd", etcd->urls));
}

static void a_server_certificate_without_client_auth_is_named(site *s) {
    certificate server = make_certificate(s, "server", "serverAuth"),
                client = make_certificate(s, "client", "clientAuth");
    const char *both =
        site_write(s, "both.pem", process_run(s, NULL, ARGS("cat", server.cert, client.cert)).out);
    etcd_nodes *etcd =
        etcd_nodes_start(1, ARGS("--cert-file", server.cert, "--key-file", server.key,
                                 "--trusted-ca-file", both, "--client-cert-auth"));
    site_defer(s, STAGE_PROCESSES, etcd_nodes_end, etcd);
    expect_exit(s, 1, "lacks the extended key usage clientAuth", WITH_TLS(server, client));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(bad_flags_are_named),
        SITE_TEST(without_etcd_it_waits_and_is_not_ready),
        SITE_TEST(channels_in_a_local_store_are_not_left_behind),
        SITE_TEST(a_wrong_certificate_ends_it_and_the_right_one_serves),
        SITE_TEST(a_gateway_that_is_off_is_named),
        SITE_TEST(a_server_certificate_without_client_auth_is_named),
    };
    return RUN_TESTS(tests);
}
