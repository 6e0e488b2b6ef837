/* What clients in other languages build on: bundles, interrupt checks and retained handles. */
#include <ncs/binding.h>
#include <stdatomic.h>

#include "tests/system/scene.h"

typedef struct reader {
    site *site;
    ncs_client *client;
    ncs_supplier *supplier;
    ncs_consumer *consumer;
    recorder *told;
    ncs_bundle *bundle;
} reader;

static char samples[] = "samples", others[] = "others";

static bool finish(void *object) {
    ncs_bundle_finish(&((reader *)object)->bundle, NULL);
    return true;
}

static void join(reader *r, const char *durable) {
    ncs_consumer_options options = recorder_consumer_options(r->told, "gui");
    options.polled = true;
    options.durable = durable;
    assert_ok(ncs_consumer_open(r->client, "fridge", &options, &r->consumer));
    assert_ok(ncs_subscribe_bytes(r->consumer, "probe.Sample", NULL, samples, NULL));
    assert_ok(ncs_subscribe_all(r->consumer, NULL, others, NULL));
    assert_ok(ncs_consumer_ready(r->consumer));
}

static reader *start(site *s, const char *yaml, const char *durable) {
    site_configure(s, "fridge", yaml);
    site_start(s);
    reader *r = site_alloc(s, sizeof *r);
    *r = (reader){.site = s, .told = recorder_new(s)};
    site_defer(s, STAGE_UNBLOCK, finish, r);
    ncs_client_options options = recorder_client_options(r->told);
    r->client = site_client(s, &options);
    r->supplier = open_supplier(r->client, "fridge", "cryostat", NULL);
    join(r, durable);
    return r;
}

/* The number of the next sample that is not done, taking another bundle if this one is over. */
static int64_t current(reader *r) {
    if (r->bundle && (r->bundle->done == r->bundle->count ||
                      __atomic_load_n(&r->bundle->stop, __ATOMIC_ACQUIRE)))
        finish(r);
    if (!r->bundle) assert_ok(ncs_bundle_take(r->consumer, PATIENCE_MS, &r->bundle));
    const ncs_bundle_item *item = &r->bundle->items[r->bundle->done];
    Probe__Sample *sample =
        probe__sample__unpack(NULL, item->end - item->body, r->bundle->bytes + item->body);
    require(sample);
    int64_t number = sample->number;
    probe__sample__free_unpacked(sample, NULL);
    return number;
}

static void advance(reader *r) {
    __atomic_add_fetch(&r->bundle->done, 1, __ATOMIC_RELEASE);
}

static void handle(reader *r, int64_t first, int64_t last) {
    for (int64_t number = first; number <= last; number++) {
        assert_int_equal(current(r), number);
        advance(r);
    }
}

static int64_t figure(const reader *r, const char *key) {
    return report_integer(site_consumer_info(r->site, "fridge", "gui"), key);
}

/* Events that wait for the answer to an earlier one share a batch. */
static void send_together(reader *r, int64_t first, int64_t last) {
    process_freeze(r->site->service);
    publish_samples(r->supplier, first, last);
    process_thaw(r->site->service);
    assert_ok(ncs_flush(r->supplier, PATIENCE_MS));
}

/* Handles samples from `first` until it holds a bundle with at least 10 more, and gives the next.
 */
static int64_t reach_long_bundle(reader *r, int64_t first) {
    for (; current(r) && r->bundle->count - r->bundle->done < 10; first++) handle(r, first, first);
    return first;
}

static reader *start_with_backlog(site *s, const char *yaml, const char *durable) {
    reader *r = start(s, yaml, durable);
    send_samples(r->supplier, 1, 1);
    send_together(r, 2, 200);
    return r;
}

static void every_event_comes_once_and_in_order(site *s) {
    reader *r = start(s, "", NULL);
    assert_fails(ncs_bundle_take(r->consumer, 0, &r->bundle), NCS_TIMEOUT, "no event came");
    send_samples(r->supplier, 1, 30000);
    handle(r, 1, 30000);
    finish(r);
    drain_consumer(r->consumer);
    assert_int_equal(consumer_stats(r->consumer).handled, 30000);
    assert_int_equal(figure(r, "delivered"), 30000);
}

static void a_bundle_has_no_more_events_than_were_asked_for(site *s) {
    reader *r = start_with_backlog(s, "", NULL);
    int64_t next = reach_long_bundle(r, 1);
    finish(r);
    assert_fails(ncs_bundle_take_up_to(r->consumer, 0, 0, &r->bundle), NCS_INVALID, "at least one");
    assert_ok(ncs_bundle_take_up_to(r->consumer, 3, PATIENCE_MS, &r->bundle));
    assert_int_equal(r->bundle->count, 3);
    handle(r, next, 200);
}

static void an_item_tells_all_about_its_event(site *s) {
    reader *r = start(s, "", NULL);
    Probe__Alarm alarm = PROBE__ALARM__INIT;
    ncs_property level = {"level", NCS_INTEGER, {.integer = 3}};
    ncs_publish_options options = {
        .size = sizeof options, .domain = "LAB", .name = "door", .data = &level, .data_count = 1};
    int64_t before = utc_ns();
    assert_ok(ncs_publish(r->supplier, &alarm.base, &options));
    send_samples(r->supplier, 1, 1);
    assert_ok(ncs_bundle_take(r->consumer, PATIENCE_MS, &r->bundle));
    ncs_bundle_item item = r->bundle->items[0];
    ncs_bundle_kind kind;
    ncs_bundle_describe(r->bundle, 0, &kind);
    assert_ptr_equal(kind.user, others);
    assert_string_equal(ncs_type_name(kind.type), "probe.Alarm");
    assert_string_equal(kind.domain, "LAB");
    assert_string_equal(kind.supplier, "cryostat");
    assert_in_range(item.time, before, utc_ns());
    assert_int_equal(item.count, 1);
    assert_int_equal(item.body, item.end);
    ncs_envelope *envelope = NULL;
    assert_ok(
        ncs_envelope_open(r->bundle->bytes + item.envelope, item.body - item.envelope, &envelope));
    assert_string_equal(envelope->name, "door");
    assert_int_equal(envelope->data_count, 1);
    assert_int_equal(envelope->data[0].value.integer, 3);
    ncs_envelope_close(&envelope);
    advance(r);

    assert_int_equal(current(r), 1);
    const ncs_bundle_item *next = &r->bundle->items[r->bundle->done];
    ncs_bundle_describe(r->bundle, r->bundle->done, &kind);
    assert_ptr_equal(kind.user, samples);
    assert_int_not_equal(next->kind, item.kind);
    assert_int_equal(next->envelope, next->body);
}

static void what_is_left_of_a_bundle_comes_again(site *s) {
    reader *r = start_with_backlog(s, "", NULL);
    int64_t next = reach_long_bundle(r, 1);
    handle(r, next, next + 2);
    finish(r);
    handle(r, next + 3, 200);
}

static void suspending_stops_a_bundle(site *s) {
    reader *r = start_with_backlog(s, "", NULL);
    int64_t next = reach_long_bundle(r, 1);
    assert_ok(ncs_consumer_suspend(r->consumer));
    assert_true(__atomic_load_n(&r->bundle->stop, __ATOMIC_ACQUIRE));
    advance(r);
    finish(r);
    assert_fails(ncs_bundle_take(r->consumer, 0, &r->bundle), NCS_TIMEOUT, "no event came");
    assert_ok(ncs_consumer_resume(r->consumer));
    handle(r, next + 1, 200);
}

static void a_stuck_handler_is_seen_with_all_before_it_acknowledged(site *s) {
    reader *r = start_with_backlog(s, "MaxProcessTime: 200ms", NULL);
    int64_t next = reach_long_bundle(r, 1);
    handle(r, next, next + 2);
    current(r);
    WAIT_UNTIL(recorder_lines(r->told, "probe.Sample on channel \"fridge\" is still running"));
    WAIT_UNTIL(figure(r, "delivered") == next + 2);
    assert_fails(ncs_consumer_drain(r->consumer, 0), NCS_INVALID, "cannot drain its own");
    ncs_bundle *second = NULL;
    assert_fails(ncs_bundle_take(r->consumer, 0, &second), NCS_INVALID, "still handling");
}

static void an_unreadable_event_is_told_as_a_loss(site *s) {
    reader *r = start_with_backlog(s, "", NULL);
    int64_t next = reach_long_bundle(r, 1);
    ncs_bundle_finish(&r->bundle, "its text is not UTF-8");
    assert_int_equal(recorder_lines(r->told, "could not be read: its text is not UTF-8"), 1);
    handle(r, next + 1, 200);
    finish(r);
    drain_consumer(r->consumer);
    assert_int_equal(figure(r, "delivered"), 199);
    assert_int_equal(figure(r, "discarded"), 1);
}

static void closing_in_mid_bundle_leaves_the_rest_to_a_durable_successor(site *s) {
    reader *r = start_with_backlog(s, "EventReliability: Persistent", "archive");
    int64_t next = reach_long_bundle(r, 1);
    handle(r, next, next + 2);
    current(r);
    assert_ok(ncs_consumer_close(&r->consumer));
    advance(r);
    finish(r);
    join(r, "archive");
    assert_int_equal(current(r), next + 4);
    assert_false(r->bundle->items[0].redelivered);
}

static void an_abandoned_event_comes_again_marked(site *s) {
    reader *r = start(s, "EventReliability: Persistent", "archive");
    send_samples(r->supplier, 1, 2);
    handle(r, 1, 1);
    current(r);
    ncs_consumer_abandon(r->consumer);
    finish(r);
    assert_ok(ncs_consumer_close(&r->consumer));
    join(r, "archive");
    assert_int_equal(current(r), 2);
    assert_true(r->bundle->items[0].redelivered);
}

static void many_bodies_are_published_until_one_fails(site *s) {
    reader *r = start(s, "", NULL);
    ncs_type *type = NULL;
    assert_ok(ncs_type_from_descriptor(SAMPLE, &type));
    static const uint8_t bodies[] = {0x10, 1, 0x10, 2, 0x10, 3};
    static const uint32_t sizes[] = {2, 2, 2, NCS_MAX_EVENT_SIZE + 1};
    size_t published = 0;
    ncs_status status = ncs_publish_many(r->supplier, type, bodies, sizes, 4, NULL, &published);
    ncs_type_release(&type);
    assert_int_equal(status, NCS_TOO_LARGE);
    assert_int_equal(published, 3);
    handle(r, 1, 3);
}

static bool from_third_time(void *calls) {
    return ++*(int *)calls >= 3;
}

static void a_thread_s_check_interrupts_its_waits(site *s) {
    int calls = 0;
    ncs_client *early = NULL;
    ncs_client_options patient = {.size = sizeof patient, .wait_ms = NCS_FOREVER};
    ncs_thread_set_interrupt_check(from_third_time, &calls);
    ncs_status opening = ncs_client_open(NULL, &patient, &early);
    ncs_thread_set_interrupt_check(NULL, NULL);
    assert_int_equal(opening, NCS_INTERRUPTED);

    reader *r = start(s, "", NULL);
    calls = 0;
    ncs_thread_set_interrupt_check(from_third_time, &calls);
    ncs_status taking = ncs_bundle_take(r->consumer, NCS_FOREVER, &r->bundle);
    ncs_thread_set_interrupt_check(NULL, NULL);
    assert_int_equal(taking, NCS_INTERRUPTED);
    assert_int_equal(calls, 3);
    send_samples(r->supplier, 1, 1);
    handle(r, 1, 1);
}

static ncs_status take_for_ever(void *object) {
    ncs_bundle *bundle = NULL;
    return ncs_bundle_take(object, NCS_FOREVER, &bundle);
}

static ncs_status resume_until_it_fails(void *consumer) {
    ncs_status status = NCS_OK;
    while (!status) status = ncs_consumer_resume(consumer);
    return status;
}

static ncs_status drain_until_it_fails(void *consumer) {
    ncs_status status = NCS_OK;
    while (!status) status = ncs_consumer_drain(consumer, PATIENCE_MS);
    return status;
}

/* Their requests may follow the one that takes the consumer off the service. */
static void calls_that_race_with_closing_say_that_it_is_closed(site *s) {
    site_start(s);
    ncs_client *client = site_client(s, NULL);
    for (int round = 0; round < 10; round++) {
        ncs_consumer *consumer = NULL;
        assert_ok(ncs_consumer_open(client, "fridge", NULL, &consumer));
        ncs_consumer *kept = consumer;
        ncs_consumer_retain(kept);
        task *resumer = task_start(s, resume_until_it_fails, kept);
        task *drainer = task_start(s, drain_until_it_fails, kept);
        assert_ok(ncs_consumer_ready(consumer));
        assert_ok(ncs_consumer_close(&consumer));
        task_expect(resumer, NCS_CLOSED);
        task_expect(drainer, NCS_CLOSED);
        ncs_consumer_release(kept);
    }
}

typedef struct closer {
    ncs_client **client;
    ncs_supplier *supplier;
    ncs_consumer *consumer;
    atomic_bool waits;
} closer;

static bool note_wait(void *object) {
    atomic_store(&((closer *)object)->waits, true);
    return false;
}

static ncs_status close_its_handle(void *object) {
    closer *c = object;
    ncs_thread_set_interrupt_check(note_wait, c);
    if (c->consumer) return ncs_consumer_close(&c->consumer);
    return c->client ? ncs_client_close(c->client) : ncs_supplier_close(&c->supplier);
}

static task *start_closing(site *s, ncs_client **client, ncs_supplier *supplier,
                           ncs_consumer *consumer) {
    closer *c = site_alloc(s, sizeof *c);
    c->client = client;
    c->supplier = supplier;
    c->consumer = consumer;
    task *closing = task_start(s, close_its_handle, c);
    WAIT_UNTIL(atomic_load(&c->waits) || task_done(closing));
    return closing;
}

static void closing_a_client_lets_a_supplier_s_own_close_flush(site *s) {
    site_start(s);
    ncs_client **slot = site_client_slot(s);
    assert_ok(ncs_client_open(NULL, NULL, slot));
    recorder *told = recorder_new(s);
    ncs_supplier_options options = recorder_supplier_options(told, "cryostat");
    options.timeout_ms = PATIENCE_MS;
    ncs_supplier *supplier = NULL;
    assert_ok(ncs_supplier_open(*slot, "fridge", &options, &supplier));
    process_kill(s->service);
    WAIT_UNTIL(recorder_states(told, NCS_STATE_RECONNECTING) == 1);
    Probe__Sample sample = PROBE__SAMPLE__INIT;
    assert_ok(ncs_publish(supplier, &sample.base, NULL));
    task *of_supplier = start_closing(s, NULL, supplier, NULL);
    task *of_client = start_closing(s, slot, NULL, NULL);
    site_restart_service(s);
    task_expect(of_supplier, NCS_OK);
    task_expect(of_client, NCS_OK);
    assert_int_equal(recorder_fates(told, NCS_FATE_ACCEPTED), 1);
}

static void retained_handles_outlive_their_closing(site *s) {
    site_start(s);
    ncs_client **slot = site_client_slot(s);
    assert_ok(ncs_client_open(NULL, NULL, slot));
    ncs_client *client = *slot;
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL), *again = supplier;
    ncs_consumer *consumer = NULL;
    ncs_realtime *realtime = NULL;
    ncs_consumer_options polled = {.size = sizeof polled, .polled = true};
    assert_ok(ncs_consumer_open(client, "fridge", &polled, &consumer));
    assert_ok(ncs_realtime_open(client, "fridge", NULL, &realtime));
    assert_ok(ncs_realtime_declare(realtime, SAMPLE, NULL));
    ncs_client_retain(client);
    ncs_supplier_retain(supplier);
    ncs_consumer_retain(consumer);
    ncs_realtime_retain(realtime);
    task *taker = task_start(s, take_for_ever, consumer);
    assert_ok(ncs_client_close(slot));
    task_expect(taker, NCS_CLOSED);

    Probe__Sample sample = PROBE__SAMPLE__INIT;
    ncs_supplier *late = NULL;
    assert_int_equal(ncs_publish(supplier, &sample.base, NULL), NCS_CLOSED);
    assert_int_equal(ncs_realtime_publish(realtime, &sample.base, NULL), NCS_CLOSED);
    assert_int_equal(ncs_subscribe_all(consumer, NULL, NULL, NULL), NCS_CLOSED);
    assert_int_equal(ncs_consumer_resume(consumer), NCS_CLOSED);
    assert_int_equal(ncs_supplier_open(client, "fridge", NULL, &late), NCS_CLOSED);
    assert_int_equal(supplier_stats(supplier).published, 0);
    assert_ok(ncs_supplier_close(&again));
    ncs_client_release(client);
    ncs_supplier_release(supplier);
    ncs_consumer_release(consumer);
    ncs_realtime_release(realtime);
}

static void reject_even_samples(const ncs_event *event, void *told) {
    const Probe__Sample *sample = ncs_event_body(event);
    if (sample->number % 2 || ncs_event_set_unreadable(event, "it is even"))
        record_event(event, told);
}

static void reject_a_batch(const ncs_event *const *events, size_t count, void *told) {
    for (size_t i = 0; i < count; i++) reject_even_samples(events[i], told);
}

static void a_handler_may_find_its_event_unreadable(site *s) {
    site_start(s);
    recorder *told = recorder_new(s);
    ncs_client *client = site_client(s, NULL);
    ncs_supplier *supplier = open_supplier(client, "fridge", NULL, NULL);
    ncs_consumer *consumer = open_consumer(client, "fridge", "gui", told);
    assert_ok(ncs_subscribe(consumer, SAMPLE, reject_even_samples, told, NULL));
    assert_ok(ncs_consumer_ready(consumer));
    send_samples(supplier, 1, 5);
    drain_consumer(consumer);
    assert_int_equal(recorder_count(told), 3);
    assert_int_equal(consumer_stats(consumer).handled, 3);
    assert_int_equal(recorder_lost(told, NCS_LOSS_UNREADABLE), 2);
    assert_int_equal(recorder_lines(told, "it is even"), 2);
    assert_int_equal(report_integer(site_consumer_info(s, "fridge", "gui"), "discarded"), 2);

    assert_ok(ncs_subscribe_batch(consumer, SAMPLE, reject_a_batch, told, NULL));
    send_samples(supplier, 6, 7);
    drain_consumer(consumer);
    assert_int_equal(recorder_count(told), 4);
    assert_int_equal(recorder_lost(told, NCS_LOSS_UNREADABLE), 3);
}

static void a_line_goes_to_the_client_s_log(site *s) {
    site_start(s);
    recorder *told = recorder_new(s);
    ncs_client_options options = recorder_client_options(told);
    options.log_level = NCS_LOG_INFO;
    ncs_client *client = site_client(s, &options);
    ncs_client_log(client, NCS_LOG_DEBUG, "too fine");
    ncs_client_log(client, NCS_LOG_WARNING, "100%s\nsure");
    assert_int_equal(recorder_lines(told, "too fine"), 0);
    assert_int_equal(recorder_lines(told, "warning: 100%s\\"), 1);
}

static void write_message(uint8_t *body, const void *message) {
    protobuf_c_message_pack(message, body);
}

static ncs_status publish_tree(ncs_realtime *supplier, const ncs_type *type, size_t depth) {
    Probe__Tree trees[100];
    for (size_t i = 0; i < depth; i++) {
        trees[i] = (Probe__Tree)PROBE__TREE__INIT;
        if (i + 1 < depth) trees[i].child = &trees[i + 1];
    }
    return ncs_realtime_publish_in_place(supplier, type, probe__tree__get_packed_size(trees),
                                         write_message, trees, NULL);
}

static void a_body_is_written_into_the_ring_and_checked_there(site *s) {
    site_start(s);
    recorder *told = recorder_new(s);
    ncs_client *client = site_client(s, NULL);
    ncs_consumer *consumer = open_consumer(client, "fridge", NULL, told);
    assert_ok(ncs_subscribe(consumer, &probe__tree__descriptor, record_event, told, NULL));
    assert_ok(ncs_consumer_ready(consumer));
    ncs_realtime *supplier = NULL;
    ncs_realtime_options options = {sizeof options, .capacity = 2};
    assert_ok(ncs_realtime_open(client, "fridge", &options, &supplier));
    ncs_type *type = NULL;
    assert_ok(ncs_type_from_descriptor(&probe__tree__descriptor, &type));
    assert_ok(ncs_realtime_declare_bytes(supplier, type, NULL));
    for (int i = 0; i < 3; i++)
        assert_fails(publish_tree(supplier, type, 100), NCS_TOO_LARGE, "64");
    assert_ok(publish_tree(supplier, type, 3));
    ncs_type_release(&type);
    assert_ok(ncs_realtime_flush(supplier, PATIENCE_MS));
    drain_consumer(consumer);
    assert_int_equal(recorder_count(told), 1);
    assert_int_equal(recorder_event(told, 0).size, 4);
    assert_int_equal(recorder_event(told, 0).count, 1);
}

static void closing_a_client_lets_a_durable_consumer_s_own_close_store_its_place(site *s) {
    site_configure(s, "fridge", "EventReliability: Persistent\n");
    site_start(s);
    ncs_client **slot = site_client_slot(s);
    assert_ok(ncs_client_open(
        NULL, &(ncs_client_options){.size = sizeof(ncs_client_options), .timeout_ms = PATIENCE_MS},
        slot));
    recorder *first = recorder_new(s), *second = recorder_new(s);
    ncs_consumer_options options = recorder_consumer_options(first, NULL);
    options.durable = "archiver";
    ncs_consumer *consumer = NULL;
    assert_ok(ncs_consumer_open(*slot, "fridge", &options, &consumer));
    assert_ok(ncs_subscribe(consumer, SAMPLE, record_event, first, NULL));
    assert_ok(ncs_consumer_ready(consumer));
    recorder_hold(first);
    send_samples(open_supplier(site_client(s, NULL), "fridge", NULL, NULL), 1, 2);
    WAIT_UNTIL(recorder_count(first) == 1);
    task *of_consumer = start_closing(s, NULL, NULL, consumer);
    task *of_client = start_closing(s, slot, NULL, NULL);
    recorder_release(first);
    task_expect(of_consumer, NCS_OK);
    task_expect(of_client, NCS_OK);

    assert_ok(ncs_consumer_open(site_client(s, NULL), "fridge", &options, &consumer));
    assert_ok(ncs_subscribe(consumer, SAMPLE, record_event, second, NULL));
    assert_ok(ncs_consumer_ready(consumer));
    drain_consumer(consumer);
    assert_samples(second, 2, 2);
    assert_false(recorder_event(second, 0).redelivered);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        EVERY_SITE_TEST(every_event_comes_once_and_in_order),
        SITE_TEST(a_bundle_has_no_more_events_than_were_asked_for),
        SITE_TEST(an_item_tells_all_about_its_event),
        SITE_TEST(what_is_left_of_a_bundle_comes_again),
        SITE_TEST(suspending_stops_a_bundle),
        SITE_TEST(a_stuck_handler_is_seen_with_all_before_it_acknowledged),
        SITE_TEST(an_unreadable_event_is_told_as_a_loss),
        SITE_TEST(closing_in_mid_bundle_leaves_the_rest_to_a_durable_successor),
        SITE_TEST(an_abandoned_event_comes_again_marked),
        SITE_TEST(many_bodies_are_published_until_one_fails),
        SITE_TEST(a_thread_s_check_interrupts_its_waits),
        SITE_TEST(calls_that_race_with_closing_say_that_it_is_closed),
        SITE_TEST(closing_a_client_lets_a_supplier_s_own_close_flush),
        EVERY_SITE_TEST(retained_handles_outlive_their_closing),
        SITE_TEST(a_handler_may_find_its_event_unreadable),
        LOCAL_TEST(a_line_goes_to_the_client_s_log),
        LOCAL_TEST(a_body_is_written_into_the_ring_and_checked_there),
        SITE_TEST(closing_a_client_lets_a_durable_consumer_s_own_close_store_its_place),
    };
    return RUN_TESTS(tests);
}
