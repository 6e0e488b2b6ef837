/* One history in which the active instance is killed, frozen past its lease, and stopped. */
#include "tests/system/chronicle.h"

enum { STRANGER = 9 }; /* a source of which no consumer may see more than a sample numbered 0 */

/* Suppliers on both channels that never look for another instance. */
typedef struct stragglers {
    recorder *told;
    ncs_supplier *suppliers[2];
} stragglers;

/* Returns false if a lease lapsed by itself meanwhile. */
static bool freeze_with_stragglers(cluster *c, process *active, stragglers *late) {
    size_t terms = instance_terms(active);
    late->told = recorder_new(c->site);
    ncs_client_options settings = recorder_client_options(late->told);
    settings.no_reconnect = true;
    settings.idle_ms = settings.check_interval_ms = 10 * CLUSTER_PATIENCE_MS;
    ncs_client *client = site_client(c->site, &settings);
    ncs_supplier_options options = recorder_supplier_options(late->told, "straggler");
    /* A first event has its type offered, so that the next leaves without waiting for an answer. */
    for (int i = 0; i < 2; i++) {
        if (ncs_supplier_open(client, i ? "weather" : "fridge", &options, &late->suppliers[i]) ||
            publish_sample(late->suppliers[i], STRANGER, 0, 0) ||
            ncs_flush(late->suppliers[i], PATIENCE_MS))
            return false;
    }
    process_freeze(active);
    if (instance_is_active(active) && instance_terms(active) == terms &&
        !publish_sample(late->suppliers[0], STRANGER, 1, 0) &&
        !publish_sample(late->suppliers[1], STRANGER, 1, 0))
        return true;
    process_thaw(active);
    return false;
}

static void freeze_past_the_lease(cluster *c, chronicle *log) {
    stragglers late;
    process *active = NULL;
    WAIT_WITHIN(CLUSTER_PATIENCE_MS,
                freeze_with_stragglers(c, active = c->instances[cluster_active(c)], &late));
    chronicle_await_flow(log, "SIGSTOP of the active instance", now_ms());

    /* It wakes to the stragglers' events, and to those that the others sent before they left. */
    process_thaw(active);
    WAIT_UNTIL(recorder_states(late.told, NCS_STATE_CLOSED) == 2);
    for (int i = 0; i < 2; i++) assert_int_equal(supplier_stats(late.suppliers[i]).accepted, 1);
    process_await_err(active, "no longer active");
    chronicle_await_flow(log, "its SIGCONT", now_ms());
}

static void no_event_is_lost_or_repeated_as_instances_fail(site *s) {
    cluster *c = cluster_new(s, site_start_etcd(s), NULL);
    chronicle *log = chronicle_start(c);

    size_t victim = cluster_active(c);
    process_kill(c->instances[victim]);
    chronicle_await_flow(log, "SIGKILL of the active instance", now_ms());
    cluster_start_instance(c, victim);

    freeze_past_the_lease(c, log);

    /* The one that was frozen is now the only one left. */
    process *active = c->instances[cluster_active(c)];
    int64_t asked = now_ms();
    assert_int_equal(process_stop(active), 0);
    chronicle_await_flow(log, "SIGTERM of the active instance", asked);
    chronicle_finish(log);
}

int main(void) {
    const struct CMUnitTest tests[] = {SITE_TEST(no_event_is_lost_or_repeated_as_instances_fail)};
    return RUN_TESTS(tests);
}
