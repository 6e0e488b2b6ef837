/* Callbacks, log lines and leaving a channel, when an allocation or a thread's start fails. */
#include <errno.h>
#include <jansson.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "clients/c/core/callbacks.h"
#include "clients/c/supplier/supplier.h"
#include "schemas/fridge.pb-c.h"
#include "tests/unit/scarcity.h"
#include "tests/unit/unit.h"

enum { PATIENCE_MS = 20000 };

#define WAIT_UNTIL(condition)                                                                      \
    for (int64_t deadline = deadline_after(PATIENCE_MS); !(condition); sched_yield())              \
        if (clock_steady() > deadline) fail_msg("never true: %s", #condition)

static atomic_bool no_threads;

int __real_pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
int __wrap_pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *argument) {
    return no_threads ? EAGAIN : __real_pthread_create(thread, attributes, run, argument);
}

/* What the callbacks were told. */
typedef struct fixture {
    ncs_client *client;
    atomic_size_t fates, states[NCS_STATE_CLOSED + 1], lines;
    atomic_bool disordered;
    char closed_reason[ERROR_SIZE], line[ERROR_SIZE];
} fixture;

static void on_fate(ncs_fate fate, uint64_t first, uint64_t count, const char *reason, void *user) {
    (void)fate, (void)reason;
    fixture *told = user;
    if (first != told->fates + 1) told->disordered = true;
    told->fates += count;
}

static void on_queued(uint64_t first, uint64_t count, const char *reason, void *user) {
    (void)count, (void)reason;
    fixture *told = user;
    if (first <= told->fates) told->disordered = true;
}

static void on_state(ncs_state state, const char *channel, const char *reason, void *user) {
    (void)channel;
    fixture *told = user;
    if (state == NCS_STATE_CLOSED) snprintf(told->closed_reason, ERROR_SIZE, "%s", reason);
    told->states[state]++;
}

static void on_line(ncs_log_level level, const char *line, void *user) {
    fixture *told = user;
    if (level < NCS_LOG_ERROR && !strstr(line, "log lines")) return;
    if (!told->lines) snprintf(told->line, ERROR_SIZE, "%s", line);
    told->lines++;
}

static void start(fixture *told) {
    scarcity.failing = 0;
    no_threads = false;
    *told = (fixture){0};
    ncs_client_options options = {
        .size = sizeof options, .timeout_ms = PATIENCE_MS, .log = on_line, .log_user = told};
    assert_int_equal(ncs_client_open("local:", &options, &told->client), NCS_OK);
}

static int set_up(void **state) {
    static fixture told;
    start(*state = &told);
    return 0;
}

static int tear_down(void **state) {
    scarcity.failing = 0;
    scarcity.exempt = no_threads = false;
    ncs_client_close(&((fixture *)*state)->client);
    return 0;
}

static ncs_supplier *open_supplier(fixture *told) {
    ncs_supplier_options options = {.size = sizeof options,
                                    .on_state = on_state,
                                    .on_fate = on_fate,
                                    .on_queued = on_queued,
                                    .user = told};
    ncs_supplier *supplier = NULL;
    assert_int_equal(ncs_supplier_open(told->client, "fridge", &options, &supplier), NCS_OK);
    return supplier;
}

static ncs_status publish(ncs_supplier *supplier) {
    Fridge__TemperatureDataBlockEvent block = FRIDGE__TEMPERATURE_DATA_BLOCK_EVENT__INIT;
    return ncs_publish(supplier, &block.base, NULL);
}

/* Repeats a scenario from a new client until it ends before the allocation that is to fail. The
 * scenario sets scarcity.failing from `nth` once it is prepared. */
static void sweep(fixture *told, void (*scenario)(fixture *told, size_t nth)) {
    size_t nth = 0;
    for (bool struck = true; struck;) {
        scenario(told, ++nth);
        struck = scarcity.count >= scarcity.failing;
        scarcity.failing = 0;
        ncs_client_close(&told->client);
        start(told);
    }
    assert_true(nth > 2);
}

/* Memory runs out for a moment */

/* The request, or the service's notice of it, may be what fails. */
static bool is_told_of_destroy(fixture *told) {
    ncs_admin_destroy(told->client, "fridge");
    return told->states[NCS_STATE_CLOSED];
}

static void publish_and_be_destroyed(fixture *told, size_t nth) {
    ncs_supplier *supplier = open_supplier(told);
    scarcity.failing = scarcity.count + nth;
    size_t published = 0;
    for (int i = 0; i < 3; i++) {
        published += !publish(supplier);
        ncs_flush(supplier, PATIENCE_MS);
    }
    WAIT_UNTIL(told->fates == published);
    WAIT_UNTIL(is_told_of_destroy(told));
    ncs_supplier_close(&supplier);
    assert_int_equal(told->fates, published);
    assert_false(told->disordered);
    assert_int_equal(told->states[NCS_STATE_CLOSED], 1);
    assert_null(strstr(told->closed_reason, "callbacks"));
}

static void every_fate_and_the_end_are_told(void **state) {
    sweep(*state, publish_and_be_destroyed);
}

static void a_change_of_state_is_told(void **state) {
    fixture *told = *state;
    attachment *base = &open_supplier(told)->base;
    attachment_enter(base);
    connection_break(base->connection, NCS_UNREACHABLE);
    scarcity.exhausted = true;
    attachment_lose(base, NCS_UNREACHABLE);
    scarcity.exhausted = false;
    attachment_leave(base);
    WAIT_UNTIL(told->states[NCS_STATE_CONNECTED] == 1);
    assert_int_equal(told->states[NCS_STATE_RECONNECTING], 1);
}

static void a_supplier_knows_that_it_is_held_back(void **state) {
    fixture *told = *state;
    ncs_supplier *supplier = open_supplier(told);
    Ncs__Progress progress = NCS__PROGRESS__INIT;
    progress.waiting = "the channel is full";
    Ncs__Response response = NCS__RESPONSE__INIT, *sent = &response;
    SET_RESPONSE(response, progress, PROGRESS, &progress);
    attachment_enter(&supplier->base);
    progress.credit = supplier->sending.credit;
    scarcity.exhausted = true;
    ncs_status taken = supplier_notice(&supplier->base, &sent);
    scarcity.exhausted = false;
    ncs_status status = supplier_await_progress(supplier, &(call_deadline){0});
    attachment_leave(&supplier->base);
    assert_int_equal(taken, NCS_OK);
    assert_int_equal(status, NCS_FULL);
    assert_string_equal(ncs_last_error(), "the channel is full");
}

static size_t connected_suppliers(ncs_client *client) {
    char *text = NULL;
    assert_int_equal(ncs_admin_info(client, "fridge", &text), NCS_OK);
    json_t *info = json_loads(text, 0, NULL), *each = NULL;
    size_t i = 0, count = 0;
    json_array_foreach (json_object_get(info, "suppliers"), i, each)
        count += json_is_true(json_object_get(each, "connected"));
    json_decref(info);
    free(text);
    return count;
}

static void close_supplier(fixture *told, size_t nth) {
    ncs_supplier *supplier = open_supplier(told);
    assert_int_equal(connected_suppliers(told->client), 1);
    scarcity.failing = scarcity.count + nth;
    ncs_supplier_close(&supplier);
    scarcity.exempt = true;
    WAIT_UNTIL(connected_suppliers(told->client) == 0);
    scarcity.exempt = false;
}

static void the_service_hears_of_a_close(void **state) {
    sweep(*state, close_supplier);
}

static void a_dropped_log_line_is_counted(void **state) {
    fixture *told = *state;
    client_enter(told->client);
    scarcity.exhausted = true;
    client_log(told->client, NCS_LOG_ERROR, "unseen");
    scarcity.exhausted = false;
    client_leave(told->client);
    WAIT_UNTIL(told->lines == 1);
    assert_string_equal(told->line,
                        "log lines dropped, as memory ran out or the log was too slow: 1");
}

/* Memory stays short */

static void a_supplier_whose_callbacks_are_lost_fails(void **state) {
    fixture *told = *state;
    ncs_supplier *supplier = open_supplier(told), *other = NULL;
    assert_int_equal(ncs_supplier_open(told->client, "fridge", NULL, &other), NCS_OK);
    const outbox *events = &supplier->outbox;
    attachment_enter(&supplier->base);
    scarcity.exhausted = true;
    events->on_fate(events->user, NCS_FATE_ACCEPTED, 1, 1, "");
    events->on_fate(events->user, NCS_FATE_REFUSED, 2, 1, "");
    scarcity.exhausted = false;
    /* As if a flush had told of the refusal, which would otherwise be what fails the close. */
    supplier->fates.reported = 1;
    attachment_leave(&supplier->base);

    WAIT_UNTIL(told->states[NCS_STATE_CLOSED] == 1);
    assert_int_equal(told->fates, 1);
    assert_non_null(strstr(told->closed_reason, "out of memory: callbacks of the supplier"));
    assert_int_equal(publish(supplier), NCS_CLOSED);
    assert_int_equal(ncs_supplier_close(&supplier), NCS_NO_MEMORY);
    assert_int_equal(publish(other), NCS_OK);
    assert_int_equal(ncs_flush(other, PATIENCE_MS), NCS_OK);
    assert_int_equal(connected_suppliers(told->client), 1);
}

/* No thread starts */

static void a_handle_with_callbacks_does_not_open_without_their_thread(void **state) {
    fixture *told = *state;
    const ncs_supplier_options each[] = {
        {.size = sizeof *each, .on_state = on_state, .user = told},
        {.size = sizeof *each, .on_fate = on_fate, .user = told},
        {.size = sizeof *each, .on_queued = on_queued, .user = told},
    };
    ncs_consumer_options polled = {
        .size = sizeof polled, .polled = true, .on_state = on_state, .user = told};
    ncs_supplier *supplier = NULL;
    ncs_consumer *consumer = NULL;
    no_threads = true;
    for (size_t i = 0; i < COUNT_OF(each); i++)
        assert_int_equal(ncs_supplier_open(told->client, "fridge", &each[i], &supplier),
                         NCS_SYSTEM);
    assert_int_equal(ncs_consumer_open(told->client, "fridge", &polled, &consumer), NCS_SYSTEM);
    assert_non_null(strstr(ncs_last_error(), "cannot start a thread"));
    assert_int_equal(ncs_supplier_open(told->client, "fridge", NULL, &supplier), NCS_OK);

    no_threads = false;
    assert_int_equal(publish(open_supplier(told)), NCS_OK);
    WAIT_UNTIL(told->fates == 1);
}

static void log_without_a_thread(const fixture *told) {
    no_threads = true;
    client_enter(told->client);
    error_set("an earlier error");
    client_log(told->client, NCS_LOG_ERROR, "late");
    client_leave(told->client);
}

static void a_log_line_comes_once_its_thread_can_start(void **state) {
    fixture *told = *state;
    log_without_a_thread(told);
    assert_string_equal(ncs_last_error(), "an earlier error");
    no_threads = false;
    WAIT_UNTIL(told->lines == 1);
    assert_string_equal(told->line, "late");
}

static void a_log_line_comes_at_the_close_if_no_thread_starts(void **state) {
    fixture *told = *state;
    log_without_a_thread(told);
    assert_int_equal(ncs_client_close(&told->client), NCS_OK);
    assert_string_equal(told->line, "late");
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(every_fate_and_the_end_are_told),
        TEST(a_change_of_state_is_told),
        TEST(a_supplier_knows_that_it_is_held_back),
        TEST(the_service_hears_of_a_close),
        TEST(a_dropped_log_line_is_counted),
        TEST(a_supplier_whose_callbacks_are_lost_fails),
        TEST(a_handle_with_callbacks_does_not_open_without_their_thread),
        TEST(a_log_line_comes_once_its_thread_can_start),
        TEST(a_log_line_comes_at_the_close_if_no_thread_starts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
