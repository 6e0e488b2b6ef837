/* The positions of events, and starting after one. */
#include "tests/system/tries.h"

#define RETAINED PERSISTENT_EVENTS "Retention: 1h\n"

static void send_to_fridge(site *s, int64_t first, int64_t last) {
    send_samples(open_supplier(site_client(s, NULL), "fridge", NULL, NULL), first, last);
}

/* What a consumer with those options is owed. It is then closed. */
static tries *collect(site *s, ncs_consumer_options options) {
    tries *t = tries_new(s, 0, 0);
    ncs_consumer *consumer = tries_open(site_client(s, NULL), t, options);
    drain_consumer(consumer);
    assert_ok(ncs_consumer_close(&consumer));
    return t;
}

/* Gives "logger" a place, and has it handle the samples from 1 to `last`. */
static tries *start_and_log(site *s, const char *yaml, int64_t last) {
    fridge_enrol(s, fridge_start(s, yaml), "logger");
    send_to_fridge(s, 1, last);
    return collect(s, OPTIONS(.durable = "logger"));
}

static ncs_status start_after(site *s, uint64_t position) {
    ncs_consumer *consumer = NULL;
    return tries_claim(site_client(s, NULL), tries_new(s, 0, 0), OPTIONS(.after = position),
                       &consumer);
}

static void positions_rise_and_stay_the_same_through_restarts(site *s) {
    tries *before = start_and_log(s, RETAINED, 3);
    site_restart_service(s);
    send_to_fridge(s, 4, 5);
    site_restart_service(s);
    tries *all = collect(s, OPTIONS(.from = NCS_FROM_START));
    assert_string_equal(tries_text(s, all), "1 2 3 4 5");
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(all->noted[i].position, before->noted[i].position);
    for (size_t i = 1; i < 5; i++) assert_true(all->noted[i].position > all->noted[i - 1].position);
    assert_true(all->noted[4].position < UINT64_C(1) << 53);
    for (int64_t i = 0; i < 4; i++)
        assert_samples(collect(s, OPTIONS(.after = all->noted[i].position))->handled, i + 2, 5);
    assert_int_equal(collect(s, OPTIONS(.after = all->noted[4].position))->count, 0);
}

static void a_filter_changes_no_position(site *s) {
    tries *all = start_and_log(s, RETAINED, 6);
    ncs_consumer_options options = {.size = sizeof options, .from = NCS_FROM_START, .polled = true};
    ncs_subscribe_options chosen = {.size = sizeof chosen,
                                    .filter = "$.number == 2 or $.number == 5"};
    ncs_consumer *consumer = NULL;
    assert_ok(ncs_consumer_open(site_client(s, NULL), "fridge", &options, &consumer));
    assert_ok(ncs_subscribe(consumer, SAMPLE, NULL, NULL, &chosen));
    assert_ok(ncs_consumer_ready(consumer));
    for (size_t i = 1; i < 5; i += 3) {
        const ncs_event *event = NULL;
        assert_ok(ncs_receive(consumer, PATIENCE_MS, &event));
        uint64_t position = ncs_event_position(event);
        ncs_event_release(&event);
        assert_int_equal(position, all->noted[i].position);
    }
}

static void a_position_takes_a_durable_place_back(site *s) {
    tries *first = start_and_log(s, RETAINED, 5);
    send_to_fridge(s, 6, 7);
    tries *again = collect(s, OPTIONS(.durable = "logger", .after = first->noted[1].position));
    assert_string_equal(tries_text(s, again), "3 4 5 6 7");
    site_restart_service(s);
    assert_int_equal(recorder_count(fridge_collect(s, "logger")), 0);
}

static void a_position_takes_a_durable_place_forward(site *s) {
    fridge_enrol(s, fridge_start(s, PERSISTENT_EVENTS), "logger");
    fridge_enrol(s, site_client(s, NULL), "other");
    send_to_fridge(s, 1, 5);
    tries *other = collect(s, OPTIONS(.durable = "other"));
    tries *rest = collect(s, OPTIONS(.durable = "logger", .after = other->noted[2].position));
    assert_string_equal(tries_text(s, rest), "4 5");
    assert_int_equal(recorder_losses(rest->handled, NCS_LOSS_GAP), 0);
    assert_int_equal(fridge_count(s, "logger", "pending"), 0);
}

static void a_position_beyond_what_is_retained_gives_a_gap(site *s) {
    tries *first = start_and_log(s, PERSISTENT_EVENTS, 5);
    send_to_fridge(s, 6, 7);
    tries *again = collect(s, OPTIONS(.durable = "logger", .after = first->noted[1].position));
    assert_string_equal(tries_text(s, again), "6 7");
    assert_int_equal(recorder_losses(again->handled, NCS_LOSS_GAP), 1);
    tries *last = collect(s, OPTIONS(.durable = "logger", .after = again->noted[1].position));
    assert_int_equal(recorder_losses(last->handled, NCS_LOSS_GAP), 0);
}

static void a_position_from_before_a_destroy_is_refused(site *s) {
    tries *first = start_and_log(s, RETAINED, 3);
    assert_ok(ncs_admin_destroy(site_client(s, NULL), "fridge"));
    send_to_fridge(s, 1, 10);
    assert_fails(start_after(s, first->noted[1].position), NCS_NOT_FOUND, "destroyed");
}

static void a_position_from_after_a_restored_backup_is_refused(site *s) {
    tries *kept = start_and_log(s, RETAINED, 3);
    process_kill(s->service);
    copy_folder(s, "data", "backup");
    site_restart_service(s);
    send_to_fridge(s, 4, 6);
    tries *lost = collect(s, OPTIONS(.durable = "logger"));
    process_kill(s->service);
    copy_folder(s, "backup", "data");
    site_restart_service(s);
    send_to_fridge(s, 7, 12);
    assert_fails(start_after(s, lost->noted[1].position), NCS_NOT_FOUND, "restored");
    assert_string_equal(tries_text(s, collect(s, OPTIONS(.after = kept->noted[1].position))),
                        "3 7 8 9 10 11 12");
}

static void starting_after_a_position_needs_delivery_in_order(site *s) {
    static const char *const cases[][2] = {
        {"Priority: 1\n", "EventReliability: Persistent"},
        {PERSISTENT_EVENTS "OrderPolicy: PriorityOrder\n", "OrderPolicy"},
        {PERSISTENT_EVENTS "StartTimeSupported: true\n", "StartTimeSupported"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        site_configure(s, site_format(s, "c%zu", i), cases[i][0]);
    site_start(s);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        ncs_consumer *consumer = NULL;
        ncs_consumer_options options = {.size = sizeof options, .after = 1};
        assert_fails(
            ncs_consumer_open(site_client(s, NULL), site_format(s, "c%zu", i), &options, &consumer),
            NCS_UNSUPPORTED, cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(positions_rise_and_stay_the_same_through_restarts),
        EVERY_SITE_TEST(a_filter_changes_no_position),
        SITE_TEST(a_position_takes_a_durable_place_back),
        EVERY_SITE_TEST(a_position_takes_a_durable_place_forward),
        EVERY_SITE_TEST(a_position_beyond_what_is_retained_gives_a_gap),
        EVERY_SITE_TEST(a_position_from_before_a_destroy_is_refused),
        SITE_TEST(a_position_from_after_a_restored_backup_is_refused),
        EVERY_SITE_TEST(starting_after_a_position_needs_delivery_in_order),
    };
    return RUN_TESTS(tests);
}
