/* A store of format 1, kept in tests/data/store-v1, opens with all that it held. The first half of
 * this file is what wrote it; see the README there. */
#include "tests/system/backlog.h"
#include "tests/system/etcd_keys.h"
#include "tests/system/farm.h"
#include "tests/system/persistence.h"
#include "tests/system/scene.h"
#include "tests/system/text_file.h"

#include <string.h>

#define FIXTURE "tests/data/store-v1"
#define FILTER "$number > 2 and $antenna == 'DV01'"
#define YEAR_2020_NS INT64_C(1577836800000000000)
#define YEAR_2200_NS INT64_C(7258118400000000000)

enum { SAMPLES = 12, PURGED = 40 };

static const char *const FILES[] = {"store.db", "channels"};

static void configure(site *s) {
    site_configure(s, "fridge",
                   PERSISTENT_EVENTS
                   "Retention: 876600h\nKeepLast: true\nStopTimeSupported: true\n");
    site_configure(s, "urgent", PERSISTENT_EVENTS "OrderPolicy: PriorityOrder\n");
    site_configure(s, "lobby", PERSISTENT_CONNECTIONS);
    site_configure(s, "jobs", PERSISTENT_EVENTS STRICT_FARM);
}

/* Writing */

static const char *destination;

static void publish_described(ncs_supplier *supplier, int64_t number) {
    Probe__Sample sample = PROBE__SAMPLE__INIT;
    sample.source = 7;
    sample.number = number;
    ncs_property header[] = {{NCS_HEADER_PRIORITY, NCS_INTEGER, {.integer = number % 3}},
                             {NCS_HEADER_STOP_TIME, NCS_INTEGER, {.integer = YEAR_2200_NS}},
                             {"shift", NCS_STRING, {.string = "night"}}};
    ncs_property data[] = {{"antenna", NCS_STRING, {.string = number % 2 ? "DV01" : "DV02"}},
                           {"kelvin", NCS_REAL, {.real = (double)number + 0.5}},
                           {"locked", NCS_BOOLEAN, {.boolean = true}}};
    ncs_publish_options options = {.size = sizeof options,
                                   .domain = "LAB",
                                   .name = number % 2 ? "odd" : "even",
                                   .header = header,
                                   .header_count = 3,
                                   .data = data,
                                   .data_count = 3};
    assert_ok(ncs_publish(supplier, &sample.base, &options));
}

typedef struct reader {
    recorder *seen;
    ncs_consumer *consumer;
    size_t quota;
} reader;

static void read_quota(const ncs_event *event, void *user) {
    const reader *self = user;
    if (recorder_count(self->seen) + 1 == self->quota) (void)ncs_consumer_suspend(self->consumer);
    record_event(event, self->seen);
}

/* The durable consumer "logger" handles that many events, and closes. */
static void read_some(site *s, const char *channel, const char *filter, size_t quota) {
    reader *r = site_alloc(s, sizeof *r);
    *r = (reader){.seen = recorder_new(s), .quota = quota};
    ncs_consumer_options options = {.size = sizeof options, .durable = "logger"};
    ncs_subscribe_options filtered = {.size = sizeof filtered, .filter = filter};
    assert_ok(ncs_consumer_open(site_client(s, NULL), channel, &options, &r->consumer));
    assert_ok(ncs_subscribe(r->consumer, SAMPLE, read_quota, r, &filtered));
    assert_ok(ncs_consumer_ready(r->consumer));
    WAIT_UNTIL(recorder_count(r->seen) == quota);
    assert_ok(ncs_consumer_close(&r->consumer));
}

/* A purge leaves a hole in a group's backlog on disk, behind the job that a worker holds. */
static void leave_a_stopped_group(site *s, ncs_client *client) {
    ncs_supplier *source = open_supplier(client, "jobs", "source", NULL);
    send_samples(source, 1, 1);
    worker_take(s, farm_hire_polled(s, "holder", 1), 1);
    for (int number = 100; number < 100 + PURGED; number++) backlog_send(source, number, number);
    assert_ok(ncs_admin_purge(client, "jobs", NULL));
    send_samples(source, 2, 4);
    assert_int_equal(ncs_run_stop(client, "jobs", 0), NCS_TIMEOUT);
    send_samples(source, 5, 6);
    assert_ok(ncs_supplier_close(&source));
}

static void write_the_store(site *s) {
    configure(s);
    site_start_naming(s, NULL);
    site_start_service(s, ARGS("--memory", "128K"));
    read_some(s, "fridge", FILTER, 0);
    read_some(s, "urgent", NULL, 0);
    read_some(s, "lobby", NULL, 0);
    ncs_client *client = site_client(s, NULL);
    ncs_supplier *sensor = open_supplier(client, "fridge", "sensor", NULL);
    ncs_supplier *planner = open_supplier(client, "urgent", "planner", NULL);
    for (int64_t number = 1; number <= SAMPLES; number++) {
        publish_described(sensor, number);
        ncs_property priority = {NCS_HEADER_PRIORITY, NCS_INTEGER, {.integer = number % 3}};
        assert_ok(publish_with(planner, number, priority));
    }
    send_alarms(sensor, 2);
    assert_ok(ncs_supplier_close(&sensor));
    assert_ok(ncs_supplier_close(&planner));
    read_some(s, "fridge", FILTER, 2);
    read_some(s, "urgent", NULL, 5);
    leave_a_stopped_group(s, client);
    assert_int_equal(process_stop(s->service), 0);
    for (size_t i = 0; i < sizeof FILES / sizeof *FILES; i++) {
        const char *path = site_format(s, "%s/default/%s", s->data, FILES[i]);
        assert_int_equal(process_run(s, NULL, ARGS("cp", path, destination)).status, 0);
    }
}

/* Reading */

static void copy_the_store(site *s) {
    for (size_t i = 0; i < sizeof FILES / sizeof *FILES; i++) {
        size_t size = 0;
        const char *bytes = text_file_read(s, site_format(s, FIXTURE "/%s", FILES[i]), &size);
        site_write_bytes(s, site_format(s, "data/default/%s", FILES[i]), bytes, size);
    }
    configure(s);
}

static ncs_client *start_on_a_copy(site *s) {
    copy_the_store(s);
    site_start(s);
    return site_client(s, NULL);
}

static recorder *collect(site *s, const char *channel, ncs_consumer_options wanted) {
    recorder *seen = recorder_new(s);
    ncs_consumer_options options = recorder_consumer_options(seen, NULL);
    options.durable = wanted.durable;
    options.from = wanted.from;
    options.from_time = wanted.from_time;
    ncs_consumer *consumer = NULL;
    assert_ok(ncs_consumer_open(site_client(s, NULL), channel, &options, &consumer));
    assert_ok(ncs_subscribe(consumer, SAMPLE, record_event, seen, NULL));
    assert_ok(ncs_subscribe(consumer, ALARM, record_event, seen, NULL));
    assert_ok(ncs_consumer_ready(consumer));
    drain_consumer(consumer);
    assert_int_equal(consumer_stats(consumer).discarded, 0);
    assert_int_equal(count_redelivered(seen), 0);
    assert_ok(ncs_consumer_close(&consumer));
    return seen;
}

static void the_channels_are_there_with_their_counts_and_types(site *s) {
    start_on_a_copy(s);
    assert_int_equal(json_array_size(site_channels(s)), 4);
    json_t *fridge = site_info(s, "fridge");
    assert_int_equal(report_integer(fridge, "accepted"), SAMPLES + 2);
    assert_int_equal(report_length(fridge, "types"), 2);
    assert_int_equal(report_integer(site_info(s, "urgent"), "accepted"), SAMPLES);
    assert_null(strstr(process_err(s->service), "error"));
}

static void assert_member(site *s, const json_t *event, const char *key, const char *json) {
    json_t *wanted = json_array_get(site_parse(s, site_format(s, "[%s]", json)), 0);
    if (!json_equal(json_object_get(event, key), wanted)) FAIL("\"%s\" is not %s", key, json);
}

/* ncs has no generated code, so the bodies that it prints come from the stored schemas. */
static void every_part_of_every_event_is_replayed(site *s) {
    start_on_a_copy(s);
    outcome replay = process_run(
        s, NULL, ARGS("ncs", "sub", "fridge", "--from", "start", "--count", "14", "--json"));
    assert_int_equal(replay.status, 0);
    char *rest = site_format(s, "%s", replay.out);
    for (int number = 1; number <= SAMPLES; number++) {
        json_t *event = site_parse(s, strsep(&rest, "\n"));
        assert_string_equal(report_text(event, "type"), "probe.Sample");
        assert_string_equal(report_text(event, "domain"), "LAB");
        assert_string_equal(report_text(event, "name"), number % 2 ? "odd" : "even");
        assert_string_equal(report_text(event, "supplier"), "sensor");
        assert_int_equal(report_integer(event, "count"), number);
        json_t *header = json_object_get(event, "header");
        assert_int_equal(report_integer(header, "Priority"), number % 3);
        assert_contains(report_text(header, "StopTime"), "2200-01-01T00:00:00");
        assert_string_equal(report_text(header, "shift"), "night");
        assert_member(s, event, "data",
                      site_format(s, "{\"antenna\": \"DV0%d\", \"kelvin\": %d.5, \"locked\": true}",
                                  2 - number % 2, number));
        assert_member(
            s, event, "body",
            site_format(s, "{\"source\": \"7\", \"number\": \"%d\", \"padding\": \"\"}", number));
    }
    for (int count = 1; count <= 2; count++) {
        json_t *event = site_parse(s, strsep(&rest, "\n"));
        assert_int_equal(report_integer(event, "count"), count);
        assert_member(s, event, "body", "{\"text\": \"too warm\"}");
    }
}

static void a_replay_can_start_from_a_stored_time(site *s) {
    start_on_a_copy(s);
    recorder *all = collect(s, "fridge", (ncs_consumer_options){.from = NCS_FROM_START});
    int64_t time = recorder_event(all, 8).time;
    assert_in_range(time, YEAR_2020_NS, YEAR_2200_NS);
    recorder *later =
        collect(s, "fridge", (ncs_consumer_options){.from = NCS_FROM_TIME, .from_time = time});
    /* Only the first sample had been accepted by the time that the ninth was published. */
    assert_string_equal(handled_numbers(s, later), "2-12 0 0");
}

static const char *ask_history(site *s, const char *flag, const char *another) {
    outcome run = process_run(s, NULL, ARGS("ncs", "history", "fridge", "--json", flag, another));
    assert_int_equal(run.status, 0);
    return run.out;
}

/* Its periods do not say when their first and last events were accepted. */
static void history_finds_each_stored_time_from_both_sides(site *s) {
    send_samples(open_supplier(start_on_a_copy(s), "fridge", NULL, NULL), 13, 13);
    const char *all = ask_history(s, "--from=start", NULL), *previous = "";
    assert_int_equal(count_text(all, "\n"), SAMPLES + 3);
    for (const char *line = all; *line; line = strchr(line, '\n') + 1) {
        json_t *event = site_parse(s, site_format(s, "%.*s", (int)strcspn(line, "\n"), line));
        const char *time = report_text(event, "accepted");
        if (strcmp(time, previous) == 0) continue;
        previous = time;
        const char *from = site_format(s, "--from=%s", time);
        const char *until = site_format(s, "--until=%s", time);
        const char *earlier = site_format(s, "%.*s", (int)(line - all), all);
        assert_string_equal(ask_history(s, from, NULL), line);
        assert_string_equal(ask_history(s, from, "--last=99"), line);
        assert_string_equal(ask_history(s, until, NULL), earlier);
        assert_string_equal(ask_history(s, until, "--last=99"), earlier);
    }
}

static void it_opens_whole_after_kills_during_its_first_starts(site *s) {
    copy_the_store(s);
    site_start_naming(s, NULL);
    for (int delay_ms = 0; delay_ms < 60; delay_ms += 3) {
        process *brief = site_launch_service(s, site_reserve_endpoint(s), NULL);
        pause_ms(delay_ms);
        process_kill(brief);
    }
    site_start_service(s, NULL);
    send_samples(open_supplier(site_client(s, NULL), "fridge", NULL, NULL), SAMPLES + 1,
                 SAMPLES + 1);
    site_restart_service(s);
    assert_string_equal(
        handled_numbers(s, collect(s, "fridge", (ncs_consumer_options){.from = NCS_FROM_START})),
        "1-12 0 0 13");
    assert_string_equal(
        handled_numbers(s, collect(s, "fridge", (ncs_consumer_options){.from = NCS_FROM_LAST})),
        "11-12 0 13");
}

static void the_last_event_of_each_kind_is_kept(site *s) {
    start_on_a_copy(s);
    recorder *seen = collect(s, "fridge", (ncs_consumer_options){.from = NCS_FROM_LAST});
    assert_string_equal(handled_numbers(s, seen), "11-12 0");
    assert_string_equal(recorder_event(seen, 2).type, "probe.Alarm");
    assert_int_equal(recorder_event(seen, 2).count, 2);
}

static void the_filtered_consumer_goes_on_from_its_place(site *s) {
    ncs_client *client = start_on_a_copy(s);
    json_t *logger = site_consumer_info(s, "fridge", "logger");
    assert_string_equal(report_text(logger, "host"), "example");
    assert_int_equal(report_integer(logger, "delivered"), 2);
    assert_int_equal(report_integer(logger, "pending"), 3);
    json_t *subscription = json_array_get(json_object_get(logger, "subscriptions"), 0);
    json_t *filter = json_array_get(json_object_get(subscription, "filters"), 0);
    assert_string_equal(report_text(filter, "expression"), FILTER);

    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
    for (int64_t number = 13; number <= 15; number++) publish_described(supplier, number);
    send_alarms(supplier, 1);
    site_restart_service(s);
    recorder *seen = collect(s, "fridge", (ncs_consumer_options){.durable = "logger"});
    assert_string_equal(handled_numbers(s, seen), "7 9 11 13 15");
    assert_int_equal(recorder_losses(seen, NCS_LOSS_GAP), 0);
}

static void events_taken_out_of_turn_do_not_come_again(site *s) {
    start_on_a_copy(s);
    assert_int_equal(report_integer(site_consumer_info(s, "urgent", "logger"), "pending"), 7);
    recorder *seen = collect(s, "urgent", (ncs_consumer_options){.durable = "logger"});
    assert_string_equal(handled_numbers(s, seen), "4 7 10 3 6 9 12");
}

static void a_channel_that_keeps_no_events_has_its_consumer(site *s) {
    send_samples(open_supplier(start_on_a_copy(s), "lobby", NULL, NULL), 1, 3);
    recorder *seen = collect(s, "lobby", (ncs_consumer_options){.durable = "logger"});
    assert_samples(seen, 1, 3);
    assert_int_equal(recorder_losses(seen, NCS_LOSS_GAP), 1);
}

static void the_group_is_stopped_and_skips_what_was_purged(site *s) {
    start_on_a_copy(s);
    assert_true(report_flag(farm_info(s), "stopped"));
    assert_int_equal(farm_count(s, "pending"), 4);
    assert_int_equal(farm_count(s, "dismissed"), 2);
    worker only = farm_hire(s, "only", 0);
    WAIT_UNTIL(recorder_lines(only.seen, "run stop jobs: after 4 events") == 1);
    assert_samples(only.seen, 1, 4);
    assert_true(recorder_event(only.seen, 0).redelivered);
    assert_int_equal(farm_discards(s, "purged"), PURGED);
}

static void it_can_be_loaded_into_etcd(site *s) {
    const char *url = site_start_one_etcd(s);
    copy_the_store(s);
    site_shell(s, "cp " STORE_FILE " before");
    outcome load = process_run(s, NULL, ARGS("ncservice", "--etcd", url, "--etcd-load", s->data));
    assert_contains(load.out, "loaded 4 persistent channels");
    site_shell(s, "cmp " STORE_FILE " before && rm " STORE_FILE);
    site_start_naming(s, NULL);
    site_start_service(s, ARGS("--etcd", url));
    assert_string_equal(
        handled_numbers(s, collect(s, "fridge", (ncs_consumer_options){.from = NCS_FROM_START})),
        "1-12 0 0");
    assert_string_equal(
        handled_numbers(s, collect(s, "urgent", (ncs_consumer_options){.durable = "logger"})),
        "4 7 10 3 6 9 12");
    assert_true(report_flag(farm_info(s), "stopped"));
    assert_int_equal(farm_count(s, "pending"), 4);
}

static void a_store_of_a_later_format_is_refused_for_good(site *s) {
    enum { USER_VERSION_LOW_BYTE = 63 };
    copy_the_store(s);
    size_t size = 0;
    const char *original = text_file_read(s, FIXTURE "/store.db", &size);
    char *bytes = memcpy(site_alloc(s, size), original, size);
    bytes[USER_VERSION_LOW_BYTE] = 99;
    const char *path = site_write_bytes(s, STORE_FILE, bytes, size);
    process *service = site_launch_service(s, site_reserve_endpoint(s), NULL);
    assert_int_equal(process_wait(service), 2);
    assert_contains(process_err(service), "format version 99");
    assert_memory_equal(text_file_read(s, path, &size), bytes, size);
}

static void a_later_log_is_not_applied_to_a_copy_that_is_put_back(site *s) {
    ncs_client *client = start_on_a_copy(s);
    fridge_enrol(s, client, "first");
    site_restart_service(s);
    fridge_enrol(s, client, "second");
    process_kill(s->service);
    copy_the_store(s);
    process *refused = site_launch_service(s, site_reserve_endpoint(s), NULL);
    assert_int_equal(process_wait(refused), 1);
    assert_contains(process_err(refused), "store.db-wal may be left from a later store");
    site_shell(s, "rm " STORE_FILE "-wal");
    site_restart_service(s);
    assert_contains(process_err(s->service), "gone back in time");
    assert_null(site_consumer_info(s, "fridge", "first"));
}

int main(int argc, char **argv) {
    if (argc == 3 && strcmp(argv[1], "--write") == 0) {
        destination = argv[2];
        const struct CMUnitTest writer[] = {SITE_TEST(write_the_store)};
        return RUN_TESTS(writer);
    }
    const struct CMUnitTest tests[] = {
        SITE_TEST(the_channels_are_there_with_their_counts_and_types),
        SITE_TEST(every_part_of_every_event_is_replayed),
        SITE_TEST(a_replay_can_start_from_a_stored_time),
        SITE_TEST(history_finds_each_stored_time_from_both_sides),
        SITE_TEST(the_last_event_of_each_kind_is_kept),
        SITE_TEST(it_opens_whole_after_kills_during_its_first_starts),
        SITE_TEST(the_filtered_consumer_goes_on_from_its_place),
        SITE_TEST(events_taken_out_of_turn_do_not_come_again),
        SITE_TEST(a_channel_that_keeps_no_events_has_its_consumer),
        SITE_TEST(the_group_is_stopped_and_skips_what_was_purged),
        SITE_TEST(a_later_log_is_not_applied_to_a_copy_that_is_put_back),
        SITE_TEST(it_can_be_loaded_into_etcd),
        SITE_TEST(a_store_of_a_later_format_is_refused_for_good),
    };
    return RUN_TESTS(tests);
}
