/* Instances on hosts of their own, of which the active one is cut off.
 *
 * The test moves itself into new namespaces, where it has a bridge and a folder in memory. None of
 * them has a name, so all of it goes with the last process, however the test ends. */
#include "tests/system/chronicle.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

#define SUBNET "10.77.0."
#define HUB SUBNET "1" /* has the bridge, etcd, naming and the clients */

enum { FIRST_HOST = 10 };
enum { SKIPPED = 77 }; /* for scripts/run-tests */

static bool write_own(const char *path, const char *text) {
    int file = open(path, O_WRONLY | O_CLOEXEC);
    bool written = file >= 0 && write(file, text, strlen(text)) > 0;
    if (file >= 0) close(file);
    return written;
}

static bool become_root_of_a_user_namespace(void) {
    char users[32], groups[32];
    snprintf(users, sizeof users, "0 %u 1", geteuid());
    snprintf(groups, sizeof groups, "0 %u 1", getegid());
    return unshare(CLONE_NEWUSER) == 0 && write_own("/proc/self/setgroups", "deny") &&
           write_own("/proc/self/uid_map", users) && write_own("/proc/self/gid_map", groups);
}

static bool isolate(void) {
    int kinds = CLONE_NEWNET | CLONE_NEWNS;
    return (unshare(kinds) == 0 || (become_root_of_a_user_namespace() && unshare(kinds) == 0)) &&
           mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
           mount("none", "/dev/shm", "tmpfs", 0, NULL) == 0 && setenv("TMPDIR", "/dev/shm", 1) == 0;
}

/* Runs lines of ip(8) on a host, or with NULL on the hub. */
static void configure(site *s, const process *host, const char *lines) {
    const char *target = site_format(s, "%d", (int)(host ? process_pid(host) : getpid()));
    outcome result =
        process_run(s, lines, ARGS("nsenter", "--net", "--target", target, "ip", "-batch", "-"));
    if (result.status) FAIL("%s failed: %s", lines, result.err);
}

static process *add_host(site *s, int index) {
    process *host =
        process_start(s, ARGS("unshare", "--net", "sh", "-c", "echo ready >&2; exec cat"));
    process_await_ready(host);
    configure(s, NULL,
              site_format(s,
                          "link add port%d type veth peer name eth0 netns %d\n"
                          "link set port%d master hub up\n",
                          index, (int)process_pid(host), index));
    /* Its first addresses lead nowhere, so they are not the ones to advertise. */
    configure(s, host,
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
    configure(s, NULL,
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
    configure(s, NULL, site_format(s, "link set port%zu nomaster\n", lost));
    chronicle_await_flow(log, "the cut", now_ms());
    WAIT_UNTIL(!instance_is_active(c->instances[lost]) && advertises(s, other));

    configure(s, NULL, site_format(s, "link set port%zu master hub\n", lost));
    process_await_err(c->instances[lost], "etcd answers again");
    assert_int_equal(process_stop(c->instances[other]), 0);
    chronicle_await_flow(log, "the stop of the other instance", now_ms());
    WAIT_UNTIL(advertises(s, lost));
    chronicle_finish(log);
}

int main(void) {
    if (!isolate()) {
        printf("skipped: this user may not make network and mount namespaces: %s\n",
               strerror(errno));
        return SKIPPED;
    }
    /* Where Debian has ip, which is on no ordinary user's path. */
    setenv("PATH", "/usr/sbin:/usr/bin:/sbin:/bin", 1);
    const struct CMUnitTest tests[] = {
        SITE_TEST(no_event_is_lost_or_repeated_when_the_active_host_is_cut_off)};
    return RUN_TESTS(tests);
}
