/* Suppliers that publish one event each, as scripts do. */
#include "tests/system/persistence.h"

#define RETAINED PERSISTENT_EVENTS "Retention: 1h\n"

/* Each sample from a supplier of its own. They come a few hundred at a time, to share the syncs. */
static void send_singly(ncs_client *client, int64_t first, int64_t last) {
    enum { AT_ONCE = 250 };
    for (; first <= last; first += AT_ONCE) {
        ncs_supplier *suppliers[AT_ONCE] = {NULL};
        for (int64_t i = 0; i < AT_ONCE && first + i <= last; i++) {
            suppliers[i] = open_supplier(client, "fridge", NULL, NULL);
            assert_ok(publish_sample(suppliers[i], 1, first + i, 0));
        }
        for (size_t i = 0; i < AT_ONCE; i++) assert_ok(ncs_supplier_close(&suppliers[i]));
    }
}

static ncs_consumer *replay(site *s, recorder *seen) {
    ncs_consumer_options options = recorder_consumer_options(seen, NULL);
    options.from = NCS_FROM_START;
    ncs_consumer *consumer = NULL;
    assert_ok(ncs_consumer_open(site_client(s, NULL), "fridge", &options, &consumer));
    assert_ok(ncs_subscribe(consumer, SAMPLE, record_event, seen, NULL));
    assert_ok(ncs_consumer_ready(consumer));
    drain_consumer(consumer);
    return consumer;
}

static void their_events_are_replayed_with_their_names_after_a_restart(site *s) {
    ncs_client *client = fridge_start(s, RETAINED);
    for (int64_t i = 1; i <= 3; i++) {
        ncs_supplier *supplier =
            open_supplier(client, "fridge", site_format(s, "job%d", (int)i), NULL);
        send_samples(supplier, i, i);
        assert_ok(ncs_supplier_close(&supplier));
    }
    site_restart_service(s);
    recorder *seen = recorder_new(s);
    replay(s, seen);
    assert_samples(seen, 1, 3);
    assert_string_equal(recorder_event(seen, 1).supplier, "job2");
}

typedef struct type_census {
    const ncs_type *first;
    _Atomic size_t events, others;
} type_census;

static void compare_type(const ncs_event *event, void *user) {
    type_census *self = user;
    if (!self->first) self->first = ncs_event_type(event);
    self->others += ncs_event_type(event) != self->first;
    self->events++;
}

static void a_consumer_keeps_their_schema_once(site *s) {
    ncs_client *client = fridge_start(s, RETAINED);
    type_census *census = site_alloc(s, sizeof *census);
    ncs_consumer *consumer = open_consumer(client, "fridge", NULL, recorder_new(s));
    assert_ok(ncs_subscribe_all(consumer, compare_type, census, NULL));
    assert_ok(ncs_consumer_ready(consumer));
    send_singly(client, 1, 500);
    drain_consumer(consumer);
    assert_int_equal(census->events, 500);
    assert_int_equal(census->others, 0);
}

/* The steady supplier is the one that the consumer has known longest. */
static void a_live_consumer_handles_nothing_twice_after_many_of_them_and_a_crash(site *s) {
    enum { MANY = 11000, STEADY = 3000 };
    ncs_client *client = fridge_start(s, RETAINED);
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = fridge_resume(client, "logger", seen);
    ncs_supplier *steady = open_supplier(client, "fridge", NULL, NULL);
    send_samples(steady, 1, 1);
    send_singly(client, 1, MANY);
    send_samples(steady, 2, STEADY);
    WAIT_UNTIL(recorder_count(seen) == MANY + STEADY);
    site_restart_service(s);
    send_samples(steady, STEADY + 1, STEADY + 1);
    drain_consumer(consumer);
    assert_samples(seen, 1, STEADY + 1);
    assert_int_equal(recorder_count(seen), MANY + STEADY + 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(their_events_are_replayed_with_their_names_after_a_restart),
        SITE_TEST(a_consumer_keeps_their_schema_once),
        SITE_TEST(a_live_consumer_handles_nothing_twice_after_many_of_them_and_a_crash),
    };
    return RUN_TESTS(tests);
}
