/* Bits that flip in the store while its service is stopped. NCS_FLIPS sets the number of random
 * trials (40), and NCS_SEED their places. */
#include "tests/system/persistence.h"
#include "tests/system/scene.h"
#include "tests/system/text_file.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { SAMPLES = 60, TEXT_SIZE = 64, TRIAL_LIMIT_SECONDS = 120 };

static size_t text_of(int64_t number, char text[TEXT_SIZE]) {
    return (size_t)snprintf(text, TEXT_SIZE, "<the padding of sample %" PRId64 ">", number);
}

typedef struct image {
    char *bytes;
    size_t size;
} image;

/* Each sample is a batch of its own, and owed to "first" and "second". A channel that is named as
 * `earlier` gets one event before them. */
static image make_store(site *s, const char *yaml, const char *earlier) {
    site_configure(s, "fridge", yaml);
    site_start(s);
    ncs_client **client = site_client_slot(s);
    assert_ok(ncs_client_open(s->naming_endpoint, NULL, client));
    fridge_enrol(s, *client, "first");
    fridge_enrol(s, *client, "second");
    if (earlier) send_samples(open_supplier(*client, earlier, NULL, NULL), 1, 1);
    ncs_supplier *supplier = open_supplier(*client, "fridge", "sensor", NULL);
    for (int64_t number = 1; number <= SAMPLES; number++) {
        char text[TEXT_SIZE];
        Probe__Sample sample = PROBE__SAMPLE__INIT;
        sample.number = number;
        sample.padding = (ProtobufCBinaryData){text_of(number, text), (uint8_t *)text};
        assert_ok(ncs_publish(supplier, &sample.base, NULL));
        assert_ok(ncs_flush(supplier, PATIENCE_MS));
    }
    assert_ok(ncs_client_close(client));
    assert_int_equal(process_stop(s->service), 0);
    image store = {0};
    store.bytes = text_file_read(s, site_format(s, "%s/" STORE_FILE, s->folder), &store.size);
    return store;
}

static void write_flipped(site *s, image store, size_t offset, unsigned bit) {
    uint8_t *byte = (uint8_t *)store.bytes + offset;
    *byte ^= (uint8_t)(1U << bit);
    site_write_bytes(s, STORE_FILE, store.bytes, store.size);
    *byte ^= (uint8_t)(1U << bit);
    remove(site_format(s, "%s/" STORE_FILE "-wal", s->folder));
}

static void a_history_query_is_told_of_a_damaged_batch(site *s) {
    image store = make_store(s, PERSISTENT_EVENTS "Retention: 1h\n", NULL);
    char text[TEXT_SIZE];
    const char *found = memmem(store.bytes, store.size, text, text_of(25, text));
    require(found);
    write_flipped(s, store, (size_t)(found - store.bytes) + 5, 0);
    site_start_service(s, NULL);
    /* In the last two, it is the only event that the query would give, or the first. */
    const struct {
        const char *filter;
        uint64_t last, given, lost;
    } cases[] = {{NULL, 0, SAMPLES - 1, 1},  {NULL, 5, 5, 0},
                 {NULL, 40, 40, 1},          {NULL, 99, SAMPLES - 1, 1},
                 {"$number == 25", 1, 0, 1}, {"$number >= 25", 99, SAMPLES - 25, 1}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        recorder *told = recorder_new(s);
        ncs_history_options options = {sizeof options, .filter = cases[i].filter,
                                       .last = cases[i].last, .on_loss = record_loss, .user = told};
        ncs_history *history = NULL;
        assert_ok(ncs_history_open(site_client(s, NULL), "fridge", &options, &history));
        uint64_t count = 0;
        for (const ncs_event *event = NULL; !ncs_history_next(history, &event) && event;) count++;
        ncs_history_close(&history);
        assert_int_equal(count, cases[i].given);
        assert_int_equal(recorder_lost(told, NCS_LOSS_DAMAGED), cases[i].lost);
    }
}

static void damage_among_the_last_events_of_several_channels_is_told(site *s) {
    site_configure(s, "mount", PERSISTENT_EVENTS "Retention: 1h\n");
    image store = make_store(s, PERSISTENT_EVENTS "Retention: 1h\n", "mount");
    char text[TEXT_SIZE];
    const char *found = memmem(store.bytes, store.size, text, text_of(1, text));
    require(found);
    write_flipped(s, store, (size_t)(found - store.bytes) + 5, 0);
    site_start_service(s, NULL);
    /* It is newer than the other channel's event, and older than all that its own channel gives. */
    recorder *told = recorder_new(s);
    ncs_history_options options = {sizeof options, .last = SAMPLES, .on_loss = record_loss,
                                   .user = told};
    ncs_history *history = NULL;
    assert_ok(ncs_history_open(site_client(s, NULL), "fridge,mount", &options, &history));
    uint64_t count = 0;
    for (const ncs_event *event = NULL; !ncs_history_next(history, &event) && event;) count++;
    ncs_history_close(&history);
    assert_int_equal(count, SAMPLES);
    assert_int_equal(recorder_lost(told, NCS_LOSS_DAMAGED), 1);
}

static void check_confinement(site *s, const char *yaml) {
    image store = make_store(s, yaml, NULL);
    char text[TEXT_SIZE];
    size_t length = text_of(25, text);
    const char *found = memmem(store.bytes, store.size, text, length);
    require(found);
    write_flipped(s, store, (size_t)(found - store.bytes) + 5, 0);
    process *finder = site_start_service(s, NULL);
    send_samples(open_supplier(site_client(s, NULL), "fridge", NULL, NULL), 61, 65);

    for (int i = 0; i < 2; i++) {
        const char *name = i ? "second" : "first";
        recorder *seen = fridge_collect(s, name);
        assert_string_equal(handled_numbers(s, seen), "1-24 26-65");
        assert_int_equal(recorder_lost(seen, NCS_LOSS_DAMAGED), 1);
        assert_int_equal(recorder_losses(seen, NCS_LOSS_GAP), 0);
        json_t *info = site_consumer_info(s, "fridge", name);
        assert_int_equal(report_integer(json_object_get(info, "discards"), "damaged"), 1);
        assert_int_equal(report_integer(info, "pending"), 0);
        site_restart_service(s);
    }
    assert_contains(process_err(finder),
                    "\"fridge\" is damaged, and is lost to consumer \"first\"");
    assert_int_equal(recorder_losses(fridge_collect(s, "first"), NCS_LOSS_DAMAGED), 0);
}

static void a_flipped_bit_in_a_payload_costs_that_batch_and_is_reported(site *s) {
    check_confinement(s, PERSISTENT_EVENTS);
}

static void a_flipped_bit_costs_only_its_batch_under_priority_order(site *s) {
    check_confinement(s, PERSISTENT_EVENTS "OrderPolicy: PriorityOrder\n");
}

/* Flips anywhere */

typedef struct audit {
    _Atomic int64_t handled, latest, corrupt, losses;
} audit;

static void audit_event(const ncs_event *event, void *user) {
    audit *a = user;
    const Probe__Sample *sample = ncs_event_body(event);
    char text[TEXT_SIZE];
    size_t length = text_of(sample->number, text);
    a->corrupt += sample->number <= a->latest || sample->source != 0 ||
                  ncs_event_count(event) != (uint64_t)sample->number ||
                  strcmp(ncs_event_supplier(event), "sensor") != 0 ||
                  sample->padding.len != length || memcmp(sample->padding.data, text, length) != 0;
    a->latest = sample->number;
    a->handled++;
}

static void audit_loss(const ncs_loss *loss, void *user) {
    audit *a = user;
    a->corrupt += loss->reason == NCS_LOSS_UNREADABLE;
    a->losses++;
}

/* Most of a small file is unused, and a flip there shows nothing. */
static size_t draw_offset(uint64_t *random, image store) {
    static const char unused[8];
    for (;;) {
        size_t offset = draw_below(random, (unsigned)store.size);
        if (memcmp(store.bytes + offset / sizeof unused * sizeof unused, unused, sizeof unused) !=
            0)
            return offset;
    }
}

static void check_trial(site *s, const char *flip) {
    process *service = site_launch_service(s, site_reserve_endpoint(s), NULL);
    WAIT_UNTIL(!process_running(service) || strstr(process_err(service), "ready\n"));
    if (!process_running(service)) {
        int status = process_wait(service);
        if ((status != 1 && status != 2) || !strstr(process_err(service), "store.db") ||
            !strstr(process_err(service), "--data"))
            FAIL("%s: no clear refusal: %s", flip, process_err(service));
        return;
    }
    audit *a = site_alloc(s, sizeof *a);
    ncs_client **client = site_client_slot(s);
    ncs_consumer *consumer = NULL;
    ncs_consumer_options options = {
        .size = sizeof options, .durable = "first", .on_loss = audit_loss, .user = a};
    if (ncs_client_open(s->naming_endpoint, NULL, client) ||
        ncs_consumer_open(*client, "fridge", &options, &consumer) ||
        ncs_subscribe(consumer, SAMPLE, audit_event, a, NULL) || ncs_consumer_ready(consumer) ||
        ncs_consumer_drain(consumer, PATIENCE_MS) || ncs_client_close(client))
        FAIL("%s: %s\n%s", flip, ncs_last_error(), process_err(service));
    if (a->corrupt) FAIL("%s: something corrupt was delivered", flip);
    if (a->handled != SAMPLES && !a->losses && !strstr(process_err(service), "damaged"))
        FAIL("%s: %" PRId64 " samples were lost in silence", flip, SAMPLES - a->handled);
    if (process_stop(service) != 0) FAIL("%s: %s", flip, process_err(service));
}

static void a_flip_anywhere_is_refused_or_never_delivered(site *s) {
    image store = make_store(s, PERSISTENT_EVENTS, NULL);
    uint64_t random = number_from_environment("NCS_SEED", 1);
    for (unsigned left = number_from_environment("NCS_FLIPS", 40); left > 0; left--) {
        alarm(TRIAL_LIMIT_SECONDS);
        size_t offset = draw_offset(&random, store);
        unsigned bit = draw_below(&random, 8);
        write_flipped(s, store, offset, bit);
        check_trial(s, site_format(s, "bit %u of byte %zu", bit, offset));
    }
}

static void a_damaged_header_refuses_the_start_and_leaves_the_file_alone(site *s) {
    image store = make_store(s, PERSISTENT_EVENTS, NULL);
    write_flipped(s, store, 0, 0);
    process *service = site_launch_service(s, site_reserve_endpoint(s), NULL);
    assert_int_equal(process_wait(service), 2);
    assert_contains(process_err(service), "damaged; restore it from a backup");
    size_t size = 0;
    const char *left = text_file_read(s, site_format(s, "%s/" STORE_FILE, s->folder), &size);
    assert_int_equal(size, store.size);
    assert_memory_equal(left + 1, store.bytes + 1, size - 1);
}

/* SQLite's third page is the root of the table "state", and its bytes 1 and 2 locate its first
 * free block. Only a write follows that. */
static void a_store_that_can_take_no_record_refuses_the_start(site *s) {
    enum { FIRST_FREE_BLOCK = 2 * 16384 + 1 };
    image store = make_store(s, PERSISTENT_EVENTS, NULL);
    write_flipped(s, store, FIRST_FREE_BLOCK, 7);
    process *service = site_launch_service(s, site_reserve_endpoint(s), NULL);
    assert_int_equal(process_wait(service), 2);
    assert_contains(process_err(service), "damaged; restore it from a backup");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(a_flipped_bit_in_a_payload_costs_that_batch_and_is_reported),
        SITE_TEST(a_flipped_bit_costs_only_its_batch_under_priority_order),
        SITE_TEST(a_flip_anywhere_is_refused_or_never_delivered),
        SITE_TEST(a_history_query_is_told_of_a_damaged_batch),
        SITE_TEST(damage_among_the_last_events_of_several_channels_is_told),
        SITE_TEST(a_damaged_header_refuses_the_start_and_leaves_the_file_alone),
        SITE_TEST(a_store_that_can_take_no_record_refuses_the_start),
    };
    return RUN_TESTS(tests);
}
