/* Each allocation of the library, and of the engine behind a local channel, fails in turn. Either a
 * call says so, or every event is handled in order or told as lost. Threads make the turns vary a
 * little from run to run. */
#include <jansson.h>
#include <ncs.h>
#include <stdlib.h>

#include "schemas/fridge.pb-c.h"
#include "tests/unit/scarcity.h"
#include "tests/unit/unit.h"

enum { EVENTS = 3, PATIENCE_MS = 20000 };

#define BLOCK (&fridge__temperature_data_block_event__descriptor)

typedef struct tally {
    uint64_t handled, lost, last;
    bool disordered;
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

static void play(ncs_consumer_options options, bool realtime) {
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
    if (!status) status = ncs_subscribe(consumer, BLOCK, on_event, &seen, &filtered);
    if (!status) status = ncs_consumer_ready(consumer);
    if (!status) status = publish_all(client, realtime);
    if (!status) status = ncs_consumer_drain(consumer, PATIENCE_MS);
    bool drained = !status;
    if (!status && !options.group) status = report(client);
    failure outcome = failure_keep(status);
    ncs_client_close(&client);

    size_t failing = scarcity.failing;
    if (status && (scarcity.count < failing || !strstr(outcome.text, "memory")))
        fail_msg("with allocation %zu failing: %s", failing, outcome.text);
    if (seen.disordered || (drained && seen.handled + seen.lost != EVENTS))
        fail_msg("with allocation %zu failing, %d were handled and %d told as lost", failing,
                 (int)seen.handled, (int)seen.lost);
}

static void sweep(ncs_consumer_options options, bool realtime) {
    scarcity.failing = 0;
    do {
        scarcity.count = 0;
        scarcity.failing++;
        play(options, realtime);
    } while (scarcity.count >= scarcity.failing);
    assert_true(scarcity.failing > 100);
}

static void a_supplier_and_a_consumer_lose_nothing_silently(void **state) {
    (void)state;
    sweep((ncs_consumer_options){0}, false);
}

static void a_real_time_supplier_and_a_worker_lose_nothing_silently(void **state) {
    (void)state;
    sweep((ncs_consumer_options){.group = "farm"}, true);
}

int main(void) {
    json_set_alloc_funcs(malloc, free); /* which are the wrapped ones here */
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_supplier_and_a_consumer_lose_nothing_silently),
        cmocka_unit_test(a_real_time_supplier_and_a_worker_lose_nothing_silently),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
