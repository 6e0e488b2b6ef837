/* Clients that never check on their service follow it, because naming tells them of a new instance.
 */
#include "tests/system/cluster.h"

/* Their connections to a frozen service last for as long as the test does. */
#define PATIENT_SERVICE "--client-timeout", "1h"

typedef struct clients {
    recorder *plain, *pattern;
    ncs_supplier *supplier;
} clients;

static ncs_client *open_without_checks(site *s, recorder *r) {
    ncs_client_options options = recorder_client_options(r);
    options.idle_ms = options.check_interval_ms = 3600 * 1000;
    return site_client(s, &options);
}

static void assert_flow(const clients *all, int64_t last) {
    send_samples(all->supplier, last, last);
    WAIT_UNTIL(recorder_count(all->plain) == (size_t)last &&
               recorder_count(all->pattern) == (size_t)last);
    assert_samples(all->plain, 1, last);
    assert_samples(all->pattern, 1, last);
}

static clients open_clients(site *s) {
    clients all = {recorder_new(s), recorder_new(s), NULL};
    ncs_client *client = open_without_checks(s, all.plain);
    ncs_consumer *plain = open_listener(client, "fridge", NULL, all.plain);
    all.supplier = open_supplier(client, "fridge", NULL, NULL);
    ncs_consumer *pattern =
        open_listener(open_without_checks(s, all.pattern), "fri*", NULL, all.pattern);
    assert_flow(&all, 1);
    drain_consumer(plain);
    drain_consumer(pattern);
    return all;
}

/* Nothing is published meanwhile, as an unanswered request would make a client ask naming. */
static void assert_they_follow(const clients *all) {
    WAIT_WITHIN(CLUSTER_PATIENCE_MS, recorder_states(all->plain, NCS_STATE_CONNECTED) &&
                                         recorder_states(all->pattern, NCS_STATE_CONNECTED));
    assert_flow(all, 2);
}

static void clients_follow_a_later_term_while_a_naming_daemon_is_frozen_too(site *s) {
    etcd_nodes *etcd = etcd_nodes_start(1, NULL);
    site_defer(s, STAGE_PROCESSES, etcd_nodes_end, etcd);
    site_configure(s, "fridge", "EventReliability: Persistent\n");
    cluster *c = cluster_new(s, etcd, ARGS(PATIENT_SERVICE));
    cluster_start(c);
    clients all = open_clients(s);
    process *active = c->instances[cluster_active(c)];
    process_freeze(active);
    process_freeze(c->naming[0]);
    cluster_ask_etcd(c, "kv/deleterange", "leader");
    assert_they_follow(&all);
    process_kill(active);
    process_thaw(c->naming[0]);
}

static void clients_follow_a_replacement_after_naming_has_restarted(site *s) {
    site_start_naming(s, NULL);
    process *old = site_start_service(s, ARGS(PATIENT_SERVICE));
    clients all = open_clients(s);
    process_freeze(old);
    site_restart_naming(s);
    s->data = site_format(s, "%s/successor", s->folder);
    site_start_service(s, NULL);
    assert_they_follow(&all);
    process_kill(old);
}

static void one_daemon_alone_does_not_move_clients_to_a_rival(site *s) {
    const char *first = s->naming_endpoint, *second = site_reserve_endpoint(s);
    site_start_naming(s, NULL);
    site_start_naming_at(s, second, s->cdb, NULL);
    site_start_service(s, NULL);
    site_list_naming(s, second, first);
    clients all = open_clients(s);

    process *rival =
        process_start(s, ARGS("ncservice", "--listen", site_reserve_endpoint(s), "--cdb", s->cdb,
                              "--naming", second, "--data", site_format(s, "%s/rival", s->folder)));
    process_await_ready(rival);
    for (int64_t last = 2; last < 50; last++) assert_flow(&all, last);
    assert_int_equal(recorder_states(all.plain, NCS_STATE_RECONNECTING), 0);
    assert_int_equal(recorder_states(all.pattern, NCS_STATE_RECONNECTING), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(clients_follow_a_later_term_while_a_naming_daemon_is_frozen_too),
        SITE_TEST(clients_follow_a_replacement_after_naming_has_restarted),
        SITE_TEST(one_daemon_alone_does_not_move_clients_to_a_rival),
    };
    return RUN_TESTS(tests);
}
