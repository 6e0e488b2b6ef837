/* Through a crash of the service, a persistent channel's counts stay equal to what the consumer
 * handled and was told. A relay keeps the last acknowledgements from the service. */
#include "tests/system/outcomes.h"
#include "tests/system/relay.h"
#include "tests/system/stream.h"

typedef struct rig {
    site *site;
    relay *link;
    process *reader;
} rig;

/* The reader is frozen, and is sent up to five events. */
static rig rig_start(site *s, const char *yaml, const char *flag) {
    site_configure(s, "c", site_format(s, PERSISTENT_EVENTS "%s", yaml));
    site_start_naming(s, NULL);
    rig r = {.site = s, .link = relay_start_with_service(s, "1h")};
    r.reader = start_reader(s, "--as=gui", "--prefetch=5", flag);
    process_freeze(r.reader);
    return r;
}

static int64_t settled(const rig *r) {
    return printed_count(r->reader) + told_count(r->site, r->reader, " on channel \"c\" ");
}

/* The reader settles that many events unheard, and is frozen again when the service is back. */
static void settle_unheard_and_crash(const rig *r, int64_t count) {
    relay_set(r->link, RELAY_DROP_TO_SERVICE);
    process_thaw(r->reader);
    WAIT_UNTIL(settled(r) >= count);
    process_freeze(r->reader);
    relay_restart_service(r->link, r->site);
    relay_cut(r->link, RELAY_PASS);
}

static void assert_exact(const rig *r, int64_t owed) {
    site *s = r->site;
    process_thaw(r->reader);
    WAIT_UNTIL(channel_count(s, "pending") == 0 && settled(r) >= owed);
    assert_int_equal(channel_count(s, "delivered"), printed_count(r->reader));
    assert_int_equal(channel_discards(s, "limit"), told_count(s, r->reader, TOLD_LIMIT));
    assert_int_equal(channel_discards(s, "expired"), told_count(s, r->reader, TOLD_EXPIRED));
    assert_int_equal(channel_discards(s, "purged"), told_count(s, r->reader, TOLD_PURGED));
    assert_int_equal(channel_count(s, "delivered") + channel_count(s, "discarded"), owed);
    assert_int_equal(channel_count(s, "gaps"), 0);
    assert_null(strstr(process_err(r->reader), "gap"));
}

/* Each test runs for a plain consumer and for a durable one. */
#define FOR_BOTH(function)                                                                         \
    static void function##_plain(site *s) {                                                        \
        function(s, "Sample");                                                                     \
    }                                                                                              \
    static void function##_durable(site *s) {                                                      \
        function(s, "--durable=gui");                                                              \
    }
#define BOTH_TESTS(function) SITE_TEST(function##_plain), SITE_TEST(function##_durable)

static void handled_events_do_not_expire_afterwards(site *s, const char *flag) {
    rig r = rig_start(s, "Timeout: 1s\n", flag);
    channel_send(s, 1, 10);
    settle_unheard_and_crash(&r, 5);
    WAIT_UNTIL(channel_count(s, "pending") == 0 ||
               json_number_value(json_object_get(site_info(s, "c"), "backlog_age")) > 1.1);
    assert_exact(&r, 10);
    assert_in_range(channel_discards(s, "expired"), 5, 10);
}
FOR_BOTH(handled_events_do_not_expire_afterwards)

static void events_that_expired_in_the_consumer_count_once(site *s, const char *flag) {
    rig r = rig_start(s, "Timeout: 300ms\n", flag);
    channel_send(s, 1, 10);
    WAIT_UNTIL(channel_discards(s, "expired") >= 5);
    settle_unheard_and_crash(&r, 10);
    assert_exact(&r, 10);
}
FOR_BOTH(events_that_expired_in_the_consumer_count_once)

static void a_limit_does_not_discard_handled_events(site *s, const char *flag) {
    rig r = rig_start(s, "MaxEventsPerConsumer: 10\n", flag);
    channel_send(s, 1, 5);
    channel_send(s, 6, 20);
    settle_unheard_and_crash(&r, 15);
    channel_send(s, 21, 40);
    assert_exact(&r, 40);
    assert_memory_equal(printed_numbers(s, r.reader), "1-5 ", strlen("1-5 "));
    assert_contains(printed_numbers(s, r.reader), "-40");
}
FOR_BOTH(a_limit_does_not_discard_handled_events)

static void a_purge_after_the_crash_does_not_count_handled_events(site *s, const char *flag) {
    rig r = rig_start(s, "", flag);
    channel_send(s, 1, 10);
    settle_unheard_and_crash(&r, 5);
    json_t *report = site_parse(s, run_ncs(s, 0, "purge", "c", "--wait=0", "--json").out);
    assert_in_range(report_integer(report, "purged"), 0, 5);
    assert_int_equal(report_integer(report, "purged") + report_integer(report, "open"), 10);
    assert_exact(&r, 10);
    assert_string_equal(printed_numbers(s, r.reader), "1-5");
}
FOR_BOTH(a_purge_after_the_crash_does_not_count_handled_events)

static void a_purge_before_the_crash_counts_once(site *s, const char *flag) {
    rig r = rig_start(s, "", flag);
    channel_send(s, 1, 10);
    run_ncs(s, 0, "purge", "c", "--wait=0");
    settle_unheard_and_crash(&r, 10);
    assert_exact(&r, 10);
    assert_in_range(printed_count(r.reader), 0, 5);
}
FOR_BOTH(a_purge_before_the_crash_counts_once)

/* The consumer is frozen for part of each round, so that the limit and the Timeout both act. */
static void counts_stay_exact_through_crashes_in_a_stream(site *s, const char *flag) {
    rig r = rig_start(s, "Timeout: 100ms\nMaxEventsPerConsumer: 20\n", flag);
    stream *flow = stream_start(s, open_supplier(site_client(s, NULL), "c", NULL, NULL));
    for (int round = 0; round < 4; round++) {
        int64_t accepted = channel_count(s, "accepted"), printed = printed_count(r.reader);
        WAIT_UNTIL(channel_count(s, "accepted") > accepted + 100);
        if (round % 2) run_ncs(s, 0, "purge", "c", "--wait=0");
        process_thaw(r.reader);
        WAIT_UNTIL(printed_count(r.reader) > printed + 20);
        process_freeze(r.reader);
        relay_restart_service(r.link, s);
    }
    assert_exact(&r, stream_finish(flow));
}
FOR_BOTH(counts_stay_exact_through_crashes_in_a_stream)

int main(void) {
    const struct CMUnitTest tests[] = {
        BOTH_TESTS(handled_events_do_not_expire_afterwards),
        BOTH_TESTS(events_that_expired_in_the_consumer_count_once),
        BOTH_TESTS(a_limit_does_not_discard_handled_events),
        BOTH_TESTS(a_purge_after_the_crash_does_not_count_handled_events),
        BOTH_TESTS(a_purge_before_the_crash_counts_once),
        BOTH_TESTS(counts_stay_exact_through_crashes_in_a_stream),
    };
    return RUN_TESTS(tests);
}
