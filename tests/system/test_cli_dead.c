/* ncs dead, and how ncs info, ls and top show failures. */
#include <stdatomic.h>

#include "tests/system/cli.h"
#include "tests/system/failing.h"
#include "tests/system/keys.h"

#define PERSISTENT "EventReliability: Persistent\n"
#define list_dead(s, ...) json_lines(s, run_ncs(s, 0, "dead", "c", "--json", __VA_ARGS__).out)

static ncs_client *start_site(site *s, const char *yaml) {
    site_configure(s, "c", yaml);
    site_start(s);
    return site_client(s, NULL);
}

/* The durable consumer of that name has rejected the samples from 1 to `last`, and is away. */
static void kill_samples(ncs_client *client, const char *name, int64_t last) {
    ncs_consumer *consumer =
        open_failing(client, (ncs_consumer_options){.durable = name}, reject_all, NULL);
    send_samples(open_supplier(client, "c", "sensor", NULL), 1, last);
    drain_consumer(consumer);
    assert_ok(ncs_consumer_close(&consumer));
}

static void a_dead_letter_is_its_event_with_the_reason(site *s) {
    ncs_client *client = start_site(s, PERSISTENT);
    assert_refused(s, 1, "\"c\"", "dead", "c");
    process *sub = start_sub(s, "c", "--count=1", "--json");
    open_failing(client, (ncs_consumer_options){.durable = "logger"}, reject_all, NULL);
    assert_refused(s, 0, "no dead letters", "dead", "c");
    assert_string_equal(run_ncs(s, 0, "dead", "c", "--json").err, "");
    run_ncs(s, 0, "pub", "c", "Alarm", "{\"text\": \"]}\\\\\\\"\\u009b\"}", PROBE_PROTO,
            "--domain=LAB", "--name=two\nlines", "--data=x=0.30000000000000004", "--data=y=0.1");
    WAIT_UNTIL(failing_figure(s, "logger", "dead") == 1);

    const char *text = run_ncs(s, 0, "dead", "c", "--json").out;
    assert_contains(text, "\"data\":{\"x\":0.30000000000000004,\"y\":0.1}");
    json_t *letter = json_array_get(json_lines(s, text), 0);
    assert_string_equal(report_text(letter, "consumer"), "logger");
    assert_string_equal(report_text(letter, "reason"), HOSTILE_REASON_SHOWN);
    assert_string_equal(
        run_ncs(s, 0, "dead", "c", "logger").out,
        site_format(s,
                    "%.23sZ logger [%s] after 1 try: ncs LAB/probe.Alarm #1 \"two\\nlines\" "
                    "data{\"x\":0.30000000000000004,\"y\":0.1} {\"text\":\"]}\\\\\\\"\\u009b\"}\n",
                    report_text(letter, "died"), HOSTILE_REASON_SHOWN));
    for (const char *const *key = ARGS("consumer", "reason", "died"); *key; key++)
        json_object_del(letter, *key);
    json_t *event = json_array_get(printed_events(s, sub), 0);
    assert_true(json_equal(letter, event));

    process *copies = start_sub(s, "copy", "--count=2", "--json");
    feed_ncs(s, 0, site_format(s, "%s%s", text, process_out(sub)), "pub", "copy", "--events");
    for (size_t i = 0; i < 2; i++) {
        json_t *copy = json_array_get(printed_events(s, copies), i);
        for (const char *const *key = ARGS("domain", "name", "data", "body"); *key; key++)
            assert_true(json_equal(json_object_get(copy, *key), json_object_get(event, *key)));
    }
}

static void a_long_list_comes_whole_and_in_order(site *s) {
    enum { MANY = 20000 };
    kill_samples(start_site(s, PERSISTENT), "logger", MANY);
    json_t *letters = list_dead(s, "logger");
    assert_int_equal(json_array_size(letters), MANY);
    for (size_t i = 0; i < MANY; i++)
        assert_int_equal(report_integer(json_array_get(letters, i), "count"), i + 1);
    assert_int_equal(json_array_size(list_dead(s, "--filter=$number > 19998")), 2);

    outcome full =
        process_run(s, NULL, ARGS("sh", "-c", "\"$0\" dead c >/dev/full", built_program(s, "ncs")));
    assert_int_equal(full.status, 1);
    assert_contains(full.err, "cannot write to standard output: No space");
}

static void retry_and_purge_take_a_consumer_and_a_filter(site *s) {
    ncs_client *client = start_site(s, PERSISTENT);
    kill_samples(client, "first", 5);
    open_failing(client, (ncs_consumer_options){.durable = "second"}, reject_all, NULL);
    send_samples(open_supplier(client, "c", NULL, NULL), 6, 7);
    WAIT_UNTIL(failing_figure(s, "second", "dead") == 2);
    assert_int_equal(json_array_size(list_dead(s, "--")), 7);

    assert_string_equal(run_ncs(s, 0, "dead", "c", "first", "--retry", "--filter=$number > 3").out,
                        "retried 2 dead letters of first on c\n");
    assert_int_equal(failing_figure(s, "first", "pending"), 4);
    assert_string_equal(run_ncs(s, 0, "dead", "c", "--purge", "--filter=$number == 6").out,
                        "purged 1 dead letter on c\n");
    assert_json(s, list_dead(s, "first", "--retry", "--filter=$number == 1"),
                "[{\"channel\": \"c\", \"consumer\": \"first\", \"retried\": 1}]");
    assert_json(s, list_dead(s, "--purge"),
                "[{\"channel\": \"c\", \"consumer\": null, \"purged\": 3}]");
    assert_string_equal(run_ncs(s, 0, "dead", "c", "--retry").out, "retried 0 dead letters on c\n");
    assert_refused(s, 1, "third", "dead", "c", "third");
}

static void a_filter_that_fails_and_matches_nothing_exits_with_3(site *s) {
    kill_samples(start_site(s, PERSISTENT), "logger", 3);
    assert_refused(s, 3, "matched nothing", "dead", "c", "--filter=$nubmer == 2");
    for (const char *const *flag = ARGS("--retry", "--purge"); *flag; flag++) {
        assert_contains(run_ncs(s, 3, "dead", "c", *flag, "--filter=$nubmer == 2").err,
                        "did you mean \"number\"?");
        assert_contains(run_ncs(s, 0, "dead", "c", *flag, "--filter=$number == 9").out, " 0 dead");
    }
    const char *partly = "--filter=$number == 2 or $absent";
    assert_int_equal(json_array_size(list_dead(s, partly)), 1);
    outcome some = run_ncs(s, 0, "dead", "c", "--retry", partly);
    assert_contains(some.out, "retried 1 ");
    assert_contains(some.err, "warning: the filter failed");
}

static void an_operator_sees_a_failing_consumer_and_sets_its_event_aside(site *s) {
    ncs_client *client = start_site(s, PERSISTENT);
    open_failing(client, (ncs_consumer_options){.durable = "logger"}, retry_all, NULL);
    assert_refused(s, 1, "logger", "dead", "c", "logger", "--set-aside");
    assert_null(strstr(run_ncs(s, 0, "info", "c").out, "FAILED IN"));
    ncs_supplier *supplier = open_supplier(client, "c", NULL, NULL);
    send_samples(supplier, 1, 1);
    WAIT_UNTIL(failing_figure(s, "logger", "retrying") == 1);

    const char *text = squeezed(s, run_ncs(s, 0, "info", "c").out);
    assert_contains(text, "ID FAILED IN RETRYING DEAD LAST FAILURE TRY REASON\n 1 logger 1 0 20");
    assert_contains(text, "Z 1 " HOSTILE_REASON_SHOWN "\n");
    const char *table =
        "FAILING CHANNEL RETRYING LAST REASON\nlogger c 1 " HOSTILE_REASON_SHOWN "\n";
    assert_contains(squeezed(s, run_ncs(s, 0, "top", "--once").out), table);
    text = squeezed(s, run_ncs(s, 0, "top", "c", "--once").out);
    assert_contains(text, table);
    assert_contains(text, " failing\n");

    assert_string_equal(run_ncs(s, 0, "dead", "c", "logger", "--set-aside").out,
                        "set aside 1 event of logger on c\n");
    send_samples(supplier, 2, 2);
    WAIT_UNTIL(failing_figure(s, "logger", "retrying") == 1);
    assert_json(s, list_dead(s, "logger", "--set-aside"),
                "[{\"channel\": \"c\", \"consumer\": \"logger\", \"set_aside\": 1}]");
    assert_contains(squeezed(s, run_ncs(s, 0, "info", "c").out), "\nDead 2\n");
    text = squeezed(s, run_ncs(s, 0, "ls").out);
    assert_contains(text, " DISCARDED DEAD CREATED\n");
    assert_contains(text, " 0s 0 2 20");
    text = squeezed(s, run_ncs(s, 0, "top", "--once").out);
    assert_contains(text, " 0 2 0 dead-letters\n");
    assert_null(strstr(text, "FAILING"));
}

/* A pause is short, so each look follows one more failure. */
static bool shows_paused(site *s, ncs_supplier *supplier) {
    send_samples(supplier, 1, 1);
    return strstr(run_ncs(s, 0, "info", "c").out, " paused\n");
}

static void info_shows_a_groups_failures_and_its_paused_worker(site *s) {
    ncs_client *client = start_site(s, "");
    open_failing(client, (ncs_consumer_options){.group = "farm"}, retry_all, NULL);
    ncs_supplier *supplier = open_supplier(client, "c", NULL, NULL);
    WAIT_UNTIL(shows_paused(s, supplier));
    const char *text = squeezed(s, run_ncs(s, 0, "info", "c").out);
    assert_contains(text, "FAILED IN GROUP RETRYING DEAD LAST FAILURE TRY REASON\nfarm ");
    assert_contains(text, "Z 1 " HOSTILE_REASON_SHOWN "\n");
    assert_contains(run_ncs(s, 0, "top", "--once").out, HOSTILE_REASON_SHOWN);
}

static void listing_needs_subscribe_and_the_rest_admin(site *s) {
    GRANT(s, "plant", "Publish: c, Subscribe: c", "operator", "Admin: c");
    site_configure(s, "c", PERSISTENT);
    keys_start_site(s);
    ncs_client *plant = keys_client(s, "plant", NULL);
    kill_samples(plant, "logger", 2);
    assert_int_equal(json_array_size(list_dead(s, KEY_FLAGS(s, "plant"))), 2);
    assert_refused(s, 1, "key \"operator\" Subscribe", "dead", "c", KEY_FLAGS(s, "operator"));
    for (const char *const *flag = ARGS("--retry", "--purge", "--set-aside"); *flag; flag++)
        assert_refused(s, 1, "key \"plant\" Admin", "dead", "c", "logger", *flag,
                       KEY_FLAGS(s, "plant"));

    assert_contains(run_ncs(s, 0, "dead", "c", "--retry", KEY_FLAGS(s, "operator")).out,
                    "retried 2");
    open_failing(plant, (ncs_consumer_options){.durable = "logger"}, retry_all, NULL);
    WAIT_UNTIL(
        process_run(s, NULL,
                    ARGS("ncs", "dead", "c", "logger", "--set-aside", KEY_FLAGS(s, "operator")))
            .status == 0);
    assert_contains(run_ncs(s, 0, "dead", "c", "--purge", KEY_FLAGS(s, "operator")).out,
                    "purged 1");
}

static void mistakes_are_refused_before_any_daemon_is_asked(site *s) {
    assert_refused(s, 2, "CHANNEL is missing", "dead");
    assert_refused(s, 2, "only one of", "dead", "c", "--retry", "--purge");
    assert_refused(s, 2, "needs a CONSUMER", "dead", "c", "--set-aside");
    assert_refused(s, 2, "not go with --filter", "dead", "c", "d", "--set-aside", "--filter=$a");
    assert_refused(s, 2, "column 4", "dead", "c", "--purge", "--filter=$a && $b");
    assert_refused(s, 2, "empty", "dead", "c", "--purge", "--filter=");
    assert_refused(s, 2, "consumer name", "dead", "c", "", "--purge");
}

enum { JOBS = 10000, POISON = 4321 };

typedef struct jobs {
    atomic_bool done[JOBS + 1];
} jobs;

static void do_job(const ncs_event *event, void *user) {
    uint64_t number = ncs_event_count(event);
    if (number == POISON)
        ncs_event_retry(event, "poison", 0);
    else if (number <= JOBS)
        ((jobs *)user)->done[number] = true;
}

static void a_poison_job_is_the_only_dead_letter_and_outlasts_a_crash(site *s) {
    ncs_client *client = start_site(s, PERSISTENT "Groups: {farm: {MaxDeliveries: 3}}\n");
    jobs *all = site_alloc(s, sizeof *all);
    ncs_consumer *workers[3];
    for (size_t i = 0; i < 3; i++)
        workers[i] = open_failing(client, (ncs_consumer_options){.group = "farm"}, do_job, all);
    send_samples(open_supplier(client, "c", NULL, NULL), 1, JOBS);
    run_ncs(s, 0, "run", "stop", "c", "--wait=20s");
    run_ncs(s, 0, "run", "start", "c");
    for (size_t i = 0; i < 3; i++) assert_ok(ncs_consumer_close(&workers[i]));
    for (int number = 1; number <= JOBS; number++)
        assert_int_equal(all->done[number], number != POISON);

    json_t *letters = list_dead(s, "farm"), *letter = json_array_get(letters, 0);
    assert_int_equal(json_array_size(letters), 1);
    assert_int_equal(report_integer(letter, "count"), POISON);
    assert_int_equal(report_integer(letter, "deliveries"), 3);
    assert_string_equal(report_text(letter, "reason"), "poison");
    site_restart_service(s);
    assert_true(json_equal(list_dead(s, "farm"), letters));

    assert_contains(run_ncs(s, 0, "dead", "c", "--retry").out, "retried 1 dead letter ");
    json_t *done =
        json_lines(s, run_ncs(s, 0, "sub", "c", "--group=farm", "--count=1", "--exec=cat").out);
    assert_int_equal(report_integer(json_array_get(done, 0), "count"), POISON);
    assert_int_equal(json_array_size(list_dead(s, "farm")), 0);
    assert_int_equal(failing_figure(s, "farm", "pending"), 0);
    assert_int_equal(failing_figure(s, "farm", "events"), JOBS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(a_dead_letter_is_its_event_with_the_reason),
        SITE_TEST(a_long_list_comes_whole_and_in_order),
        SITE_TEST(retry_and_purge_take_a_consumer_and_a_filter),
        SITE_TEST(a_filter_that_fails_and_matches_nothing_exits_with_3),
        SITE_TEST(an_operator_sees_a_failing_consumer_and_sets_its_event_aside),
        SITE_TEST(info_shows_a_groups_failures_and_its_paused_worker),
        SITE_TEST(listing_needs_subscribe_and_the_rest_admin),
        SITE_TEST(mistakes_are_refused_before_any_daemon_is_asked),
        SITE_TEST(a_poison_job_is_the_only_dead_letter_and_outlasts_a_crash),
    };
    return RUN_TESTS(tests);
}
