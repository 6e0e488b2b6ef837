/* Requests through kills, freezes and cut connections: none is begun twice, or late. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "tests/system/cluster.h"
#include "tests/system/commands.h"
#include "tests/system/persistence.h"
#include "tests/system/relay.h"

enum { AN_HOUR = 3600000, HANGS = 1000000 };

/* The responder's process */

/* A request's `source` is how many milliseconds it takes. */
static void carry_out(const ncs_event *event, void *user) {
    (void)user;
    int64_t now = clock_steady();
    const Probe__Sample *request = ncs_event_body(event);
    dprintf(STDOUT_FILENO, "begun %" PRId64 " %" PRId64 "\n", request->number, now);
    if (request->number == HANGS) pause();
    pause_ms((int)request->source);
}

static int respond(void) {
    ncs_client *client = NULL;
    ncs_consumer *responder = NULL;
    ncs_consumer_options options = {.size = sizeof options, .respond = 1, .prefetch = 2};
    if (ncs_client_open(
            NULL, &(ncs_client_options){.size = sizeof(ncs_client_options), .wait_ms = PATIENCE_MS},
            &client) ||
        ncs_consumer_open(client, "mount", &options, &responder) ||
        ncs_subscribe(responder, SAMPLE, carry_out, NULL, NULL) || ncs_consumer_ready(responder))
        return 1;
    fputs("ready\n", stderr);
    for (;;) pause();
}

static process *start_responder(site *s) {
    process *responder = process_start(s, ARGS(THIS_PROGRAM, "respond"));
    process_await_ready(responder);
    return responder;
}

static size_t times_begun(site *s, process *responder, int number) {
    return count_text(process_out(responder), site_format(s, "begun %d ", number));
}

/* Once this has its reply, a lone responder has been through every earlier request. */
static void await_working(ncs_supplier *caller) {
    WAIT_WITHIN(CLUSTER_PATIENCE_MS, request_sample(caller, -1, PATIENCE_MS, NULL) == NCS_OK);
}

static ncs_supplier *open_caller(site *s) {
    ncs_supplier *caller = open_supplier(site_client(s, NULL), "mount", "console", NULL);
    await_working(caller);
    return caller;
}

/* One fault at a time */

static void a_killed_responders_request_goes_to_no_other(site *s) {
    site_start(s);
    process *first = start_responder(s);
    ncs_supplier *caller = open_caller(s);
    asked *request = ask(s, caller, HANGS, AN_HOUR);
    WAIT_UNTIL(times_begun(s, first, HANGS));
    process *second = start_responder(s);
    process_kill(first);
    assert_outcome(request, NCS_MAYBE_BEGUN, "was lost before it answered");
    await_working(caller);
    assert_int_equal(times_begun(s, second, HANGS), 0);
    assert_int_equal(count_requests(s, "maybe_begun"), 1);
}

static void a_frozen_responder_begins_nothing_late(site *s) {
    site_start(s);
    process *responder = start_responder(s);
    ncs_supplier *caller = open_caller(s);
    process_freeze(responder);
    assert_fails(request_sample(caller, 1, 1000, NULL), NCS_MAYBE_BEGUN, "did not answer in time");
    process_thaw(responder);
    await_working(caller);
    assert_int_equal(times_begun(s, responder, 1), 0);
}

static void a_frozen_service_passes_nothing_on_late(site *s) {
    site_start(s);
    process *responder = start_responder(s);
    ncs_supplier *caller = open_caller(s);
    process_freeze(s->service);
    assert_fails(request_sample(caller, 1, 200, NULL), NCS_MAYBE_BEGUN, "does not answer");
    process_thaw(s->service);
    await_working(caller);
    assert_int_equal(times_begun(s, responder, 1), 0);
    assert_int_equal(count_requests(s, "not_begun"), 1);
}

/* The two hops take 800 ms, which is longer than the timeout. */
static void a_slow_link_makes_no_request_late(site *s) {
    site_start_naming(s, NULL);
    relay *link = relay_start_with_service(s, "10s");
    relay_shape(link, 400, 0);
    process *responder = start_responder(s);
    ncs_supplier *caller = open_caller(s);
    assert_int_not_equal(request_sample(caller, 1, 700, NULL), NCS_OK);
    relay_shape(link, 0, 0);
    await_working(caller);
    assert_int_equal(times_begun(s, responder, 1), 0);
}

static void a_request_that_is_resent_is_only_archived(site *s) {
    site_start_naming(s, NULL);
    relay *link = relay_start_with_service(s, "60s");
    process *responder = start_responder(s);
    recorder *archive = recorder_new(s);
    ncs_supplier *caller = open_caller(s);
    ncs_consumer *archiver = open_listener(site_client(s, NULL), "mount", NULL, archive);
    relay_set(link, RELAY_DROP_TO_SERVICE);
    asked *request = ask(s, caller, 1, AN_HOUR);
    WAIT_UNTIL(relay_dropped_bytes(link));
    relay_cut(link, RELAY_REFUSE);
    assert_outcome(request, NCS_MAYBE_BEGUN, "may have been begun");
    assert_fails(request_sample(caller, 2, AN_HOUR, NULL), NCS_NOT_BEGUN, "out of reach");
    relay_set(link, RELAY_PASS);
    await_working(caller);
    drain_consumer(archiver);
    assert_int_equal(recorder_event(archive, 0).number, 1);
    assert_int_equal(times_begun(s, responder, 1) + times_begun(s, responder, 2), 0);
}

static void a_lost_reply_brings_no_second_try(site *s) {
    site_start_naming(s, NULL);
    relay *link = relay_start_with_service(s, "60s");
    process *responder = start_responder(s);
    ncs_supplier *caller = open_caller(s);
    Probe__Sample slow = PROBE__SAMPLE__INIT;
    slow.number = 1;
    slow.source = 1000;
    asked *request = site_alloc(s, sizeof *request);
    assert_ok(ncs_request_async(caller, &slow.base, NULL, AN_HOUR, note_outcome, request));
    WAIT_UNTIL(times_begun(s, responder, 1));
    relay_cut(link, RELAY_PASS);
    WAIT_UNTIL(request->calls);
    assert_true(request->status == NCS_MAYBE_BEGUN || request->status == NCS_OK);
    await_working(caller);
    assert_int_equal(times_begun(s, responder, 1), 1);
}

/* One request is being handled, one is in the responder, and one waits in the service. */
static void assert_outage_repeats_nothing(site *s, process *service, void (*recover)(site *)) {
    recorder *begun = recorder_new(s);
    open_responder(site_client(s, NULL), (ncs_consumer_options){.prefetch = 2}, record_event,
                   begun);
    ncs_supplier *caller = open_supplier(site_client(s, NULL), "mount", NULL, NULL);
    recorder_hold(begun);
    asked *requests[3];
    for (int i = 0; i < 3; i++) requests[i] = ask(s, caller, i, AN_HOUR);
    WAIT_UNTIL(recorder_count(begun) == 1 && count_requests(s, "waiting") == 1);
    process_kill(service);
    for (int i = 0; i < 3; i++) assert_outcome(requests[i], NCS_MAYBE_BEGUN, "");
    if (recover) recover(s);
    recorder_release(begun);
    await_working(caller);
    size_t times[3] = {0};
    for (size_t i = 0; i < recorder_count(begun); i++)
        if (recorder_event(begun, i).number >= 0) times[recorder_event(begun, i).number]++;
    assert_int_equal(times[0], 1);
    assert_in_range(times[1], 0, 1);
    assert_int_equal(times[2], 0);
}

static void a_persistent_channel_stores_no_request_for_later(site *s) {
    site_configure(s, "mount", PERSISTENT_EVENTS "Retention: 1h\n");
    site_start(s);
    assert_outage_repeats_nothing(s, s->service, site_restart_service);
}

static void a_fail_over_repeats_no_request(site *s) {
    site_configure(s, "mount", PERSISTENT_EVENTS "Retention: 1h\n");
    cluster *instances = cluster_new(s, site_start_etcd(s), NULL);
    cluster_start(instances);
    assert_outage_repeats_nothing(s, instances->instances[cluster_active(instances)], NULL);
}

/* Faults at random */

enum { STEPS = 40, PER_STEP = 20, REQUESTS = STEPS * PER_STEP };

typedef struct trial {
    asked outcome;
    int64_t deadline; /* no earlier than the true one */
    int64_t earliest; /* when a freeze ended that held it up, or 0 */
    int begun;
} trial;

static void request_some(ncs_supplier *caller, trial *trials, int first, uint64_t *dice) {
    for (int i = first; i < first + PER_STEP; i++) {
        Probe__Sample sample = PROBE__SAMPLE__INIT;
        sample.number = i;
        sample.source = draw_below(dice, 8);
        int timeout_ms = 5 + (int)draw_below(dice, draw_below(dice, 4) ? 100 : 2000);
        asked *result = &trials[i].outcome;
        ncs_status status =
            ncs_request_async(caller, &sample.base, NULL, timeout_ms, note_outcome, result);
        trials[i].deadline = clock_steady() + timeout_ms * MILLISECOND;
        if (status) note_outcome(NCS_NOT_BEGUN, NULL, result);
        pause_ms((int)draw_below(dice, 4));
    }
}

/* A responder can be descheduled between the library's last check and its handler's first line. So
 * a request counts as late only if the responder was certainly still behind it at its deadline: the
 * handler before it had not even begun, or the request was made during a freeze that outlasted it.
 */
static void read_log(const char *log, trial *trials) {
    int64_t earliest = 0;
    for (const char *at = log; (at = strstr(at, "begun "));) {
        char *end = NULL;
        long number = strtol(at + strlen("begun "), &end, 10);
        int64_t time = strtoll(end, &end, 10);
        at = end;
        if (number >= 0) {
            trials[number].begun++;
            if (MAX(earliest, trials[number].earliest) >= trials[number].deadline)
                FAIL("request %ld was begun late", number);
        }
        earliest = time;
    }
}

static void no_request_is_begun_twice_or_late(site *s) {
    uint64_t dice = number_from_environment("COMMANDS_SEED", 1);
    print_message("COMMANDS_SEED=%" PRIu64 "\n", dice);
    if (draw_below(&dice, 2)) site_configure(s, "mount", PERSISTENT_EVENTS);
    site_start_naming(s, NULL);
    relay *link = relay_start_with_service(s, "10s");
    process *all[STEPS + 1] = {start_responder(s), start_responder(s)}, *live[] = {all[0], all[1]};
    size_t started = 2;
    ncs_supplier *caller = open_caller(s);
    trial *trials = site_alloc(s, REQUESTS * sizeof *trials);
    for (int first = 0; first < REQUESTS; first += PER_STEP) {
        unsigned fault = draw_below(&dice, 8), which = draw_below(&dice, 2);
        if (fault == 0) process_freeze(s->service);
        for (int i = 0; i < 2 && fault == 1; i++) process_freeze(live[i]);
        if (fault == 2) relay_set(link, RELAY_HOLD_TO_CLIENTS);
        if (fault == 3) relay_set(link, which ? RELAY_DROP_TO_CLIENTS : RELAY_DROP_TO_SERVICE);
        request_some(caller, trials, first, &dice);
        for (int i = first; i < first + PER_STEP && fault <= 1; i++)
            trials[i].earliest = clock_steady();
        if (fault == 0) process_thaw(s->service);
        for (int i = 0; i < 2 && fault == 1; i++) process_thaw(live[i]);
        if (fault == 2) relay_set(link, RELAY_PASS);
        if (fault == 3 || fault == 4) relay_cut(link, RELAY_PASS);
        if (fault == 5) relay_restart_service(link, s);
        if (fault == 6 && started <= STEPS) {
            process_kill(live[which]);
            live[which] = all[started++] = start_responder(s);
        }
        if (draw_below(&dice, 4)) await_working(caller);
    }

    for (int i = 0; i < REQUESTS; i++) WAIT_UNTIL(trials[i].outcome.calls);
    await_working(caller);
    for (int i = 0; i < 2; i++) process_kill(live[i]);
    for (size_t i = 0; i < started; i++) read_log(process_out(all[i]), trials);
    size_t counts[NCS_MAYBE_BEGUN + 1] = {0};
    for (int i = 0; i < REQUESTS; i++) {
        ncs_status status = trials[i].outcome.status;
        counts[status]++;
        assert_int_equal(trials[i].outcome.calls, 1);
        if (trials[i].begun > (status != NCS_NOT_BEGUN) || (!status && !trials[i].begun))
            FAIL("request %d was begun %d times, and ended with %s", i, trials[i].begun,
                 ncs_status_name(status));
    }
    assert_true(counts[NCS_OK] && counts[NCS_NOT_BEGUN] && counts[NCS_MAYBE_BEGUN]);
    assert_int_equal(counts[NCS_OK] + counts[NCS_NOT_BEGUN] + counts[NCS_MAYBE_BEGUN], REQUESTS);
}

int main(int count, char **arguments) {
    if (count > 1 && strcmp(arguments[1], "respond") == 0) return respond();
    const struct CMUnitTest tests[] = {
        SITE_TEST(a_killed_responders_request_goes_to_no_other),
        SITE_TEST(a_frozen_responder_begins_nothing_late),
        SITE_TEST(a_frozen_service_passes_nothing_on_late),
        SITE_TEST(a_slow_link_makes_no_request_late),
        SITE_TEST(a_request_that_is_resent_is_only_archived),
        SITE_TEST(a_lost_reply_brings_no_second_try),
        SITE_TEST(a_persistent_channel_stores_no_request_for_later),
        SITE_TEST(a_fail_over_repeats_no_request),
        SITE_TEST(no_request_is_begun_twice_or_late),
    };
    return RUN_TESTS(tests);
}
