/* Requests and replies while nothing breaks. */
#include <ncs/binding.h>

#include "tests/system/commands.h"
#include "tests/system/keys.h"
#include "tests/system/persistence.h"

#define PLAIN ((ncs_consumer_options){0})

enum { SILENT = -1, REJECTED = -2, RETRIED = -3, OVERSIZED = -4 };

/* Replies with twice the number, unless that asks for something else. */
static void twice(const ncs_event *event, void *recorded) {
    static uint8_t oversized[9 << 20];
    const Probe__Sample *request = ncs_event_body(event);
    Probe__Sample reply = PROBE__SAMPLE__INIT;
    reply.number = 2 * request->number;
    record_event(event, recorded);
    if (request->number >= 0) ncs_event_reply(event, &reply.base);
    if (request->number == REJECTED) ncs_event_reject(event, "the brake is on");
    if (request->number == RETRIED) ncs_event_retry(event, "still slewing", 1);
    if (request->number == OVERSIZED)
        ncs_event_reply_bytes(event, ncs_event_type(event), oversized, sizeof oversized);
}

static ncs_supplier *open_caller(site *s) {
    return open_supplier(site_client(s, NULL), "mount", "console", NULL);
}

static void assert_doubles(ncs_supplier *caller, int64_t number) {
    const ncs_event *reply = NULL;
    assert_ok(request_sample(caller, number, PATIENCE_MS, &reply));
    assert_ok(ncs_reply_unpack(reply, SAMPLE));
    assert_int_equal(((const Probe__Sample *)ncs_event_body(reply))->number, 2 * number);
    ncs_event_release(&reply);
}

static void a_reply_reads_like_an_event(site *s) {
    site_start(s);
    open_responder(site_client(s, NULL), (ncs_consumer_options){.name = "drive"}, twice,
                   recorder_new(s));
    ncs_supplier *caller = open_caller(s);
    const ncs_event *reply = NULL;
    char *json = NULL;
    assert_ok(request_sample(caller, 21, PATIENCE_MS, &reply));
    assert_ok(ncs_supplier_close(&caller));
    assert_string_equal(ncs_event_supplier(reply), "drive");
    assert_ok(ncs_event_to_json(reply, &json));
    assert_contains(json, "\"type\":\"probe.Sample\"");
    assert_contains(json, "42");
    assert_fails(ncs_reply_unpack(reply, ALARM), NCS_CONFLICT, "not a probe.Alarm");
    ncs_free(json);
    ncs_event_release(&reply);
    assert_null(reply);
}

static void every_verdict_is_one_answer(site *s) {
    site_start(s);
    recorder *begun = recorder_new(s);
    open_responder(site_client(s, NULL), PLAIN, twice, begun);
    ncs_supplier *caller = open_caller(s);
    assert_outcome(ask(s, caller, SILENT, PATIENCE_MS), NCS_OK, NCS_EMPTY_REPLY);
    assert_outcome(ask(s, caller, REJECTED, PATIENCE_MS), NCS_REQUEST_FAILED, "the brake is on");
    assert_outcome(ask(s, caller, RETRIED, PATIENCE_MS), NCS_REQUEST_FAILED, "still slewing");
    assert_outcome(ask(s, caller, OVERSIZED, PATIENCE_MS), NCS_REQUEST_FAILED, "past the limit");
    ncs_type *type = NULL;
    assert_ok(ncs_type_from_descriptor(SAMPLE, &type));
    assert_fails(ncs_request_bytes(caller, type, "\x0a\x7f", 2, NULL, PATIENCE_MS, NULL),
                 NCS_REQUEST_FAILED, "is not a probe.Sample");
    ncs_type_release(&type);
    for (int i = 0; i < 500; i++) assert_doubles(caller, i);
    assert_int_equal(recorder_count(begun), 504);
    assert_int_equal(count_requests(s, "replied"), 501);
    assert_int_equal(count_requests(s, "failed"), 4);
    assert_fails(request_sample(caller, 1, NCS_FOREVER, NULL), NCS_INVALID, "a timeout above 0");
}

static void a_responder_gets_only_the_requests_that_it_wants(site *s) {
    site_start(s);
    ncs_supplier *caller = open_caller(s);
    assert_fails(request_sample(caller, 1, 3600000, NULL), NCS_NOT_BEGUN, "no responder");
    recorder *begun = recorder_new(s);
    ncs_consumer *responder = open_responder(site_client(s, NULL), PLAIN, twice, begun);
    assert_ok(ncs_filter_add(responder, "probe.Sample", NULL, "$number < 90", NULL));
    send_samples(caller, 1, 3);
    Probe__Alarm alarm = PROBE__ALARM__INIT;
    assert_fails(ncs_request(caller, &alarm.base, NULL, 3600000, NULL), NCS_NOT_BEGUN,
                 "no responder takes this probe.Alarm");
    assert_fails(request_sample(caller, 91, 3600000, NULL), NCS_NOT_BEGUN, "no responder");
    assert_doubles(caller, 7);
    assert_samples(begun, 7, 7);
    assert_int_equal(count_requests(s, "not_begun"), 3);
}

static void requests_wait_in_order_and_a_free_responder_gets_them(site *s) {
    site_start(s);
    recorder *busy = recorder_new(s), *idle = recorder_new(s);
    recorder_hold(busy);
    open_responder(site_client(s, NULL), PLAIN, twice, busy);
    ncs_supplier *caller = open_caller(s);
    asked *first = ask(s, caller, 0, 3600000), *last = NULL;
    WAIT_UNTIL(recorder_count(busy) == 1);
    assert_outcome(ask(s, caller, 999, 200), NCS_NOT_BEGUN, "its timeout passed");
    for (int i = 1; i < 256; i++) last = ask(s, caller, i, 3600000);
    assert_fails(request_sample(caller, 999, 1000, NULL), NCS_LIMIT, "at most 256 requests");
    WAIT_UNTIL(count_requests(s, "waiting") == 255);
    open_responder(site_client(s, NULL), PLAIN, twice, idle);
    assert_outcome(last, NCS_OK, "probe.Sample");
    assert_samples(idle, 1, 255);
    recorder_release(busy);
    assert_outcome(first, NCS_OK, "probe.Sample");
    assert_samples(busy, 0, 0);
}

static void a_request_that_waits_in_a_busy_responder_is_not_begun_late(site *s) {
    site_start(s);
    recorder *begun = recorder_new(s);
    recorder_hold(begun);
    open_responder(site_client(s, NULL), (ncs_consumer_options){.prefetch = 4}, twice, begun);
    ncs_supplier *caller = open_caller(s);
    ask(s, caller, 1, 3600000);
    asked *late = ask(s, caller, 999, 500);
    WAIT_UNTIL(late->calls);
    assert_int_not_equal(late->status, NCS_OK);
    recorder_release(begun);
    assert_doubles(caller, 2);
    assert_samples(begun, 1, 2);
    assert_int_equal(late->calls, 1);
}

static void closing_tells_what_was_not_begun(site *s) {
    site_start(s);
    ncs_consumer *responder = open_responder(
        site_client(s, NULL), (ncs_consumer_options){.polled = true, .prefetch = 2}, NULL, NULL);
    ncs_supplier *caller = open_caller(s), *leaving = open_caller(s);
    asked *taken = ask(s, caller, 1, 3600000), *untaken = ask(s, caller, 2, 3600000),
          *waiting = ask(s, caller, 3, 3600000);
    WAIT_UNTIL(count_requests(s, "waiting") == 1);
    asked *withdrawn = ask(s, leaving, 4, 3600000);
    assert_ok(ncs_supplier_close(&leaving));
    assert_int_equal(withdrawn->calls, 1);
    assert_outcome(withdrawn, NCS_NOT_BEGUN, "its supplier left");
    const ncs_event *held = NULL;
    assert_ok(ncs_receive(responder, PATIENCE_MS, &held));
    assert_ok(ncs_consumer_close(&responder));
    ncs_event_release(&held);
    assert_outcome(taken, NCS_MAYBE_BEGUN, "before it answered");
    assert_outcome(untaken, NCS_NOT_BEGUN, "closed first");
    assert_outcome(waiting, NCS_NOT_BEGUN, "no responder");
}

static void keep(const ncs_event *event, void *slots) {
    const Probe__Sample *request = ncs_event_body(event);
    ((const ncs_event *_Atomic *)slots)[request->number] = event;
}

static void held_requests_are_answered_in_any_order(site *s) {
    site_start(s);
    const ncs_event *_Atomic *slots = site_alloc(s, 2 * sizeof *slots);
    open_responder(site_client(s, NULL),
                   (ncs_consumer_options){.explicit_ack = true, .prefetch = 2}, keep,
                   (void *)slots);
    ncs_supplier *caller = open_caller(s);
    asked *first = ask(s, caller, 0, 3600000), *second = ask(s, caller, 1, 3600000);
    WAIT_UNTIL(slots[1]);
    const ncs_event *held[] = {slots[0], slots[1]};
    Probe__Alarm alarm = PROBE__ALARM__INIT;
    assert_ok(ncs_event_reply(held[1], &alarm.base));
    ncs_event_release(&held[1]);
    assert_outcome(second, NCS_OK, "probe.Alarm");
    assert_int_equal(first->calls, 0);
    ncs_event_retry(held[0], "jammed", 0);
    ncs_event_release(&held[0]);
    assert_outcome(first, NCS_REQUEST_FAILED, "jammed");
}

static void a_pool_runs_requests_side_by_side(site *s) {
    site_start(s);
    ncs_pool *pool = NULL;
    assert_ok(
        ncs_pool_open(&(ncs_pool_options){.size = sizeof(ncs_pool_options), .threads = 2}, &pool));
    recorder *begun = recorder_new(s);
    recorder_hold(begun);
    ncs_consumer *responder = open_responder(
        site_client(s, NULL), (ncs_consumer_options){.pool = pool, .pool_cap = 2}, twice, begun);
    ncs_supplier *caller = open_caller(s);
    asked *first = ask(s, caller, 1, 3600000), *second = ask(s, caller, 2, 3600000);
    WAIT_UNTIL(recorder_count(begun) == 2);
    recorder_release(begun);
    assert_outcome(first, NCS_OK, "probe.Sample");
    assert_outcome(second, NCS_OK, "probe.Sample");
    assert_ok(ncs_consumer_close(&responder));
    assert_ok(ncs_pool_close(&pool));
}

static ncs_bundle *take_one(ncs_consumer *responder) {
    ncs_bundle *lent = NULL;
    assert_ok(ncs_bundle_take(responder, PATIENCE_MS, &lent));
    assert_int_equal(lent->count, 1);
    return lent;
}

static void a_bundle_has_one_request_that_never_comes_again(site *s) {
    site_start(s);
    ncs_consumer *responder =
        open_responder(site_client(s, NULL), (ncs_consumer_options){.polled = true}, NULL, NULL);
    ncs_supplier *caller = open_caller(s);
    ncs_type *type = NULL;
    assert_ok(ncs_type_opaque("Done", &type));
    for (int hold = 0; hold < 2; hold++) {
        asked *request = ask(s, caller, 1, 3600000);
        ncs_bundle *lent = take_one(responder);
        if (hold) assert_ok(ncs_bundle_hold(lent, 1));
        assert_true(ncs_bundle_begin(lent));
        assert_ok(ncs_bundle_reply(lent, type, "ok", 2));
        if (hold) ncs_bundle_settle(lent, 0, 1, NCS_OUTCOME_HANDLED, NULL, 0);
        lent->done = !hold;
        ncs_bundle_finish(&lent, NULL);
        assert_outcome(request, NCS_OK, "Done");

        request = ask(s, caller, 2, 3600000);
        lent = take_one(responder);
        if (hold) assert_ok(ncs_bundle_hold(lent, 1));
        ncs_bundle_finish(&lent, NULL);
        assert_outcome(request, NCS_MAYBE_BEGUN, hold ? "let go of it" : "did not finish it");
        assert_fails(ncs_bundle_take(responder, 0, &lent), NCS_TIMEOUT, "no event");
    }
    ncs_type_release(&type);

    asked *late = ask(s, caller, 3, 2000);
    ncs_bundle *lent = take_one(responder);
    WAIT_UNTIL(late->calls);
    assert_false(ncs_bundle_begin(lent));
    ncs_bundle_finish(&lent, NULL);
    WAIT_UNTIL(count_held(s) == 0);
}

static ncs_status wait_for_an_hour(void *caller) {
    return request_sample(caller, 1, 3600000, NULL);
}

static void an_interrupt_ends_the_wait(site *s) {
    site_start(s);
    recorder *begun = recorder_new(s);
    recorder_hold(begun);
    open_responder(site_client(s, NULL), PLAIN, twice, begun);
    ncs_client *client = site_client(s, NULL);
    task *waiter = task_start(s, wait_for_an_hour, open_supplier(client, "mount", NULL, NULL));
    WAIT_UNTIL(recorder_count(begun) == 1);
    ncs_client_interrupt(client);
    assert_contains(task_expect(waiter, NCS_MAYBE_BEGUN), "interrupted");
}

static void an_archived_request_is_marked_and_never_runs_again(site *s) {
    site_configure(s, "mount", PERSISTENT_EVENTS "Retention: 1h\n");
    site_start(s);
    recorder *begun = recorder_new(s);
    open_responder(site_client(s, NULL), PLAIN, twice, begun);
    ncs_supplier *caller = open_caller(s);
    assert_doubles(caller, 1);
    assert_ok(ncs_flush(caller, PATIENCE_MS));

    outcome replay = process_run(
        s, NULL, ARGS("ncs", "sub", "mount", "--json", "--from", "start", "--count", "1"));
    assert_contains(replay.out, "\"request\":true");
    assert_int_equal(process_run(s, replay.out, ARGS("ncs", "pub", "mount", "--events")).status, 0);
    assert_int_equal(report_integer(site_info(s, "mount"), "accepted"), 2);
    assert_doubles(caller, 2);
    assert_samples(begun, 1, 2);
}

static void an_ordinary_consumer_sees_requests_and_cannot_answer(site *s) {
    site_start(s);
    ncs_consumer *archiver = NULL;
    ncs_consumer_options options = {.size = sizeof options, .polled = true};
    assert_ok(ncs_consumer_open(site_client(s, NULL), "mount", &options, &archiver));
    assert_ok(ncs_subscribe(archiver, SAMPLE, NULL, NULL, NULL));
    assert_ok(ncs_consumer_ready(archiver));
    ncs_supplier *caller = open_caller(s);
    Probe__Sample sample = PROBE__SAMPLE__INIT;
    ncs_publish_options named = {.size = sizeof named, .name = "slew"};
    assert_fails(ncs_request(caller, &sample.base, &named, 3600000, NULL), NCS_NOT_BEGUN,
                 "no responder");
    assert_ok(ncs_publish(caller, &sample.base, &named));
    for (int i = 0; i < 2; i++) {
        const ncs_event *event = NULL;
        assert_ok(ncs_receive(archiver, PATIENCE_MS, &event));
        assert_string_equal(ncs_event_name(event), "slew");
        assert_int_equal(ncs_event_is_request(event), i == 0);
        assert_fails(ncs_event_reply(event, &sample.base), NCS_INVALID, "opened with `respond`");
        ncs_event_release(&event);
    }
}

static void an_operator_can_kick_a_responder(site *s) {
    site_start(s);
    open_responder(site_client(s, NULL), (ncs_consumer_options){.name = "drive", .polled = true},
                   NULL, NULL);
    asked *request = ask(s, open_caller(s), 1, 3600000);
    WAIT_UNTIL(count_held(s) == 1);
    assert_ok(ncs_admin_kick(site_client(s, NULL), "mount", "drive"));
    assert_outcome(request, NCS_MAYBE_BEGUN, "responder \"drive\"");
    assert_int_equal(report_length(site_info(s, "mount"), "responders"), 0);
}

static void responding_is_a_right_of_its_own(site *s) {
    GRANT(s, "drive", "Respond: mount", "console", "Publish: mount, Subscribe: mount");
    keys_start_site(s);
    ncs_client *console = keys_client(s, "console", NULL), *drive = keys_client(s, "drive", NULL);
    ncs_consumer *refused = NULL;
    ncs_consumer_options options = {.size = sizeof options, .respond = 1};
    assert_fails(ncs_consumer_open(console, "mount", &options, &refused), NCS_DENIED,
                 "does not grant key \"console\" Respond on channel \"mount\"");
    assert_fails(ncs_consumer_open(drive, "mount", NULL, &refused), NCS_DENIED, "Subscribe");
    open_responder(drive, PLAIN, twice, recorder_new(s));
    ncs_supplier *caller = open_supplier(console, "mount", NULL, NULL);
    assert_doubles(caller, 1);
    GRANT(s, "drive", "Subscribe: mount", "console", "Publish: mount");
    keys_reload(s->service);
    assert_fails(request_sample(caller, 2, 3600000, NULL), NCS_NOT_BEGUN, "no responder");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        EVERY_SITE_TEST(a_reply_reads_like_an_event),
        EVERY_SITE_TEST(every_verdict_is_one_answer),
        EVERY_SITE_TEST(a_responder_gets_only_the_requests_that_it_wants),
        EVERY_SITE_TEST(requests_wait_in_order_and_a_free_responder_gets_them),
        EVERY_SITE_TEST(a_request_that_waits_in_a_busy_responder_is_not_begun_late),
        EVERY_SITE_TEST(closing_tells_what_was_not_begun),
        EVERY_SITE_TEST(held_requests_are_answered_in_any_order),
        LOCAL_TEST(a_pool_runs_requests_side_by_side),
        LOCAL_TEST(a_bundle_has_one_request_that_never_comes_again),
        EVERY_SITE_TEST(an_interrupt_ends_the_wait),
        SITE_TEST(an_archived_request_is_marked_and_never_runs_again),
        EVERY_SITE_TEST(an_ordinary_consumer_sees_requests_and_cannot_answer),
        EVERY_SITE_TEST(an_operator_can_kick_a_responder),
        SITE_TEST(responding_is_a_right_of_its_own),
    };
    return RUN_TESTS(tests);
}
