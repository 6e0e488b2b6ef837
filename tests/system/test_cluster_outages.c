/* One history in which etcd's nodes and the naming daemons fail. */
#include "tests/system/chronicle.h"

static size_t kill_etcd_leader(cluster *c) {
    size_t leader = etcd_nodes_leader(c->etcd);
    etcd_nodes_kill(c->etcd, leader);
    return leader;
}

static bool all_stand_by(cluster *c) {
    return !instance_is_active(c->instances[0]) && !instance_is_active(c->instances[1]);
}

static void no_event_is_lost_or_repeated_as_etcd_and_naming_fail(site *s) {
    cluster *c = cluster_new(s, site_start_etcd(s), NULL);
    chronicle *log = chronicle_start(c);

    size_t first = kill_etcd_leader(c);
    chronicle_await_flow(log, "SIGKILL of etcd's leader", now_ms());

    process_kill(c->naming[0]);
    chronicle_await_flow(log, "SIGKILL of a naming daemon", now_ms());

    size_t second = kill_etcd_leader(c);
    chronicle_expect_standstill(log, all_stand_by);
    etcd_nodes_revive(c->etcd, first);
    etcd_nodes_revive(c->etcd, second);
    chronicle_await_flow(log, "the start of etcd's lost majority", now_ms());

    /* As when a host with one of each dies. Clients must use the daemon that has come back. */
    cluster_start_naming(c, 0);
    etcd_nodes_await(c->etcd);
    process *active = c->instances[cluster_active(c)];
    kill_etcd_leader(c);
    process_kill(active);
    process_kill(c->naming[1]);
    chronicle_await_flow(log, "SIGKILL of the active instance, etcd's leader and a naming daemon",
                         now_ms());
    chronicle_finish(log);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(no_event_is_lost_or_repeated_as_etcd_and_naming_fail)};
    return RUN_TESTS(tests);
}
