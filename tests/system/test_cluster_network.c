/* Instances on hosts of their own, of which the active one is cut off. */
#include "tests/system/chronicle.h"
#include "tests/system/hosts.h"

#include <stdio.h>
#include <string.h>

#define SUBNET "10.77.0."
#define HUB SUBNET "1" /* has the bridge, etcd, naming and the clients */

enum { FIRST_HOST = 10 };

static process *add_host(site *s, int index) {
    process *host = host_start(s);
    host_configure(s, NULL,
                   site_format(s,
                               "link add port%d type veth peer name eth0 netns %d\n"
                               "link set port%d master hub up\n",
                               index, (int)process_pid(host), index));
    /* Its first addresses lead nowhere, so they are not the ones to advertise. */
    host_configure(s, host,
                   site_format(s,
                               "link set lo up\n"
                               "address add 10.78.0.1/32 dev lo\n"
                               "address add 10.79.0.1/24 dev eth0\n"
                               "address add " SUBNET "%d/24 dev eth0\n"
                               "link set eth0 up\n",
                               FIRST_HOST + index));
    return host;
}

/* The nodes start on loopback, which the hosts cannot reach. */
static void move_to_the_hub(etcd_nodes *etcd) {
    for (size_t i = 0, at = 0; i < etcd->count; i++) {
        char *url = etcd->nodes[i].url;
        etcd_nodes_kill(etcd, i);
        snprintf(url, sizeof etcd->nodes[i].url, "http://" HUB ":%d", 2379 + (uint8_t)i);
        at += (size_t)snprintf(etcd->urls + at, sizeof etcd->urls - at, "%s%s", i ? "," : "", url);
        etcd_nodes_revive(etcd, i);
    }
    etcd_nodes_await(etcd);
}

static bool advertises(site *s, size_t index) {
    json_t *entry = report_find(site_names(s), "id", "fridge");
    return entry && strcmp(report_text(entry, "endpoint"),
                           site_format(s, "tcp://" SUBNET "%zu:7301", FIRST_HOST + index)) == 0;
}

static void no_event_is_lost_or_repeated_when_the_active_host_is_cut_off(site *s) {
    host_configure(s, NULL,
                   "link set lo up\nlink add hub type bridge\naddress add " HUB "/24 dev hub\n"
                   "link set hub up\n");
    cluster *c = cluster_new(s, site_start_etcd(s), NULL);
    move_to_the_hub(c->etcd);
    c->naming_endpoints[0] = "tcp://" HUB ":7300";
    c->naming_endpoints[1] = "tcp://" HUB ":7310";
    for (int i = 0; i < INSTANCES; i++) c->hosts[i] = add_host(s, i);
    chronicle *log = chronicle_start(c);
    WAIT_UNTIL(advertises(s, cluster_active(c)));

    /* Its link stays up, so packets vanish and no connection is told. */
    size_t lost = cluster_active(c), other = 1 - lost;
    host_configure(s, NULL, site_format(s, "link set port%zu nomaster\n", lost));
    chronicle_await_flow(log, "the cut", now_ms());
    WAIT_UNTIL(!instance_is_active(c->instances[lost]) && advertises(s, other));

    host_configure(s, NULL, site_format(s, "link set port%zu master hub\n", lost));
    process_await_err(c->instances[lost], "now using etcd at http://");
    assert_int_equal(process_stop(c->instances[other]), 0);
    chronicle_await_flow(log, "the stop of the other instance", now_ms());
    WAIT_UNTIL(advertises(s, lost));
    chronicle_finish(log);
}

int main(void) {
    hosts_isolate();
    const struct CMUnitTest tests[] = {
        SITE_TEST(no_event_is_lost_or_repeated_when_the_active_host_is_cut_off)};
    return RUN_TESTS(tests);
}
