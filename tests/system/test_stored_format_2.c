/* The stores of format 2 in tests/data/store-v2 open with all that they held: the one in files, the
 * one in etcd, and a backup of each. tests/data/store-v2/write.c wrote them, and the README there
 * says what they hold. */
#include <zmq.h>

#include "schemas/frame.h"
#include "tests/data/store-v2/contents.h"
#include "tests/system/cli.h"
#include "tests/system/etcd_keys.h"
#include "tests/system/farm.h"
#include "tests/system/keys.h"
#include "tests/system/scene.h"
#include "tests/system/text_file.h"
#include "tests/system/tries.h"

typedef struct origin {
    const char *fixture;    /* "files" or "etcd" */
    bool is_from_backup;    /* so each stored consumer is told of a gap */
    bool has_saved_backlog; /* of the channels that do not keep their events */
} origin;

static void copy_the_tree(site *s) {
    assert_int_equal(process_run(s, NULL, ARGS("cp", "-R", (FIXTURE "/cdb"), s->folder)).status, 0);
}

static void copy_the_files(site *s) {
    copy_the_tree(s);
    site_shell(s, "mkdir -p data");
    const char *folder = site_format(s, "%s/default", s->data);
    assert_int_equal(process_run(s, NULL, ARGS("cp", "-R", (FIXTURE "/files"), folder)).status, 0);
}

static void start_on_the_files(site *s) {
    copy_the_files(s);
    site_start(s);
}

static void start_on_the_keys_in_etcd(site *s) {
    copy_the_tree(s);
    const char *url = site_start_one_etcd(s);
    etcd_keys_write(s, url, site_parse(s, text_file_read(s, FIXTURE "/etcd.json", NULL)));
    site_start_naming(s, NULL);
    site_start_service(s, ARGS("--etcd", url));
}

/* What a consumer with these options is owed, if it subscribes to samples. */
static recorder *collect(site *s, const char *channel, ncs_consumer_options options) {
    recorder *seen = recorder_new(s);
    options.size = sizeof options;
    options.on_loss = record_loss;
    options.user = seen;
    ncs_consumer *consumer = NULL;
    assert_ok(ncs_consumer_open(site_client(s, NULL), channel, &options, &consumer));
    assert_ok(ncs_subscribe(consumer, SAMPLE, record_event, seen, NULL));
    assert_ok(ncs_consumer_ready(consumer));
    drain_consumer(consumer);
    assert_ok(ncs_consumer_close(&consumer));
    return seen;
}

#define collected(s, channel, ...) handled_numbers(s, collect(s, channel, OPTIONS(__VA_ARGS__)))

static json_t *history(site *s, const char *channel) {
    return json_lines(s, run_ncs(s, 0, "history", channel, "--json").out);
}

static json_t *member(const json_t *array, size_t index, const char *key) {
    return json_object_get(json_array_get(array, index), key);
}

/* The checks, in an order in which none uses up what a later one needs */

/* The writer recorded these with their times, positions and suppliers. ncs has no generated code,
 * so the bodies come from the stored schemas, of which Sample has two versions. */
static void check_retained_events(site *s, origin from) {
    const char *recorded = site_format(s, FIXTURE "/%s-events.jsonl", from.fixture);
    json_t *wanted = json_lines(s, text_file_read(s, recorded, NULL)), *got = history(s, "fridge");
    assert_int_equal(json_array_size(got), SAMPLES + 1);
    for (size_t i = 0; i <= SAMPLES; i++) {
        const char *key = NULL;
        const json_t *value = NULL;
        json_object_foreach (json_array_get(wanted, i), key, value) {
            if (!json_equal(member(got, i, key), value))
                FAIL("event %zu has another \"%s\"", i + 1, key);
        }
    }
    assert_json(s, member(got, 2, "data"), "{\"kelvin\": 3.5, \"locked\": true}");
    assert_json(s, member(got, SAMPLES, "body"),
                "{\"source\": \"0\", \"number\": \"13\", \"unit\": \"K\"}");
    uint64_t tenth = (uint64_t)json_integer_value(member(wanted, 9, "position"));
    assert_string_equal(collected(s, "fridge", .after = tenth), "11-13");
    assert_string_equal(collected(s, "fridge", .from = NCS_FROM_LAST), "11-13");
    assert_samples(collect(s, "bulk", OPTIONS(.from = NCS_FROM_START)), 1, BULK);
}

static void check_padding(const ncs_event *event, void *intact) {
    const Probe__Sample *sample = ncs_event_body(event);
    static uint8_t wanted[LARGEST_PADDING];
    size_t size = large_padding(sample->number, wanted);
    if (sample->padding.len == size && memcmp(sample->padding.data, wanted, size) == 0)
        ++*(atomic_int *)intact;
}

static void check_large_events(site *s, origin from) {
    atomic_int *intact = site_alloc(s, sizeof *intact);
    ncs_consumer_options options = {.size = sizeof options, .from = NCS_FROM_START};
    ncs_consumer *consumer = NULL;
    assert_ok(ncs_consumer_open(site_client(s, NULL), "large", &options, &consumer));
    assert_ok(ncs_subscribe(consumer, SAMPLE, check_padding, intact, NULL));
    assert_ok(ncs_consumer_ready(consumer));
    drain_consumer(consumer);
    assert_ok(ncs_consumer_close(&consumer));
    assert_int_equal(*intact, strcmp(from.fixture, "etcd") == 0 ? 3 : 2);
}

static void check_counts(site *s) {
    json_t *fridge = site_info(s, "fridge");
    assert_int_equal(report_integer(fridge, "accepted"), SAMPLES + 2);
    assert_int_equal(report_integer(json_object_get(fridge, "discards"), "kicked"), SAMPLES + 1);
    json_t *evicted = report_find(json_object_get(fridge, "lost_consumers"), "name", "evicted");
    assert_string_equal(report_text(evicted, "reason"), "kicked");
    assert_string_equal(report_text(evicted, "host"), "example");
    assert_int_equal(fridge_count(s, "logger", "delivered"), 2);
    assert_int_equal(fridge_count(s, "logger", "pending"), 8);
    assert_int_equal(report_integer(site_consumer_info(s, "bulk", "lost"), "pending"), BULK);
}

static void check_durable_consumers(site *s, origin from) {
    /* The stored filter leaves this one out. */
    run_ncs(s, 0, "pub", "fridge", "Sample", "{\"number\": 14}", "--data=kelvin=1");
    recorder *seen = collect(s, "fridge", OPTIONS(.durable = "logger"));
    assert_string_equal(handled_numbers(s, seen), "5-12");
    assert_int_equal(recorder_losses(seen, NCS_LOSS_GAP), from.is_from_backup);
    assert_string_equal(collected(s, "urgent", .durable = "logger"), "4 7 10 3 6 9 12");

    seen = collect(s, "lobby", OPTIONS(.durable = "logger"));
    assert_string_equal(handled_numbers(s, seen), from.has_saved_backlog ? "1-3" : "");
    assert_int_equal(recorder_losses(seen, NCS_LOSS_GAP) == 0, from.has_saved_backlog);
    assert_string_equal(collected(s, "news", .from = NCS_FROM_LAST),
                        from.has_saved_backlog ? "3" : "");
}

static void check_retries_and_dead_letters(site *s) {
    json_t *letters = dead_letters(s, "picky", NULL);
    assert_string_equal(dead_numbers(s, "picky", NULL), "2 3");
    assert_string_equal(report_text(json_array_get(letters, 0), "reason"), FAILURE_REASON);
    run_ncs(s, 0, "dead", "fridge", "picky", "--retry", "--filter=$number == 3");
    assert_string_equal(collected(s, "fridge", .durable = "picky"), "14 3");
    assert_string_equal(dead_numbers(s, "picky", NULL), "2");

    tries *resumed = tries_new(s, 0, 0);
    drain_consumer(tries_open(site_client(s, NULL), resumed, OPTIONS(.durable = "stuck")));
    assert_string_equal(tries_text(s, resumed), "12#2 13 14");
}

static void check_newest_values(site *s) {
    assert_refused(s, 1, "latest", "sub", "gauge", "Sample", "--durable=display", "--idle=1ms");
    assert_string_equal(collected(s, "gauge", .durable = "display", .latest = 1), "11-12");
    assert_int_equal(report_integer(site_consumer_info(s, "gauge", "display"), "superseded"), 10);
}

static void check_group(site *s) {
    assert_true(report_flag(farm_info(s), "stopped"));
    assert_int_equal(farm_count(s, "dismissed"), 1);
    assert_int_equal(farm_count(s, "pending"), 3);
    json_t *letters = json_lines(s, run_ncs(s, 0, "dead", "jobs", "farm", "--json").out);
    assert_int_equal(json_array_size(letters), 1);
    assert_string_equal(report_text(member(letters, 0, "body"), "number"), "1");
    run_ncs(s, 0, "sub", "jobs", "Alarm", "--group=farm", "--count=1");
    worker last = farm_hire(s, "last", 0);
    WAIT_UNTIL(recorder_lines(last.seen, "run stop jobs") == 1);
    assert_samples(last.seen, 2, 3);
}

/* The stored pattern also gives its consumer a place on a channel that is new. */
static void check_pattern_consumer(site *s) {
    assert_contains(run_ncs(s, 0, "ls", "--patterns").out, "archiver");
    send_samples(open_supplier(site_client(s, NULL), "ANT_2", NULL, NULL), 4, 5);
    assert_int_equal(report_integer(site_consumer_info(s, "ANT_1", "archiver"), "pending"), 3);
    assert_int_equal(report_integer(site_consumer_info(s, "ANT_2", "archiver"), "pending"), 2);
    recorder *seen = collect(s, "ANT_*", OPTIONS(.durable = "archiver"));
    assert_int_equal(recorder_count(seen), 5);
    int numbers = 0;
    for (size_t i = 0; i < 5; i++) numbers |= 1 << (recorder_event(seen, i).number - 1);
    assert_int_equal(numbers, 0x1f);
}

/* Tombstones */

static const char *ask(site *s, void *line, Ncs__Request *request) {
    uint8_t frame[4096] = {FRAME_REQUEST};
    request->id = 1;
    zmq_send(line, frame, 1 + ncs__request__pack(request, frame + 1), 0);
    int size = 0;
    do size = zmq_recv(line, frame, sizeof frame, 0);
    while (size > 0 && frame[0] != FRAME_RESPONSE);
    bool is_whole = size > 0 && size <= (int)sizeof frame;
    Ncs__Response *answer =
        is_whole ? ncs__response__unpack(NULL, (size_t)size - 1, frame + 1) : NULL;
    const char *error = site_format(s, "%s", answer ? answer->error : "no answer");
    ncs__response__free_unpacked(answer, NULL);
    return error;
}

/* A tombstone refuses only the clients that were there before it, and the writer's have ended. So
 * this speaks the protocol as one of them would on its return, and gives the service's error. */
static const char *return_to(site *s, const char *channel, const char *durable, const char *group) {
    void *context = zmq_ctx_new(), *line = zmq_socket(context, ZMQ_DEALER);
    zmq_setsockopt(line, ZMQ_LINGER, &(int){0}, sizeof(int));
    zmq_setsockopt(line, ZMQ_RCVTIMEO, &(int){PATIENCE_MS}, sizeof(int));
    zmq_connect(line, s->service_endpoint);
    Ncs__Hello hello = NCS__HELLO__INIT;
    hello.version = PROTOCOL_VERSION;
    hello.service = WIRE_TEXT("default");
    hello.host = WIRE_TEXT("example");
    Ncs__Request request = NCS__REQUEST__INIT;
    SET_REQUEST(request, hello, HELLO, &hello);
    ask(s, line, &request);

    Ncs__Interest interest = NCS__INTEREST__INIT;
    Ncs__ConsumerState consumer = NCS__CONSUMER_STATE__INIT;
    consumer.interest = &interest;
    consumer.durable = WIRE_TEXT(durable);
    consumer.group = WIRE_TEXT(group);
    uint8_t who[16] = {1};
    Ncs__Attach attach = NCS__ATTACH__INIT;
    attach.channel = WIRE_TEXT(channel);
    attach.identity = (ProtobufCBinaryData){sizeof who, who};
    attach.name = WIRE_TEXT("returning");
    attach.generation = 1;
    attach.role_case = NCS__ATTACH__ROLE_CONSUMER;
    attach.consumer = &consumer;
    request.handle = 1;
    SET_REQUEST(request, attach, ATTACH, &attach);
    const char *error = ask(s, line, &request);
    zmq_close(line);
    zmq_ctx_term(context);
    return error;
}

static void check_tombstones(site *s) {
    assert_contains(return_to(s, "gone", "", ""), "destroyed");
    assert_contains(return_to(s, "fridge", "evicted", ""), "kicked");
    assert_contains(return_to(s, "jobs", "", "disbanded"), "kicked");
    assert_null(report_find(site_channels(s), "channel", "gone"));
}

/* The fixture has the public half of the key that holds the name. */
static void check_the_holder_of_a_name(site *s, const char *fixture) {
    site_write(s, "owner.key",
               text_file_read(s, site_format(s, FIXTURE "/%s-owner.key", fixture), NULL));
    const char *url = s->service_flags[0] ? s->service_flags[1] : NULL;
    assert_int_equal(process_stop(s->service), 0);
    assert_int_equal(process_stop(s->naming), 0);
    GRANT(s, "owner", "Subscribe: vault", "other", "Subscribe: vault, Admin: vault");
    keys_start_naming(s);
    site_start_service(s, ARGS(KEY_FLAGS(s, "service"), url ? "--etcd" : NULL, url));
    assert_refused(s, 1, "key \"owner\"", "sub", "vault", "--durable=guarded", "--idle=1ms",
                   KEY_FLAGS(s, "other"));
    run_ncs(s, 0, "release", "vault", "guarded", KEY_FLAGS(s, "other"));
    run_ncs(s, 0, "sub", "vault", "--durable=guarded", "--count=1", KEY_FLAGS(s, "other"));
}

static void check_everything(site *s, origin from) {
    assert_null(strstr(process_err(s->service), "error"));
    check_counts(s);
    check_retained_events(s, from);
    check_large_events(s, from);
    check_durable_consumers(s, from);
    check_retries_and_dead_letters(s);
    check_newest_values(s);
    check_group(s);
    check_pattern_consumer(s);
    check_tombstones(s);
}

/* The tests */

static void the_store_in_files_opens_whole(site *s) {
    start_on_the_files(s);
    check_everything(s, (origin){"files", .has_saved_backlog = true});
}

static void the_store_in_etcd_opens_whole(site *s) {
    start_on_the_keys_in_etcd(s);
    check_everything(s, (origin){.fixture = "etcd"});
}

static void a_durable_name_in_files_stays_with_its_key(site *s) {
    start_on_the_files(s);
    check_the_holder_of_a_name(s, "files");
}

static void a_durable_name_in_etcd_stays_with_its_key(site *s) {
    start_on_the_keys_in_etcd(s);
    check_the_holder_of_a_name(s, "etcd");
}

/* Returns the backup's folder, and leaves the site with no service and no data. */
static const char *back_up_and_stop(site *s) {
    const char *backup = site_format(s, "%s/backup", s->folder);
    run_ncs(s, 0, "backup", backup);
    assert_int_equal(process_stop(s->service), 0);
    site_shell(s, "rm -r data");
    return backup;
}

static void a_backup_of_the_files_is_loaded_into_etcd_whole(site *s) {
    start_on_the_files(s);
    const char *backup = back_up_and_stop(s), *url = site_start_one_etcd(s);
    outcome load = process_run(s, NULL, ARGS("ncservice", "--etcd", url, "--etcd-load", backup));
    assert_int_equal(load.status, 0);
    site_start_service(s, ARGS("--etcd", url));
    check_everything(s, (origin){"files", .is_from_backup = true});
}

static void a_backup_of_etcd_is_restored_to_files_whole(site *s) {
    start_on_the_keys_in_etcd(s);
    s->data = back_up_and_stop(s);
    site_start_service(s, NULL);
    check_everything(s, (origin){"etcd", .is_from_backup = true});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(the_store_in_files_opens_whole),
        SITE_TEST(the_store_in_etcd_opens_whole),
        SITE_TEST(a_durable_name_in_files_stays_with_its_key),
        SITE_TEST(a_durable_name_in_etcd_stays_with_its_key),
        SITE_TEST(a_backup_of_the_files_is_loaded_into_etcd_whole),
        SITE_TEST(a_backup_of_etcd_is_restored_to_files_whole),
    };
    return RUN_TESTS(tests);
}
