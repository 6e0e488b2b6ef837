/* A publish call that is stuck inside protobuf-c holds up no other call on the same client. */
#include <ncs.h>
#include <semaphore.h>

#include "base/macros.h"
#include "base/thread.h"
#include "schemas/frame.h"
#include "tests/unit/unit.h"

enum { TIMEOUT_MS = 20000, SMALL = 10, LARGE = 100000 };

typedef enum stage { MEASURING, PACKING } stage;

/* Any message with a string would do for a body. */
typedef Ncs__Envelope text_message;

static struct {
    ncs_client *client;
    ncs_supplier *supplier;
    ncs_consumer *consumer;

    /* The call that gets stuck. */
    text_message message;
    stage stops_at;
    sem_t stopped, may_go_on;
    pthread_t thread;
    uint64_t number;
    ncs_status status;
} the;

static void pass(const ProtobufCMessage *message, stage now) {
    if (message != &the.message.base || now != the.stops_at) return;
    sem_post(&the.stopped);
    sem_wait(&the.may_go_on);
}

size_t __real_protobuf_c_message_get_packed_size(const ProtobufCMessage *message);
size_t __wrap_protobuf_c_message_get_packed_size(const ProtobufCMessage *message);
size_t __wrap_protobuf_c_message_get_packed_size(const ProtobufCMessage *message) {
    pass(message, MEASURING);
    return __real_protobuf_c_message_get_packed_size(message);
}

size_t __real_protobuf_c_message_pack(const ProtobufCMessage *message, uint8_t *out);
size_t __wrap_protobuf_c_message_pack(const ProtobufCMessage *message, uint8_t *out);
size_t __wrap_protobuf_c_message_pack(const ProtobufCMessage *message, uint8_t *out) {
    pass(message, PACKING);
    return __real_protobuf_c_message_pack(message, out);
}

static char characters[LARGE + 1];

static text_message text_of(size_t length) {
    text_message message = NCS__ENVELOPE__INIT;
    message.name = characters + LARGE - length;
    return message;
}

static void *publish_stuck(void *supplier) {
    ncs_publish_options options = {.size = sizeof options, .number = &the.number};
    the.status = ncs_publish(supplier, &the.message.base, &options);
    return NULL;
}

static void get_stuck(stage where, size_t length) {
    the.message = text_of(length);
    the.stops_at = where;
    assert_int_equal(thread_start(&the.thread, publish_stuck, the.supplier), NCS_OK);
    sem_wait(&the.stopped);
}

static ncs_status go_on(void) {
    sem_post(&the.may_go_on);
    pthread_join(the.thread, NULL);
    return the.status;
}

static void publish(ncs_supplier *supplier, size_t length) {
    text_message message = text_of(length);
    assert_int_equal(ncs_publish(supplier, &message.base, NULL), NCS_OK);
}

static void expect_event(size_t length, uint64_t count) {
    const ncs_event *event = NULL;
    assert_int_equal(ncs_receive(the.consumer, TIMEOUT_MS, &event), NCS_OK);
    const text_message *body = ncs_event_body(event);
    assert_int_equal(strcmp(body->name, text_of(length).name), 0);
    assert_int_equal(ncs_event_count(event), count);
    ncs_event_release(&event);
}

static int set_up(void **state) {
    (void)state;
    memset(characters, 'x', LARGE);
    sem_init(&the.stopped, 0, 0);
    sem_init(&the.may_go_on, 0, 0);
    ncs_client_options options = {.size = sizeof options, .timeout_ms = TIMEOUT_MS};
    ncs_consumer_options polled = {.size = sizeof polled, .polled = true};
    assert_int_equal(ncs_client_open("local:", &options, &the.client), NCS_OK);
    assert_int_equal(ncs_supplier_open(the.client, "texts", NULL, &the.supplier), NCS_OK);
    assert_int_equal(ncs_consumer_open(the.client, "texts", &polled, &the.consumer), NCS_OK);
    assert_int_equal(ncs_subscribe(the.consumer, &ncs__envelope__descriptor, NULL, NULL, NULL),
                     NCS_OK);
    assert_int_equal(ncs_consumer_ready(the.consumer), NCS_OK);
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    ncs_client_close(&the.client);
    sem_destroy(&the.stopped);
    sem_destroy(&the.may_go_on);
    return 0;
}

static void another_supplier_of_the_client_gets_its_events_through(void **state) {
    (void)state;
    ncs_supplier *other = NULL;
    assert_int_equal(ncs_supplier_open(the.client, "texts", NULL, &other), NCS_OK);
    for (uint64_t round = 0; round < 4; round++) {
        size_t length = round < 2 ? SMALL : LARGE;
        get_stuck(round % 2 ? PACKING : MEASURING, length);
        publish(other, 1);
        assert_int_equal(ncs_flush(other, TIMEOUT_MS), NCS_OK);
        expect_event(1, round + 1);
        assert_int_equal(go_on(), NCS_OK);
        expect_event(length, round + 1);
    }
}

static void a_small_event_takes_its_place_once_it_is_packed(void **state) {
    (void)state;
    get_stuck(PACKING, SMALL);
    publish(the.supplier, 1);
    expect_event(1, 1);
    assert_int_equal(go_on(), NCS_OK);
    assert_int_equal(the.number, 2);
    expect_event(SMALL, 2);
}

static void a_large_event_keeps_its_place_and_leaves_only_when_it_is_whole(void **state) {
    (void)state;
    get_stuck(PACKING, LARGE);
    publish(the.supplier, 1);
    publish(the.supplier, LARGE - 1);
    assert_int_equal(ncs_flush(the.supplier, 0), NCS_TIMEOUT);
    assert_int_equal(go_on(), NCS_OK);
    assert_int_equal(the.number, 1);
    assert_int_equal(ncs_flush(the.supplier, TIMEOUT_MS), NCS_OK);
    expect_event(LARGE, 1);
    expect_event(1, 2);
    expect_event(LARGE - 1, 3);
}

static void a_call_that_is_packing_outlives_its_supplier_and_its_client(void **state) {
    (void)state;
    get_stuck(PACKING, SMALL);
    assert_int_equal(ncs_supplier_close(&the.supplier), NCS_OK);
    assert_int_equal(ncs_client_close(&the.client), NCS_OK);
    assert_int_equal(go_on(), NCS_CLOSED);
}

static void a_large_event_that_is_given_up_half_packed_is_refused(void **state) {
    (void)state;
    get_stuck(PACKING, LARGE);
    assert_int_equal(ncs_supplier_finish(the.supplier, 0), NCS_TIMEOUT);
    assert_int_equal(go_on(), NCS_OK);
    ncs_supplier_stats stats = {.size = sizeof stats};
    assert_int_equal(ncs_supplier_get_stats(the.supplier, &stats), NCS_OK);
    assert_int_equal(stats.published, 1);
    assert_int_equal(stats.refused, 1);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(another_supplier_of_the_client_gets_its_events_through),
        TEST(a_small_event_takes_its_place_once_it_is_packed),
        TEST(a_large_event_keeps_its_place_and_leaves_only_when_it_is_whole),
        TEST(a_call_that_is_packing_outlives_its_supplier_and_its_client),
        TEST(a_large_event_that_is_given_up_half_packed_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
