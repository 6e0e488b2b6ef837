/* One history with FAIL_OVERS fail-overs, whose kinds are shuffled by FAIL_OVER_SEED. Each instance
 * reaches each of etcd's nodes through a relay. With an odd seed, the clients use TCP. */
#include "tests/system/chronicle.h"
#include "tests/system/persistence.h"
#include "tests/system/relay.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { ROUND_LIMIT_SECONDS = 240 };

/* More than the election sends while a write gets under way. */
enum { WRITE_BYTES = 600 };

typedef struct trial {
    cluster *cluster;
    chronicle *log;
    relay *relays[INSTANCES][ETCD_MAX_NODES];
    const char *leader_key, *serial_key;

    /* Of the present fault. */
    const char *name;
    size_t active;
    int64_t term, began;
} trial;

/* etcd */

static json_t *call_etcd(trial *t, const char *path, const char *request) {
    return site_call_etcd(t->cluster->site, t->cluster->etcd, path, request);
}

static int64_t integer_of(const json_t *object, const char *name) {
    const char *text = json_string_value(json_object_get(object, name));
    return text ? strtoll(text, NULL, 10) : 0;
}

/* A field of the key at that revision, or at 0 the newest. It is 0 if etcd cannot tell. */
static int64_t read_key(trial *t, const char *key, int64_t revision, const char *field) {
    const char *request = site_format(
        t->cluster->site, "{\"key\": \"%s\", \"revision\": %" PRId64 "}", key, revision);
    const json_t *answer = call_etcd(t, "kv/range", request);
    return integer_of(json_array_get(json_object_get(answer, "kvs"), 0), field);
}

static int64_t read_term(trial *t) {
    return read_key(t, t->leader_key, 0, "create_revision");
}

static bool has_new_term(trial *t) {
    pause_ms(20); /* to leave etcd to the instances */
    return read_term(t) > t->term;
}

/* Each gives the revision that ended the term, or 0 if the term was over already. */
static int64_t revoke_lease(trial *t) {
    const char *request = site_format(t->cluster->site, "{\"ID\": \"%" PRId64 "\"}",
                                      read_key(t, t->leader_key, 0, "lease"));
    return integer_of(json_object_get(call_etcd(t, "lease/revoke", request), "header"), "revision");
}

static int64_t delete_leader_key(trial *t) {
    const char *request = site_format(t->cluster->site, "{\"key\": \"%s\"}", t->leader_key);
    const json_t *answer = call_etcd(t, "kv/deleterange", request);
    return integer_of(answer, "deleted") ? integer_of(json_object_get(answer, "header"), "revision")
                                         : 0;
}

/* Every write changes the serial key, so none may have while there was no leader key. */
static void check_no_write_since(trial *t, int64_t end) {
    for (int64_t at = end + 1; end && at <= read_term(t); at++) {
        if (read_key(t, t->leader_key, at, "create_revision")) return;
        if (read_key(t, t->serial_key, at, "mod_revision") == at)
            FAIL("term %" PRId64 " ended at revision %" PRId64 ", but wrote at %" PRId64, t->term,
                 end, at);
    }
}

/* The steps of a fault */

static void set_relays(trial *t, size_t instance, relay_mode mode) {
    for (size_t i = 0; i < ETCD_MAX_NODES; i++) relay_set(t->relays[instance][i], mode);
}

static void cut_relays(trial *t, size_t instance, relay_mode mode) {
    for (size_t i = 0; i < ETCD_MAX_NODES; i++) relay_cut(t->relays[instance][i], mode);
}

static size_t held_bytes(trial *t) {
    size_t sum = 0;
    for (size_t i = 0; i < ETCD_MAX_NODES; i++) sum += relay_held_bytes(t->relays[t->active][i]);
    return sum;
}

static void hold_writes(trial *t) {
    size_t before = held_bytes(t);
    set_relays(t, t->active, RELAY_HOLD_TO_SERVICE);
    WAIT_UNTIL(held_bytes(t) > before + WRITE_BYTES);
}

static void await_term(trial *t) {
    WAIT_WITHIN(CLUSTER_PATIENCE_MS, has_new_term(t));
}

static void await_fail_over(trial *t) {
    await_term(t);
    chronicle_await_flow(t->log, t->name, t->began);
}

static process *active(trial *t) {
    return t->cluster->instances[t->active];
}

static void replace_active(trial *t) {
    await_fail_over(t);
    cluster_start_instance(t->cluster, t->active);
}

/* The faults. Each leaves everything running. */

static void crash(trial *t) {
    process_kill(active(t));
    replace_active(t);
}

static void stop(trial *t) {
    assert_int_equal(process_stop(active(t)), 0);
    replace_active(t);
}

static void freeze(trial *t) {
    process_freeze(active(t));
    await_fail_over(t);
    process_thaw(active(t));
}

/* Its writes still arrive at first, but it never learns that. */
static void cut_off(trial *t) {
    set_relays(t, t->active, RELAY_DROP_TO_CLIENTS);
    await_fail_over(t);
    cut_relays(t, t->active, RELAY_PASS);
}

/* To the standby, these two look like the death of an instance that is alive and writing. */
static void depose(trial *t, int64_t end) {
    await_term(t);
    check_no_write_since(t, end);
    await_fail_over(t);
}

static void lose_lease(trial *t) {
    depose(t, revoke_lease(t));
}

static void lose_key(trial *t) {
    depose(t, delete_leader_key(t));
}

/* The standby alone loses sight of the active instance, and must not act on that. It then has to
 * learn of a stop that happened while it could not see. */
static void blind_standby(trial *t) {
    size_t standby = 1 - t->active, terms = instance_terms(t->cluster->instances[standby]);
    cut_relays(t, standby, RELAY_REFUSE);
    chronicle_await_flow(t->log, "cutting the standby off", t->began);
    assert_int_equal(process_stop(active(t)), 0);
    assert_int_equal(instance_terms(t->cluster->instances[standby]), terms);
    set_relays(t, standby, RELAY_PASS);
    replace_active(t);
}

/* The writes arrive while the next term loads the store. */
static void delay_writes(trial *t) {
    hold_writes(t);
    await_term(t);
    set_relays(t, t->active, RELAY_PASS);
    await_fail_over(t);
}

/* They arrive once the next term has written, from an instance that is dead. */
static void delay_last_writes(trial *t) {
    hold_writes(t);
    process_kill(active(t));
    revoke_lease(t);
    await_fail_over(t);
    set_relays(t, t->active, RELAY_PASS);
    cluster_start_instance(t->cluster, t->active);
}

static void crash_with_etcd_leader(trial *t) {
    etcd_nodes *etcd = t->cluster->etcd;
    size_t leader = etcd_nodes_leader(etcd);
    etcd_nodes_kill(etcd, leader);
    process_kill(active(t));
    chronicle_await_flow(t->log, t->name, t->began);
    etcd_nodes_revive(etcd, leader);
    cluster_start_instance(t->cluster, t->active);
    etcd_nodes_await(etcd);
    await_term(t);
}

/* Those that wait for no lease are dealt twice as often. */
static const struct fault {
    const char *name;
    void (*cause)(trial *t);
    unsigned cards;
} faults[] = {
    {"SIGKILL", crash, 2},
    {"SIGTERM", stop, 2},
    {"a revoked lease", lose_lease, 2},
    {"a deleted leader key", lose_key, 2},
    {"SIGKILL with writes in flight", delay_last_writes, 2},
    {"SIGTERM that the standby could not see", blind_standby, 1},
    {"SIGSTOP", freeze, 1},
    {"losing etcd's answers", cut_off, 1},
    {"writes held past the lease", delay_writes, 1},
    {"SIGKILL with etcd's leader", crash_with_etcd_leader, 1},
};
enum { FAULTS = sizeof faults / sizeof *faults };

/* Draws without putting back, so that every kind comes up in each pass through the deck. */
static const struct fault *deal(unsigned left[FAULTS], uint64_t *dice) {
    unsigned total = 0;
    for (size_t i = 0; i < FAULTS; i++) total += left[i];
    if (!total)
        for (size_t i = 0; i < FAULTS; i++) total += left[i] = faults[i].cards;
    size_t kind = 0;
    for (unsigned card = draw_below(dice, total); card >= left[kind]; kind++) card -= left[kind];
    left[kind]--;
    return &faults[kind];
}

static void start_relays(trial *t) {
    cluster *c = t->cluster;
    for (size_t i = 0; i < INSTANCES; i++) {
        const char *urls = "";
        for (size_t node = 0; node < ETCD_MAX_NODES; node++) {
            const char *front = site_reserve_endpoint(c->site);
            t->relays[i][node] = relay_start_for_daemons(
                c->site, front,
                site_format(c->site, "tcp%s", strchr(c->etcd->nodes[node].url, ':')));
            urls = site_format(c->site, "%s,http%s", urls, strchr(front, ':'));
        }
        c->etcd_urls[i] = urls + 1;
    }
}

static void the_history_holds_through_fail_overs_of_every_kind(site *s) {
    unsigned count = number_from_environment("FAIL_OVERS", 5), left[FAULTS] = {0};
    uint64_t dice = number_from_environment("FAIL_OVER_SEED", 2);
    printf("FAIL_OVERS=%u FAIL_OVER_SEED=%" PRIu64 "\n", count, dice);
    cluster *c = cluster_new(s, site_start_etcd(s), NULL);
    trial t = {c, .leader_key = cluster_key(c, "leader"), .serial_key = cluster_key(c, "serial")};
    start_relays(&t);
    if (dice % 2) site_use_tcp(s);
    t.log = chronicle_start(c);
    for (unsigned done = 0; done < count; done++) {
        alarm(ROUND_LIMIT_SECONDS);
        const struct fault *next = deal(left, &dice);
        t.name = site_format(s, "fault %u, %s", done + 1, next->name);
        t.active = cluster_active(c);
        WAIT_UNTIL((t.term = read_term(&t)) != 0);
        t.began = now_ms();
        next->cause(&t);
    }
    alarm(ROUND_LIMIT_SECONDS);
    chronicle_finish(t.log);
}

int main(void) {
    /* The site keeps a few descriptors for each process that it has ever started. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    const struct CMUnitTest tests[] = {
        SITE_TEST(the_history_holds_through_fail_overs_of_every_kind)};
    return RUN_TESTS(tests);
}
