/* Making keys, connecting with them, and what is said when they are wrong. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/system/cli.h"
#include "tests/system/http.h"
#include "tests/system/keys.h"
#include "tests/system/relay.h"
#include "tests/system/text_file.h"

/* Not loopback, and not this host's either, so that a daemon which is allowed to cannot listen. */
#define ELSEWHERE "tcp://192.0.2.1:*"

#define USER_RIGHTS "Publish: c, Subscribe: c"

static void keygen_writes_a_pair_and_prints_its_entry(site *s) {
    const char *stem = site_format(s, "%s/console", s->folder);
    mode_t mask = umask(0);
    outcome made = run_ncs(s, 0, "keygen", stem);
    umask(mask);
    struct stat facts;
    require(stat(key_secret_file(s, "console"), &facts) == 0);
    assert_int_equal(facts.st_mode & 0777, 0600);
    const char *line =
        site_format(s, "\ncurve\n    public-key = \"%s\"\n", key_public(s, "console"));
    const char *public = text_file_read(s, key_public_file(s, "console"), NULL);
    assert_contains(public, line);
    assert_null(strstr(public, "secret-key"));
    assert_contains(text_file_read(s, key_secret_file(s, "console"), NULL),
                    site_format(s, "%s    secret-key = \"", line));

    assert_contains(made.out, key_public(s, "console"));
    site_write(s, "cdb/access.yaml", site_format(s, "Keys:\n%s", made.out));
    assert_contains(run_ncs(s, 0, "cdb", "check", s->cdb).out, "rights for 1 key\n");

    made = run_ncs(s, 0, "keygen", site_format(s, "%s/other.key", s->folder), "--json");
    json_t *other = site_parse(s, made.out);
    assert_string_equal(report_text(other, "secret_file"), key_secret_file(s, "other"));
    assert_string_equal(report_text(other, "public_key"), key_public(s, "other"));
    assert_string_not_equal(key_public(s, "other"), key_public(s, "console"));
}

static void keygen_overwrites_nothing_and_leaves_no_half(site *s) {
    const char *const files[][2] = {{"a.key", "a.key_secret"}, {"a.key_secret", "a.key"}};
    for (size_t i = 0; i < 2; i++) {
        const char *path = site_write(s, files[i][0], "precious");
        assert_refused(s, 1, "exists already", "keygen", site_format(s, "%s/a", s->folder));
        assert_string_equal(text_file_read(s, path, NULL), "precious");
        assert_int_not_equal(access(site_format(s, "%s/%s", s->folder, files[i][1]), F_OK), 0);
        require(remove(path) == 0);
    }
    assert_refused(s, 1, "cannot write", "keygen", site_format(s, "%s/absent/a", s->folder));
    assert_refused(s, 2, "bad key name", "keygen", site_format(s, "%s/a: b", s->folder));
}

static void keys_come_from_options_flags_or_the_environment(site *s) {
    GRANT(s, "user", USER_RIGHTS);
    keys_start_site(s);
    setenv("NCS_KEY", key_secret_file(s, "user"), 1);
    setenv("NCS_SERVER_KEY", key_public_file(s, "naming"), 1);
    process *sub = start_sub(s, "c", "--count", "2", "--json");
    send_samples(open_supplier(site_client(s, NULL), "c", NULL, NULL), 1, 1);
    ncs_client_options none = {.size = sizeof none, .key = "", .server_key = ""};
    assert_fails(ncs_client_open(NULL, &none, site_client_slot(s)), NCS_DENIED, "requires a key");

    setenv("NCS_KEY", key_secret_file(s, "stranger"), 1);
    keys_client(s, "user", NULL);
    run_ncs(s, 0, "pub", "c", "Tick", "{}", KEY_FLAGS(s, "user"));
    assert_int_equal(json_array_size(printed_events(s, sub)), 2);
}

/* With endless patience, only a verdict ends the call. */
static void assert_denied(site *s, const char *key, const char *server_key, const char *text) {
    ncs_client_options options = {.size = sizeof options,
                                  .timeout_ms = NCS_FOREVER,
                                  .wait_ms = NCS_FOREVER,
                                  .key = key,
                                  .server_key = server_key};
    /* libzmq reports a failed handshake in several ways, by who is quicker. */
    for (int i = 0; i < 20; i++)
        assert_fails(ncs_client_open(NULL, &options, site_client_slot(s)), NCS_DENIED, text);
}

static void assert_service_stops(site *s, const char *const *flags, int status, const char *text) {
    process *service = site_launch_service(s, site_reserve_endpoint(s), flags);
    assert_int_equal(process_wait(service), status);
    assert_contains(process_err(service), text);
}

static void an_unknown_a_wrong_and_a_missing_key_each_have_their_error(site *s) {
    GRANT(s, "user", USER_RIGHTS);
    keys_start_naming(s);
    const char *wrong = key_public_file(s, "service");
    assert_service_stops(s, ARGS("--key", key_secret_file(s, "service"), "--server-key", wrong), 1,
                         "wrong server key");
    process_await_err(s->naming, "its server key is not this daemon's");
    assert_service_stops(s, ARGS("--insecure"), 1, "it requires a key");

    const char *unknown = site_format(s, "unknown key \"%s\"", key_public(s, "stranger"));
    assert_denied(s, key_secret_file(s, "stranger"), key_public_file(s, "naming"), unknown);
    process_await_err(s->naming, site_format(s, "refused a client at 127.0.0.1: %s", unknown));
    assert_denied(s, key_secret_file(s, "user"), wrong,
                  site_format(s, "wrong server key: \"%s\"", key_public(s, "service")));
    assert_denied(s, NULL, NULL, "it requires a key, and this program has none");
    assert_refused(s, 1, unknown, "sub", "c", KEY_FLAGS(s, "stranger"));

    /* Some sixty refusals have made ten lines, or twice that if a minute has turned. */
    assert_contains(process_err(s->naming), "no more are logged this minute");
    assert_in_range(count_text(process_err(s->naming), "refused a client"), 10, 20);
    keys_client(s, "user", NULL);
}

static void a_client_with_keys_refuses_a_daemon_without(site *s) {
    site_start_naming(s, NULL);
    assert_denied(s, key_secret_file(s, "user"), key_public_file(s, "naming"), "it uses no keys");
    process_kill(s->naming);
    assert_refused(s, 1, "no naming daemon", "ls", KEY_FLAGS(s, "user"));
}

static void a_port_that_hangs_up_is_not_taken_for_a_wrong_key(site *s) {
    site_start_naming(s, NULL);
    relay *proxy = relay_start_with_service(s, "1s");
    open_supplier(site_client(s, NULL), "c", NULL, NULL);
    WAIT_UNTIL(json_array_size(site_names(s)) > 0);
    const char *endpoint = report_text(json_array_get(site_names(s), 0), "endpoint");
    relay_set(proxy, RELAY_REFUSE);
    ncs_client_options options = keys_client_options(s, "user", NULL);
    options.timeout_ms = NCS_FOREVER;
    assert_fails(ncs_client_open(endpoint, &options, site_client_slot(s)), NCS_UNREACHABLE,
                 "the connection was closed");
}

static void bad_key_files_are_refused_by_name_and_never_shown(site *s) {
    const char *own = key_secret_file(s, "user"), *naming = key_public_file(s, "naming");
    assert_refused(s, 2, "a key but no server key", "ls", "--key", own);
    assert_refused(s, 2, "a server key but no key", "ls", "--server-key", naming);

    const char *key = key_public(s, "user"), *fifo = site_format(s, "%s/fifo", s->folder);
    require(mkfifo(fifo, 0600) == 0);
    const char *twice = site_format(s, "public-key = \"%s\"\npublic-key = \"%s\"\n", key, key);
    const char *const cases[][2] = {
        {key_public_file(s, "user"), "user.key holds only a public key"},
        {site_format(s, "%s/absent", s->folder), "absent: No such file"},
        {key, "a key was given where the path"},
        {fifo, "not a regular file"},
        {site_write(s, "empty", ""), "empty holds no public-key"},
        {site_write(s, "huge", site_format(s, "%20000s", "")), "limit of 16 KiB"},
        {site_write(s, "twice", twice), "twice:2: the public key is given twice"},
        {site_write(s, "short", site_format(s, "curve\n secret-key = \"%.39s\"", key)),
         "short:2: the secret key is not 40 characters"},
        {site_write(s, "mixed", site_format(s, "public-key = %s\nsecret-key = %s", key, key)),
         "mixed is damaged"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        outcome result = run_ncs(s, 2, "ls", "--key", cases[i][0], "--server-key", naming);
        assert_contains(result.err, cases[i][1]);
        assert_null(strstr(result.err, site_format(s, "%.20s", key)));
    }
}

static void a_key_file_reads_the_same_however_it_was_saved(site *s) {
    GRANT(s, "user", USER_RIGHTS);
    keys_start_naming(s);
    const char *key = key_public(s, "naming");
    const char *text = site_format(s, "# caf\xc3\xa9\r\ncurve\r\n\tPublic-Key='%s'  \r\n", key);
    char wide[256] = "\xff\xfe";
    for (size_t i = 0; text[i]; i++) wide[2 + 2 * i] = text[i];
    const char *const files[] = {
        site_write(s, "marked", site_format(s, "\xef\xbb\xbf%s", text)),
        site_write_bytes(s, "wide", wide, 2 + 2 * strlen(text)),
        site_write(s, "bare", site_format(s, "curve\r    public-key = %s", key)),
    };
    for (size_t i = 0; i < 3; i++)
        run_ncs(s, 0, "names", "--key", key_secret_file(s, "user"), "--server-key", files[i]);
}

static void assert_daemon_stops(site *s, const char *const *command, int status, const char *text) {
    outcome result = process_run(s, NULL, command);
    assert_contains(result.err, text);
    assert_int_equal(result.status, status);
}

static void listening_beyond_loopback_needs_a_key_or_insecure(site *s) {
    const char *refusal = "is open to other hosts", *tried = "cannot listen on " ELSEWHERE;
    const char *const programs[] = {"ncnaming", "ncservice"};
    for (size_t i = 0; i < 2; i++) {
        assert_daemon_stops(s, ARGS(programs[i], "--listen", ELSEWHERE), 2, refusal);
        assert_daemon_stops(s, ARGS(programs[i], "--listen", ELSEWHERE, "--insecure"), 1, tried);
    }
    assert_refused(s, 2, refusal, "up", "--service-listen", ELSEWHERE);
    assert_refused(s, 1, tried, "up", "--service-listen", ELSEWHERE, "--insecure");

    GRANT(s, "user", USER_RIGHTS);
    assert_daemon_stops(
        s, ARGS("ncservice", "--listen", ELSEWHERE, "--cdb", s->cdb, KEY_FLAGS(s, "service")), 1,
        tried);
}

static void a_key_and_access_yaml_go_together(site *s) {
    assert_service_stops(s, ARGS(KEY_FLAGS(s, "service")), 2, "there is no such file");
    GRANT(s, "user", USER_RIGHTS);
    assert_service_stops(s, NULL, 2, "cannot be enforced without a key");
    site_start_naming(s, ARGS("--insecure"));
    site_start_service(s, ARGS("--insecure"));
    run_ncs(s, 0, "pub", "unlisted", "Tick", "{}");
}

static void clients_return_to_a_service_that_restarts_with_another_key(site *s) {
    GRANT(s, "user", USER_RIGHTS, "spare", "Register: default");
    keys_start_site(s);
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = open_listener(keys_client(s, "user", NULL), "c", NULL, seen);
    ncs_supplier *supplier = open_supplier(keys_client(s, "user", NULL), "c", NULL, NULL);
    const char *const keys[] = {"service", "spare"};
    for (int i = 0; i < 2; i++) {
        process_kill(s->service);
        publish_samples(supplier, 10 * i + 1, 10 * i + 10);
        /* On the same port, where a client may still try the old key. */
        s->service = site_launch_service(s, s->service_endpoint, ARGS(KEY_FLAGS(s, keys[i])));
        assert_ok(ncs_flush(supplier, PATIENCE_MS));
        drain_consumer(consumer);
    }
    assert_samples(seen, 1, 20);
}

static void naming_that_returns_with_the_wrong_key_is_only_an_outage(site *s) {
    GRANT(s, "user", USER_RIGHTS);
    keys_start_site(s);
    recorder *seen = recorder_new(s);
    ncs_client *user = keys_client(s, "user", seen);
    ncs_consumer *consumer = open_listener(user, "c", NULL, seen);
    process_kill(s->naming);
    site_start_naming(s, ARGS("--key", key_secret_file(s, "other")));
    process_await_err(s->service, "wrong server key");
    process_kill(s->service);
    WAIT_UNTIL(recorder_states(seen, NCS_STATE_RECONNECTING) == 1);
    WAIT_UNTIL(recorder_lines(seen, "has changed: wrong server key") == 1);
    char *names = NULL;
    assert_fails(ncs_admin_names(user, &names), NCS_UNREACHABLE, "wrong server key");

    process_kill(s->naming);
    keys_start_site(s);
    send_samples(open_supplier(user, "c", NULL, NULL), 1, 3);
    drain_consumer(consumer);
    assert_samples(seen, 1, 3);
}

static void the_largest_event_passes_encrypted(site *s) {
    site_use_tcp(s);
    GRANT(s, "user", USER_RIGHTS);
    keys_start_site(s);
    ncs_client *user = keys_client(s, "user", NULL);
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = open_consumer(user, "c", NULL, seen);
    assert_ok(ncs_subscribe_bytes(consumer, "Image", record_event, seen, NULL));
    assert_ok(ncs_consumer_ready(consumer));
    ncs_supplier *supplier = open_supplier(user, "c", NULL, NULL);
    ncs_type *type = NULL;
    assert_ok(ncs_type_opaque("Image", &type));
    assert_ok(ncs_publish_bytes(supplier, type, site_alloc(s, LARGEST_EVENT), LARGEST_EVENT, NULL));
    ncs_type_release(&type);
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
    drain_consumer(consumer);
    assert_int_equal(recorder_event(seen, 0).size, LARGEST_EVENT);
}

static void ncs_up_gives_its_keys_to_the_daemons_and_the_browser(site *s) {
    GRANT(s, "naming", "Register: default", "user", "Publish: '*'", "wall", "Subscribe: open");
    const char *address = site_reserve_endpoint(s) + strlen("tcp://");
    process *up = once_ready(process_start(
        s, ARGS("ncs", "up", "--cdb", s->cdb, "--key", key_secret_file(s, "naming"),
                "--browser-key", key_secret_file(s, "wall"), "--browser-listen", address)));
    assert_refused(s, 1, "requires a key", "ls");
    run_ncs(s, 0, "pub", "closed", "Tick", "{}", KEY_FLAGS(s, "user"));
    run_ncs(s, 0, "pub", "open", "Tick", "{}", KEY_FLAGS(s, "user"));
    const char *url = site_format(s, "http://%s/api/overview", address), *page = NULL;
    WAIT_UNTIL(strstr(page = http_get(s, url).body, "\"open\""));
    assert_null(strstr(page, "\"closed\""));
    assert_int_equal(process_stop(up), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(keygen_writes_a_pair_and_prints_its_entry),
        SITE_TEST(keygen_overwrites_nothing_and_leaves_no_half),
        SITE_TEST(keys_come_from_options_flags_or_the_environment),
        SITE_TEST(an_unknown_a_wrong_and_a_missing_key_each_have_their_error),
        SITE_TEST(a_client_with_keys_refuses_a_daemon_without),
        SITE_TEST(a_port_that_hangs_up_is_not_taken_for_a_wrong_key),
        SITE_TEST(bad_key_files_are_refused_by_name_and_never_shown),
        SITE_TEST(a_key_file_reads_the_same_however_it_was_saved),
        SITE_TEST(listening_beyond_loopback_needs_a_key_or_insecure),
        SITE_TEST(a_key_and_access_yaml_go_together),
        SITE_TEST(clients_return_to_a_service_that_restarts_with_another_key),
        SITE_TEST(naming_that_returns_with_the_wrong_key_is_only_an_outage),
        SITE_TEST(the_largest_event_passes_encrypted),
        SITE_TEST(ncs_up_gives_its_keys_to_the_daemons_and_the_browser),
    };
    return RUN_TESTS(tests);
}
