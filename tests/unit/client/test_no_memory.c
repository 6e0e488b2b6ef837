/* Each allocation of the library, and of the engine behind a local channel, fails in turn. Either a
 * call says so, or every event is handled in order or told as lost. Threads make the turns vary a
 * little from run to run. */
#include <jansson.h>
#include <ncs.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "schemas/fridge.pb-c.h"
#include "tests/unit/scarcity.h"
#include "tests/unit/unit.h"

enum { EVENTS = 3, PATIENCE_MS = 20000 };

#define BLOCK (&fridge__temperature_data_block_event__descriptor)

typedef struct tally {
    uint64_t handled, lost, last;
    bool disordered;
    atomic_bool mended;
} tally;

static void on_event(const ncs_event *event, void *user) {
    tally *seen = user;
    const Fridge__TemperatureDataBlockEvent *block = ncs_event_body(event);
    seen->disordered |= (uint64_t)block->absolute_diff <= seen->last;
    seen->last = (uint64_t)block->absolute_diff;
    seen->handled++;
}

static void on_loss(const ncs_loss *loss, void *user) {
    ((tally *)user)->lost += loss->count;
}

static void ignore_line(ncs_log_level level, const char *line, void *user) {
    (void)level, (void)line, (void)user;
}

static ncs_status publish_all(ncs_client *client, bool realtime) {
    ncs_supplier *plain = NULL;
    ncs_realtime *prompt = NULL;
    ncs_status status = realtime ? ncs_realtime_open(client, "fridge", NULL, &prompt)
                                 : ncs_supplier_open(client, "fridge", NULL, &plain);
    if (!status && realtime) status = ncs_realtime_declare(prompt, BLOCK, NULL);
    ncs_property level = {"level", NCS_INTEGER, {.integer = 2}};
    ncs_publish_options options = {.size = sizeof options, .data = &level, .data_count = 1};
    Fridge__TemperatureDataBlockEvent block = FRIDGE__TEMPERATURE_DATA_BLOCK_EVENT__INIT;
    for (int i = 1; i <= EVENTS && !status; i++) {
        block.absolute_diff = (float)i;
        status = realtime ? ncs_realtime_publish(prompt, &block.base, &options)
                          : ncs_publish(plain, &block.base, &options);
    }
    if (status) return status;
    return realtime ? ncs_realtime_flush(prompt, PATIENCE_MS) : ncs_flush(plain, PATIENCE_MS);
}

static ncs_status report(ncs_client *client) {
    char *json = NULL;
    ncs_status status = ncs_admin_info(client, "fridge", &json);
    if (!status) assert_non_null(strstr(json, "\"accepted\":3"));
    free(json);
    return status;
}

/* Retries the first event once, and rejects the second until the program is mended. */
static void on_job(const ncs_event *event, void *user) {
    tally *seen = user;
    const Fridge__TemperatureDataBlockEvent *block = ncs_event_body(event);
    if (block->absolute_diff == 1 && ncs_event_deliveries(event) == 1)
        ncs_event_retry(event, "the database is down", 1);
    else if (block->absolute_diff == 2 && !seen->mended)
        ncs_event_reject(event, "it is implausible");
    else
        seen->handled++;
}

/* A job that the library had no memory to read is a dead letter too, so it may take two rounds. */
static ncs_status revive(ncs_client *client, ncs_consumer *worker, tally *seen) {
    char *json = NULL;
    uint64_t cursor = 0;
    ncs_status status =
        ncs_admin_dead_letters(client, "fridge", NULL, "$level > 1", &cursor, &json);
    if (!status) assert_non_null(strstr(json, "\"consumer\":\"farm\""));
    free(json);
    seen->mended = true;
    for (int i = 0; i < 2 && !status; i++) {
        status = ncs_admin_retry_dead(client, "fridge", NULL, NULL, NULL);
        if (!status) status = ncs_consumer_drain(worker, PATIENCE_MS);
    }
    return status;
}

static void play(ncs_consumer_options options, bool realtime, bool fails) {
    tally seen = {0};
    options.size = sizeof options;
    options.on_loss = on_loss;
    options.user = &seen;
    ncs_client_options quiet = {
        .size = sizeof quiet, .timeout_ms = PATIENCE_MS, .log = ignore_line};
    ncs_subscribe_options filtered = {.size = sizeof filtered, .filter = "$level > 1"};
    ncs_client *client = NULL;
    ncs_consumer *consumer = NULL;
    ncs_status status = ncs_client_open("local:", &quiet, &client);
    if (!status) status = ncs_consumer_open(client, "fridge", &options, &consumer);
    if (!status)
        status = ncs_subscribe(consumer, BLOCK, fails ? on_job : on_event, &seen, &filtered);
    if (!status) status = ncs_consumer_ready(consumer);
    if (!status) status = publish_all(client, realtime);
    if (!status) status = ncs_consumer_drain(consumer, PATIENCE_MS);
    if (!status && fails) status = revive(client, consumer, &seen);
    bool drained = !status;
    if (!status && !options.group) status = report(client);
    failure outcome = failure_keep(status);
    ncs_client_close(&client);

    size_t failing = scarcity.failing;
    if (status && (scarcity.count < failing || !strstr(outcome.text, "memory")))
        fail_msg("with allocation %zu failing: %s", failing, outcome.text);
    uint64_t gone = fails ? 0 : seen.lost; /* dead letters come back, though told as lost */
    if (seen.disordered || (drained && seen.handled + gone != EVENTS))
        fail_msg("with allocation %zu failing, %d were handled and %d told as lost", failing,
                 (int)seen.handled, (int)seen.lost);
}

static void sweep(ncs_consumer_options options, bool realtime, bool fails) {
    scarcity.failing = 0;
    do {
        scarcity.count = 0;
        scarcity.failing++;
        play(options, realtime, fails);
    } while (scarcity.count >= scarcity.failing);
    assert_true(scarcity.failing > 100);
}

static void a_supplier_and_a_consumer_lose_nothing_silently(void **state) {
    (void)state;
    sweep((ncs_consumer_options){0}, false, false);
}

static void a_real_time_supplier_and_a_worker_lose_nothing_silently(void **state) {
    (void)state;
    sweep((ncs_consumer_options){.group = "farm"}, true, false);
}

static void a_retry_and_a_dead_letter_are_not_lost_silently(void **state) {
    (void)state;
    sweep((ncs_consumer_options){.group = "farm"}, false, true);
}

int main(void) {
    json_set_alloc_funcs(malloc, free); /* which are the wrapped ones here */
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_supplier_and_a_consumer_lose_nothing_silently),
        cmocka_unit_test(a_real_time_supplier_and_a_worker_lose_nothing_silently),
        cmocka_unit_test(a_retry_and_a_dead_letter_are_not_lost_silently),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
