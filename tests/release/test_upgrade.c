/* The programs of the last release, which mk/released.mk builds, together with today's: its
 * examples, its stores, its clients and its daemons. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/system/cli.h"
#include "tests/system/etcd_keys.h"
#include "tests/system/farm.h"
#include "tests/system/keys.h"
#include "tests/system/persistence.h"

#define RETAINING PERSISTENT_EVENTS "Retention: 1h\nKeepLast: true\n"

/* The two build folders. */
static char today[4096], released[4200];

/* The programs that start from now on are those of that build. */
static void use(const char *build) {
    setenv("NCS_BUILD", build, 1);
}

/* The numbers of the samples that ncs printed as JSON: "1 2 5". */
static const char *numbers(site *s, const char *printed) {
    const json_t *events = json_lines(s, printed);
    const char *text = "";
    for (size_t i = 0; i < json_array_size(events); i++)
        text =
            site_format(s, "%s%s%s", text, i ? " " : "",
                        report_text(json_object_get(json_array_get(events, i), "body"), "number"));
    return text;
}

/* What `ncs sub` gets with those arguments, which must include a --count. */
#define taken(s, ...) numbers(s, run_ncs(s, 0, "sub", __VA_ARGS__, "--json").out)
#define enrol(s, ...) run_ncs(s, 0, "sub", __VA_ARGS__, "--idle=1ms")

static const char *bodies(site *s, int first, int last) {
    const char *lines = "";
    for (int number = first; number <= last; number++)
        lines = site_format(s, "%s{\"number\": %d}\n", lines, number);
    return lines;
}

static void publish(site *s, const char *channel, int first, int last) {
    feed_ncs(s, 0, bodies(s, first, last), "pub", channel, "Sample", PROBE_PROTO);
}

/* Examples */

/* The release's binaries find their own library, unless this variable names another. */
static process *start_example(site *s, const char *folder, const char *name) {
    return process_start(s, ARGS("env", site_format(s, "LD_LIBRARY_PATH=%s/lib", today),
                                 site_format(s, "%s/%s", folder, name)));
}

static const char *run_example(site *s, const char *folder, const char *name) {
    process *example = start_example(s, folder, name);
    assert_int_equal(process_wait(example), 0);
    assert_string_equal(process_err(example), "");
    return process_out(example);
}

static void run_single_file_examples(site *s, const char *folder) {
    assert_string_equal(run_example(s, folder, "quickstart"), "difference: 3.7\n");
    assert_contains(run_example(s, folder, "local"), "too warm: ");
    assert_int_equal(count_text(run_example(s, folder, "poller"), ": 3.7\n"), 2);
    assert_string_equal(run_example(s, folder, "pool"), "100 handled\n");
    run_example(s, folder, "realtime");
    assert_int_equal(report_integer(site_info(s, "fridge"), "accepted"), 1 + 1 + 100);
    long jobs = 0;
    for (const char *at = run_example(s, folder, "workers"); (at = strstr(at, "did ")); at++)
        jobs += strtol(at + 4, NULL, 10);
    assert_int_equal(jobs, 100);
}

static void run_fridge_example(site *s, const char *folder, const char *suffix) {
    process *consumer =
        once_ready(start_example(s, folder, site_format(s, "fridge-consumer%s", suffix)));
    process *supplier = start_example(s, folder, site_format(s, "fridge-supplier%s", suffix));
    process_await_out(consumer, "event 1: 3.5 K from the reference\n"
                                "event 2: 3.0 K from the reference\n");
    int interrupted = strcmp(suffix, "-java") == 0 ? 128 + SIGINT : 0;
    process_signal(supplier, SIGINT);
    assert_int_equal(process_wait(supplier), interrupted);
    process_signal(consumer, SIGINT);
    assert_int_equal(process_wait(consumer), interrupted);
}

static void its_binaries_run_with_this_library(site *s) {
    use(today);
    site_start(s);
    const char *folder = site_format(s, "%s/examples", released);
    process *waiting = once_ready(start_example(s, folder, "fridge-consumer"));
    const char *maps = site_format(s, "/proc/%d/maps", (int)process_pid(waiting));
    assert_contains(process_run(s, NULL, ARGS("grep", "libncs", maps)).out,
                    site_format(s, "%s/lib/libncs.so", today));
    assert_int_equal(process_stop(waiting), 0);
    run_single_file_examples(s, folder);
    run_fridge_example(s, folder, "");
}

static void its_sources_run_with_these_clients(site *s) {
    use(today);
    site_start(s);
    const char *folder = site_format(s, "%s/../rebuilt", released);
    run_single_file_examples(s, folder);
    for (const char *const *each = ARGS("-c", "-cpp", "-python", "-java"); *each; each++)
        run_fridge_example(s, folder, *each);
}

/* Stores */

enum { SAMPLES = 12 };

/* The last one is large enough to take several keys in etcd. */
static const char *described_samples(site *s) {
    enum { PADDING = 400000 };
    char *padding = memset(site_alloc(s, PADDING + 1), 'x', PADDING);
    const char *lines = "";
    for (int number = 1; number <= SAMPLES; number++)
        lines =
            site_format(s,
                        "%s{\"type\": \"probe.Sample\", \"domain\": \"LAB\", \"name\": \"%s\", "
                        "\"header\": {\"Priority\": %d, \"shift\": \"night\"}, "
                        "\"data\": {\"kelvin\": %d.5, \"locked\": true}, "
                        "\"body\": {\"source\": \"7\", \"number\": \"%d\", \"padding\": \"%s\"}}\n",
                        lines, number % 2 ? "odd" : "even", number % 3, number, number,
                        number == SAMPLES ? padding : "");
    return lines;
}

static json_t *replay(site *s) {
    json_t *events =
        json_lines(s, run_ncs(s, 0, "sub", "fridge", "--from=start", "--count=12", "--json").out);
    assert_int_equal(json_array_size(events), SAMPLES);
    return events;
}

/* Each event has every member of the wanted one. */
static void assert_events_have(const json_t *events, const json_t *wanted) {
    for (size_t i = 0; i < SAMPLES; i++) {
        const char *key = NULL;
        const json_t *value = NULL;
        json_object_foreach (json_array_get(wanted, i), key, value) {
            if (!json_equal(json_object_get(json_array_get(events, i), key), value))
                FAIL("event %zu has another \"%s\"", i + 1, key);
        }
    }
}

typedef struct written {
    json_t *events; /* as the release replays them, with their times */
    const char *schema;
} written;

static written write_with_the_release(site *s, const char *const *flags) {
    site_configure(s, "fridge", RETAINING);
    site_configure(s, "urgent", PERSISTENT_EVENTS "OrderPolicy: PriorityOrder\n");
    site_configure(s, "lobby", PERSISTENT_CONNECTIONS);
    site_configure(s, "jobs", PERSISTENT_EVENTS STRICT_FARM);
    use(released);
    site_start_naming(s, NULL);
    site_start_service(s, flags);
    enrol(s, "fridge", "--durable=logger", "--filter=$kelvin > 3");
    enrol(s, "urgent", "--durable=logger");
    enrol(s, "lobby", "--durable=logger");
    feed_ncs(s, 0, described_samples(s), "pub", "fridge", "--events", "--as=sensor", PROBE_PROTO);
    feed_ncs(s, 0, described_samples(s), "pub", "urgent", "--events", PROBE_PROTO);
    publish(s, "jobs", 1, 5);
    assert_string_equal(taken(s, "fridge", "--durable=logger", "--filter=$kelvin > 3", "--count=2"),
                        "3 4");
    assert_string_equal(taken(s, "urgent", "--durable=logger", "--count=5"), "2 5 8 11 1");
    assert_string_equal(taken(s, "jobs", "--group=farm", "--count=2"), "1 2");
    /* A worker's close waits for no write, but this later event does. */
    publish(s, "jobs", 6, 6);
    written store = {replay(s), run_ncs(s, 0, "schema", "fridge").out};
    assert_events_have(store.events, json_lines(s, described_samples(s)));
    assert_contains(store.schema, "int64 number = 2;");
    return store;
}

static int64_t pending(site *s, const char *channel) {
    return report_integer(site_consumer_info(s, channel, "logger"), "pending");
}

/* These checks use up nothing. */
static void assert_whole(site *s, written store) {
    assert_int_equal(json_array_size(site_channels(s)), 4);
    assert_int_equal(report_integer(site_info(s, "fridge"), "accepted"), SAMPLES);
    assert_events_have(replay(s), store.events);
    assert_string_equal(run_ncs(s, 0, "schema", "fridge").out, store.schema);
    assert_string_equal(taken(s, "fridge", "--from=last", "--count=2"), "11 12");
    assert_int_equal(pending(s, "fridge"), 8);
    assert_int_equal(pending(s, "urgent"), 7);
    assert_int_equal(pending(s, "lobby"), 0);
    assert_int_equal(farm_count(s, "pending"), 4);
    assert_null(strstr(process_err(s->service), "error"));
    assert_null(strstr(process_err(s->service), "back in time"));
}

static void assert_consumers_go_on(site *s) {
    /* The stored filter leaves the first of these out, while its consumer is away. */
    run_ncs(s, 0, "pub", "fridge", "Sample", "{\"number\": 13}", "--data=kelvin=1");
    run_ncs(s, 0, "pub", "fridge", "Sample", "{\"number\": 14}", "--data=kelvin=9");
    assert_string_equal(taken(s, "fridge", "--durable=logger", "--count=9"),
                        "5 6 7 8 9 10 11 12 14");
    assert_string_equal(taken(s, "urgent", "--durable=logger", "--count=7"), "4 7 10 3 6 9 12");
    assert_string_equal(taken(s, "jobs", "--group=farm", "--count=4"), "3 4 5 6");
    publish(s, "lobby", 1, 2);
    assert_string_equal(taken(s, "lobby", "--durable=logger", "--count=2"), "1 2");
}

static void assert_release_refuses_the_store(site *s, const char *const *flags) {
    use(released);
    process *refusing = site_launch_service(s, site_reserve_endpoint(s), flags);
    assert_int_equal(process_wait(refusing), 2);
    assert_contains(process_err(refusing), "format version 2");
    use(today);
}

static void a_store_that_it_closed_opens_whole_and_is_then_refused_by_it(site *s) {
    written store = write_with_the_release(s, NULL);
    assert_int_equal(process_stop(s->service), 0);
    use(today);
    site_start_service(s, NULL);
    assert_whole(s, store);

    assert_int_equal(process_stop(s->service), 0);
    copy_folder(s, "data", "before");
    assert_release_refuses_the_store(s, NULL);
    site_shell(s, "diff -r before data");
    site_start_service(s, NULL);
    assert_whole(s, store);
    assert_consumers_go_on(s);
}

/* Here the last writes, and then the new format's version, are only in SQLite's log. */
static void so_does_a_store_that_crashes_left(site *s) {
    written store = write_with_the_release(s, NULL);
    use(today);
    site_restart_service(s);
    assert_whole(s, store);

    process_kill(s->service);
    assert_release_refuses_the_store(s, NULL);
    site_start_service(s, NULL);
    assert_whole(s, store);
    assert_consumers_go_on(s);
}

static void so_does_its_store_in_etcd_when_a_standby_takes_over(site *s) {
    use(today);
    const char *url = site_start_one_etcd(s);
    const char *const *flags = ARGS("--etcd", url);
    written store = write_with_the_release(s, flags);
    use(today);
    s->data = site_format(s, "%s/standby", s->folder);
    const char *endpoint = site_reserve_endpoint(s);
    process *standby = site_launch_service(s, endpoint, flags);
    process_await_err(standby, "standing by");
    assert_int_equal(process_stop(s->service), 0);
    s->service = standby;
    process_await_err(s->naming, site_format(s, "is at %s", endpoint));
    assert_whole(s, store);

    assert_int_equal(process_stop(s->service), 0);
    const json_t *before = etcd_keys_read(s, url);
    assert_release_refuses_the_store(s, flags);
    assert_true(json_equal(etcd_keys_read(s, url), before));
    site_start_service(s, flags);
    assert_whole(s, store);
    assert_consumers_go_on(s);
}

/* Clients and daemons */

static void start_daemons(site *s, const char *naming, const char *service, bool with_keys) {
    use(naming);
    site_start_naming(s, with_keys ? ARGS("--key", key_secret_file(s, "naming")) : NULL);
    use(service);
    site_start_service(s, with_keys ? ARGS(KEY_FLAGS(s, "service")) : NULL);
}

static void stop_daemons(site *s) {
    assert_int_equal(process_stop(s->service), 0);
    assert_int_equal(process_stop(s->naming), 0);
}

/* A channel's life, with a supplier and a consumer of each release. */
static void exchange_events(site *s) {
    const char *const builds[] = {released, today};
    process *consumers[2];
    for (int i = 0; i < 2; i++) {
        use(builds[i]);
        consumers[i] = start_sub(s, "fridge", "--filter=$number != 2", "--count=3", "--json");
    }
    for (int i = 0; i < 2; i++) {
        use(builds[i]);
        publish(s, "fridge", 2 * i + 1, 2 * i + 2);
    }
    for (int i = 0; i < 2; i++) {
        use(builds[i]);
        assert_int_equal(process_wait(consumers[i]), 0);
        assert_string_equal(numbers(s, process_out(consumers[i])), "1 3 4");
        assert_string_equal(taken(s, "fridge", "--from=start", "--count=4"), "1 2 3 4");
        assert_contains(run_ncs(s, 0, "names").out, "fridge");
        assert_contains(run_ncs(s, 0, "ls", "--json").out, "\"accepted\":4");
        assert_contains(run_ncs(s, 0, "info", "fridge").out, "probe.Sample");
    }
    run_ncs(s, 0, "destroy", "fridge");
}

static void mix_the_daemons(site *s, bool with_keys) {
    const char *const mixes[][2] = {
        {released, released}, {today, released}, {released, today}, {today, today}};
    site_configure(s, "fridge", RETAINING);
    for (size_t i = 0; i < sizeof mixes / sizeof *mixes; i++) {
        start_daemons(s, mixes[i][0], mixes[i][1], with_keys);
        exchange_events(s);
        stop_daemons(s);
    }
}

static void both_releases_clients_work_with_every_mix_of_daemons(site *s) {
    mix_the_daemons(s, false);
}

static void so_they_do_with_the_keys_that_it_made(site *s) {
    use(released);
    GRANT(s, "console", "Publish: fridge, Subscribe: fridge, Admin: fridge");
    setenv("NCS_KEY", key_secret_file(s, "console"), 1);
    setenv("NCS_SERVER_KEY", key_public_file(s, "naming"), 1);
    mix_the_daemons(s, true);
}

static void its_running_clients_lose_nothing_when_the_daemons_are_upgraded(site *s) {
    site_configure(s, "fridge", PERSISTENT_EVENTS);
    start_daemons(s, released, released, false);
    process *consumers[] = {start_sub(s, "fridge", "--count=9", "--json"),
                            start_sub(s, "fridge", "--count=9", "--json", "--durable=logger"),
                            start_sub(s, "fridge", "--count=9", "--json", "--group=farm")};
    process *supplier = process_start(s, ARGS("ncs", "pub", "fridge", "Sample", PROBE_PROTO));
    process_write(supplier, bodies(s, 1, 3));
    WAIT_UNTIL(count_text(process_out(consumers[0]), "\n") == 3);
    WAIT_UNTIL(report_integer(site_info(s, "fridge"), "pending") == 0);
    stop_daemons(s);
    process_write(supplier, bodies(s, 4, 6));
    start_daemons(s, today, today, false);
    process_write(supplier, bodies(s, 7, 9));
    process_close_input(supplier);
    assert_int_equal(process_wait(supplier), 0);
    for (size_t i = 0; i < 3; i++) {
        assert_int_equal(process_wait(consumers[i]), 0);
        assert_string_equal(numbers(s, process_out(consumers[i])), "1 2 3 4 5 6 7 8 9");
    }
}

#define assert_too_old(s, ...) assert_refused(s, 1, "; upgrade it", __VA_ARGS__)

static void what_its_service_lacks_is_refused_with_the_upgrade_step(site *s) {
    site_configure(s, "fridge", RETAINING);
    site_configure(s, "mount", RETAINING);
    start_daemons(s, released, released, false);
    enrol(s, "fridge", "--durable=logger");
    publish(s, "fridge", 1, 2);
    use(today);
    for (const char *const *flag = ARGS("--durable=logger", "--durable=newcomer", "--group=farm",
                                        "--latest", "--suppliers", "--after=1");
         *flag; flag++)
        assert_too_old(s, "sub", "fridge", *flag, "--idle=1ms");
    assert_too_old(s, "sub", "fridge", "--exec=true", "--max-deliveries=2", "--idle=1ms");
    assert_too_old(s, "sub", "fridge", "--exec=cat", "--respond", "--idle=1ms");
    assert_too_old(s, "sub", "fr*", "--idle=1ms");
    assert_too_old(s, "request", "fridge", "Sample", "{}");
    assert_too_old(s, "history", "fridge");
    assert_too_old(s, "dead", "fridge");
    assert_too_old(s, "release", "fridge", "logger");
    assert_too_old(s, "purge", "fridge", "--type=Sample");
    assert_too_old(s, "schema", "check", "fridge", "Sample", PROBE_PROTO);
    assert_too_old(s, "backup", site_format(s, "%s/backup", s->folder));
    assert_contains(run_ncs(s, 1, "reload").err, "send it SIGHUP");
    assert_string_equal(taken(s, "fridge,mount", "--from=start", "--count=2"), "1 2");

    /* No refusal has cost an event. */
    assert_int_equal(process_stop(s->service), 0);
    site_start_service(s, NULL);
    assert_string_equal(taken(s, "fridge", "--durable=logger", "--count=2"), "1 2");
    assert_string_equal(taken(s, "fridge", "--durable=newcomer", "--from=start", "--count=2"),
                        "1 2");
}

/* The release's service would count the events that they fail at as handled. */
static void going_back_to_its_service_ends_durable_consumers_and_workers(site *s) {
    const char *const places[] = {"--durable=logger", "--group=farm"};
    site_configure(s, "fridge", PERSISTENT_EVENTS STRICT_FARM);
    start_daemons(s, released, released, false);
    assert_int_equal(process_stop(s->service), 0);
    copy_folder(s, "data", "backup");
    use(today);
    site_start_service(s, NULL);
    process *consumers[2];
    for (int i = 0; i < 2; i++) {
        consumers[i] = start_sub(s, "fridge", places[i], "--exec=false");
        process_freeze(consumers[i]);
    }
    assert_int_equal(process_stop(s->service), 0);
    copy_folder(s, "backup", "data");
    use(released);
    site_start_service(s, NULL);
    publish(s, "fridge", 1, 2);
    for (int i = 0; i < 2; i++) {
        process_thaw(consumers[i]);
        assert_int_equal(process_wait(consumers[i]), 1);
        assert_contains(process_err(consumers[i]), "; upgrade it");
    }
    assert_string_equal(taken(s, "fridge", "--group=farm", "--count=2"), "1 2");
}

static void its_daemons_name_a_setting_that_is_newer(site *s) {
    site_configure(s, "fridge", PERSISTENT_EVENTS "RetentionBytes: 1M\n");
    use(released);
    process *service = site_launch_service(s, site_reserve_endpoint(s), NULL);
    assert_int_equal(process_wait(service), 2);
    assert_contains(process_err(service), "\"RetentionBytes\"");
}

int main(void) {
    const char *build = getenv("NCS_BUILD");
    if (!realpath(build ? build : "build", today)) return 1;
    snprintf(released, sizeof released, "%s/released/built", today);
    if (access(released, F_OK) != 0) {
        puts("skipped: the last release is not built, as this copy has no git history with its "
             "commit");
        return 77;
    }
    snprintf(released, sizeof released, "%s/released/build", today);
    const struct CMUnitTest tests[] = {
        SITE_TEST(its_binaries_run_with_this_library),
        SITE_TEST(its_sources_run_with_these_clients),
        SITE_TEST(a_store_that_it_closed_opens_whole_and_is_then_refused_by_it),
        SITE_TEST(so_does_a_store_that_crashes_left),
        SITE_TEST(so_does_its_store_in_etcd_when_a_standby_takes_over),
        SITE_TEST(both_releases_clients_work_with_every_mix_of_daemons),
        SITE_TEST(so_they_do_with_the_keys_that_it_made),
        SITE_TEST(its_running_clients_lose_nothing_when_the_daemons_are_upgraded),
        SITE_TEST(what_its_service_lacks_is_refused_with_the_upgrade_step),
        SITE_TEST(going_back_to_its_service_ends_durable_consumers_and_workers),
        SITE_TEST(its_daemons_name_a_setting_that_is_newer),
    };
    return RUN_TESTS(tests);
}
