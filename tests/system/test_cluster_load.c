/* Replicated and best-effort traffic at full speed for LOAD_SECONDS, with default flags. */
#include "tests/system/cluster.h"
#include "tests/system/persistence.h"
#include "tests/system/task.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum { NOISE_WORDS = 12, SPARE_SECONDS = 400, REPORT_INTERVAL_MS = 30000 };

typedef struct flood {
    const char *channel;
    ncs_supplier *supplier;
    ncs_consumer *consumer;
    task *task;
    _Atomic int64_t published, handled, misplaced;
    atomic_bool stopping;
} flood;

static ncs_status publish_all(void *object) {
    flood *self = object;
    uint64_t noise[NOISE_WORDS] = {0}, state = 1;
    Probe__Sample sample = PROBE__SAMPLE__INIT;
    sample.padding = (ProtobufCBinaryData){sizeof noise, (uint8_t *)noise};
    while (!self->stopping) {
        /* Half of each body does not compress. */
        for (size_t i = 0; i < NOISE_WORDS / 2; i++)
            noise[i] = state = state * 6364136223846793005 + 1;
        sample.number = self->published + 1;
        ncs_status status = ncs_publish(self->supplier, &sample.base, NULL);
        if (status) return status;
        self->published++;
    }
    return ncs_flush(self->supplier, CLUSTER_PATIENCE_MS);
}

static bool stop_flood(void *object) {
    ((flood *)object)->stopping = true;
    return true;
}

static void count_sample(const ncs_event *event, void *user) {
    flood *self = user;
    if (((const Probe__Sample *)ncs_event_body(event))->number != ++self->handled)
        self->misplaced++;
}

static flood *flood_start(site *s, const char *channel) {
    flood *self = site_alloc(s, sizeof *self);
    const ncs_client_options defaults = {.size = sizeof defaults};
    self->channel = channel;
    assert_ok(ncs_consumer_open(site_client(s, &defaults), channel, NULL, &self->consumer));
    assert_ok(ncs_subscribe(self->consumer, SAMPLE, count_sample, self, NULL));
    assert_ok(ncs_consumer_ready(self->consumer));
    self->supplier = open_supplier(site_client(s, &defaults), channel, NULL, NULL);
    site_defer(s, STAGE_UNBLOCK, stop_flood, self);
    self->task = task_start(s, publish_all, self);
    return self;
}

static void flood_finish(flood *self) {
    WAIT_WITHIN(CLUSTER_PATIENCE_MS, task_done(self->task));
    task_expect(self->task, NCS_OK);
    /* A consumer that fell behind may have the whole budget to read, so only a stall is a fault. */
    printf("%s has a backlog of %" PRId64 " events\n", self->channel,
           self->published - self->handled);
    for (int64_t before = 0; (before = self->handled) < self->published && !self->misplaced;)
        WAIT_WITHIN(CLUSTER_PATIENCE_MS, self->handled > before);
    printf("%s carried %" PRId64 " events\n", self->channel, self->handled);
    assert_int_equal(self->misplaced, 0);
    require(self->handled > 0);
}

static void check_first_term(cluster *c) {
    if (!instance_is_active(c->instances[0]) || instance_terms(c->instances[0]) != 1 ||
        instance_terms(c->instances[1]) != 0)
        FAIL("the term changed without a fault");
}

static void full_load_causes_no_fail_over(site *s) {
    unsigned seconds = number_from_environment("LOAD_SECONDS", 1);
    alarm(seconds + SPARE_SECONDS);
    /* As docs/operating/cluster.md sets it up. */
    static const char *const etcd_flags[] = {"--snapshot-count=1000", NULL};
    etcd_nodes *etcd = etcd_nodes_start(ETCD_MAX_NODES, etcd_flags);
    site_defer(s, STAGE_PROCESSES, etcd_nodes_end, etcd);
    cluster *c = cluster_new(s, etcd, NULL);
    site_configure(s, "replicated", PERSISTENT_EVENTS);
    cluster_start(c);
    flood *replicated = flood_start(s, "replicated"), *best_effort = flood_start(s, "best_effort");

    int64_t began = now_ms(), reported = began;
    for (; now_ms() < began + seconds * INT64_C(1000); pause_ms(100)) {
        check_first_term(c);
        if (task_done(replicated->task) || task_done(best_effort->task)) break;
        if (now_ms() < reported + REPORT_INTERVAL_MS) continue;
        reported = now_ms();
        printf("after %" PRId64 " s: %" PRId64 " replicated events and %" PRId64 " best-effort\n",
               (reported - began) / 1000, replicated->handled, best_effort->handled);
    }
    stop_flood(replicated);
    stop_flood(best_effort);
    flood_finish(replicated);
    flood_finish(best_effort);
    check_first_term(c);
}

int main(void) {
    const struct CMUnitTest tests[] = {SITE_TEST(full_load_causes_no_fail_over)};
    return RUN_TESTS(tests);
}
