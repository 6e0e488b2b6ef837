/* When a standby takes over early, and when it must not. With a lease of an hour, no take-over can
 * be put down to an expiry. */
#include "tests/system/cluster.h"
#include "tests/system/persistence.h"
#include "tests/system/shimmed_disk.h"

#include <dirent.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const long_lease[] = {"--etcd-lease", "1h", NULL};
static const char *const short_lease[] = {"--etcd-lease", "2s", "--memory", "1M", NULL};

/* One node of etcd and one naming daemon, with no instance yet. */
static cluster *prepare(site *s, const char *const *flags) {
    etcd_nodes *etcd = etcd_nodes_start(1, NULL);
    site_defer(s, STAGE_PROCESSES, etcd_nodes_end, etcd);
    cluster *c = cluster_new(s, etcd, flags);
    cluster_start_naming(c, 0);
    return c;
}

/* 0 while there is no leader key. */
static int64_t term_in_etcd(cluster *c) {
    json_t *found = json_object_get(cluster_ask_etcd(c, "kv/range", "leader"), "kvs");
    const char *term =
        json_string_value(json_object_get(json_array_get(found, 0), "create_revision"));
    return term ? strtoll(term, NULL, 10) : 0;
}

/* Until the instances have read the key twice more, and so have acted on the first reading. */
static void await_readings(cluster *c) {
    double before = etcd_nodes_metric(c->etcd, 0, "etcd_mvcc_range_total");
    require(before > 0);
    WAIT_UNTIL(etcd_nodes_metric(c->etcd, 0, "etcd_mvcc_range_total") >= before + 2);
}

/* The parent of a revoker that runs, or 0 for any other process. */
static pid_t parent_of_revoker(pid_t pid) {
    char text[128];
    snprintf(text, sizeof text, "/proc/%d/stat", (int)pid);
    FILE *file = fopen(text, "re");
    if (!file) return 0;
    static const char name[] = "(ncs-revoker) ";
    const char *found = fgets(text, sizeof text, file) ? strstr(text, name) : NULL;
    fclose(file);
    if (!found || found[strlen(name)] == 'Z') return 0;
    return (pid_t)strtol(found + strlen(name) + 1, NULL, 10);
}

static pid_t find_revoker(const process *instance) {
    DIR *all = opendir("/proc");
    require(all);
    pid_t found = 0;
    for (const struct dirent *each; !found && (each = readdir(all));) {
        pid_t pid = (pid_t)strtol(each->d_name, NULL, 10);
        if (pid && parent_of_revoker(pid) == process_pid(instance)) found = pid;
    }
    closedir(all);
    return found;
}

static pid_t await_revoker(const process *instance) {
    pid_t found = 0;
    WAIT_UNTIL((found = find_revoker(instance)));
    return found;
}

static void only_death_or_a_stop_ends_a_lease_early(site *s) {
    cluster *c = prepare(s, long_lease);
    cluster_start_instance(c, 0);
    cluster_start_instance(c, 1);
    process *active = c->instances[0];
    int64_t term = term_in_etcd(c);

    pid_t revoker = await_revoker(active);
    require(kill(revoker, SIGKILL) == 0);
    process_await_err(active, "ncs-revoker process has ended");
    revoker = await_revoker(active);
    /* It is told of the lease before the next renewal, which the end of this wait follows. The
     * wait is doubled, as up to half of the readings are of the list of standbys. */
    await_readings(c);
    await_readings(c);
    require(kill(revoker, SIGTERM) == 0 && kill(revoker, SIGHUP) == 0);
    process_freeze(active);
    await_readings(c);
    assert_int_equal(term_in_etcd(c), term);
    assert_int_equal(find_revoker(active), revoker);

    require(kill(-process_pid(active), SIGKILL) == 0);
    assert_int_equal(process_wait(active), 128 + SIGKILL);
    process_await_err(c->instances[1], "active, for term");
    WAIT_UNTIL(!parent_of_revoker(revoker));

    cluster_start_instance(c, 0);
    revoker = await_revoker(c->instances[1]);
    assert_int_equal(process_stop(c->instances[1]), 0);
    assert_int_equal(parent_of_revoker(revoker), 0);
    process_await_err(c->instances[0], "active, for term");
}

static void a_restart_takes_over_from_its_own_folder_but_not_from_a_copy(site *s) {
    cluster *c = prepare(s, long_lease);
    cluster_start_instance(c, 0);
    int64_t term = term_in_etcd(c);
    process_freeze(c->instances[0]);
    require(kill(await_revoker(c->instances[0]), SIGKILL) == 0);
    process_kill(c->instances[0]);

    copy_folder(s, "data/0", "data/1");
    cluster_start_instance(c, 1);
    assert_contains(process_err(c->instances[1]), "standing by");
    assert_int_equal(process_stop(c->instances[1]), 0);
    assert_int_equal(term_in_etcd(c), term);

    cluster_start_instance(c, 0);
    assert_contains(process_err(c->instances[0]), "ran on this --data before");
    assert_true(term_in_etcd(c) > term);
}

/* A member that has gone silent would cost the new term a timeout for each connection to it. */
static void a_term_begins_on_the_member_that_elected_it(site *s) {
    cluster *c = prepare(s, NULL);
    int silent = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    require(bind(silent, (struct sockaddr *)&address, size) == 0 && listen(silent, 16) == 0 &&
            getsockname(silent, (struct sockaddr *)&address, &size) == 0);
    const char *urls =
        site_format(s, "http://127.0.0.1:%d,%s", ntohs(address.sin_port), c->etcd->urls);
    assert_int_equal(process_stop(site_start_service(s, ARGS("--etcd", urls))), 0);
    for (int each; (each = accept4(silent, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(each)) {
        char request[1024] = "";
        require(read(each, request, sizeof request - 1) >= 0);
        assert_null(strstr(request, "kv/txn"));
    }
    close(silent);
}

/* Instance 0 is active, and hangs. Instance 1 stands by. */
static void expect_replacement(cluster *c, const char *cause) {
    process_await_err(c->instances[0], cause);
    process_await_err(c->instances[1], "active, for term");
    assert_int_equal(process_stop(c->instances[1]), 0);
    await_readings(c);
    assert_int_equal(term_in_etcd(c), 0);
}

static void expect_recovery(cluster *c) {
    process_await_err(c->instances[0], "no longer active");
    WAIT_UNTIL(instance_is_active(c->instances[0]));
    ncs_client_options options = recorder_client_options(recorder_new(c->site));
    options.wait_ms = PATIENCE_MS;
    send_samples(open_supplier(site_client(c->site, &options), "after", NULL, NULL), 1, 3);
}

/* The loop reads this file as a term begins, and a FIFO blocks it there. */
static void an_instance_whose_loop_hangs_is_replaced(site *s) {
    cluster *c = prepare(s, short_lease);
    cluster_start_instance(c, 1);
    cluster_start_instance(c, 0);
    const char *path = site_format(s, "%s/0/default/backlog.saved", s->data);
    require(mkfifo(path, 0600) == 0);
    assert_int_equal(process_stop(c->instances[1]), 0);
    process_await_err(c->instances[0], "active, for term");
    cluster_start_instance(c, 1);

    expect_replacement(c, "the event loop has made no progress");
    int fifo = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    require(fifo >= 0 && unlink(path) == 0);
    close(fifo);
    expect_recovery(c);
}

static void an_instance_whose_disk_hangs_is_replaced(site *s) {
    cluster *c = prepare(s, short_lease);
    disk_control *disk = shimmed_disk_begin(s);
    cluster_start_instance(c, 0);
    shimmed_disk_end();
    cluster_start_instance(c, 1);

    ncs_client_options options = recorder_client_options(recorder_new(s));
    options.no_reconnect = true;
    ncs_client *client = site_client(s, &options);
    assert_ok(ncs_consumer_suspend(open_listener(client, "weather", NULL, recorder_new(s))));
    ncs_supplier *supplier = open_supplier(client, "weather", NULL, NULL);
    disk->hold_backlog = true;
    for (int i = 1; i <= 32; i++) assert_ok(publish_sample(supplier, 0, i, 64 * (size_t)1024));
    WAIT_UNTIL(disk->held);

    expect_replacement(c, "a job on the disk of --data has made no progress");
    disk->hold_backlog = false;
    expect_recovery(c);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(only_death_or_a_stop_ends_a_lease_early),
        SITE_TEST(a_restart_takes_over_from_its_own_folder_but_not_from_a_copy),
        SITE_TEST(a_term_begins_on_the_member_that_elected_it),
        SITE_TEST(an_instance_whose_loop_hangs_is_replaced),
        SITE_TEST(an_instance_whose_disk_hangs_is_replaced),
    };
    return RUN_TESTS(tests);
}
