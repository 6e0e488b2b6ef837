/* An ordinary supplier tells which events it keeps for later. */
#include "tests/system/realtime.h"

static ncs_supplier *open_with_logbook(site *s, logbook *book) {
    ncs_supplier_options options = {.size = sizeof options,
                                    .on_state = logbook_state,
                                    .on_fate = logbook_fate,
                                    .on_queued = logbook_queued,
                                    .user = book};
    ncs_supplier *supplier = NULL;
    assert_ok(ncs_supplier_open(site_client(s, NULL), "fridge", &options, &supplier));
    return supplier;
}

static void events_caught_by_an_outage_or_published_in_it_are_queued_once(site *s) {
    site_start(s);
    logbook *book = logbook_new(s);
    ncs_supplier *supplier = open_with_logbook(s, book);
    send_samples(supplier, 1, 3);
    process_freeze(s->service);
    publish_samples(supplier, 4, 8);
    begin_outage(s, book);
    WAIT_UNTIL(book->queued_count == 5);
    publish_samples(supplier, 9, 10);
    WAIT_UNTIL(book->queued_count == 7);

    site_restart_service(s);
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
    send_samples(supplier, 11, 12);
    expect_fates(book, 1, 12, NCS_FATE_ACCEPTED);
    for (int i = 1; i <= 12; i++) assert_int_equal(book->queued[i], i >= 4 && i <= 10);
}

static void events_that_a_full_channel_holds_back_are_queued(site *s) {
    site_configure(s, "fridge", "MaxQueueLength: 5\n");
    site_start(s);
    ncs_consumer *consumer = open_listener(site_client(s, NULL), "fridge", NULL, recorder_new(s));
    assert_ok(ncs_consumer_suspend(consumer));
    logbook *book = logbook_new(s);
    ncs_supplier *supplier = open_with_logbook(s, book);
    send_samples(supplier, 1, 3);
    publish_samples(supplier, 4, 10);
    WAIT_UNTIL(book->queued_count >= 5);

    assert_ok(ncs_consumer_resume(consumer));
    expect_fates(book, 1, 10, NCS_FATE_ACCEPTED);
    for (int i = 1; i <= 3; i++) assert_false(book->queued[i]);
    for (int i = 6; i <= 10; i++) assert_true(book->queued[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(events_caught_by_an_outage_or_published_in_it_are_queued_once),
        SITE_TEST(events_that_a_full_channel_holds_back_are_queued),
    };
    return RUN_TESTS(tests);
}
