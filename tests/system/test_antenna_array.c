/* An array of antennas reports its mounts' status to many consumers, one of which is stalled. */
#include "tests/system/backlog.h"

#include <stdatomic.h>

enum { ANTENNAS = 66, CONSUMERS = 50, STATUS_BYTES = 200, PERIOD_MS = 48, TICKS = 64 };

/* Lighter than a recorder, for so many events. */
typedef struct tally {
    ncs_consumer *consumer;
    int64_t newest[ANTENNAS];
    _Atomic int64_t in_turn, out_of_turn;
} tally;

static void count_status(const ncs_event *event, void *user) {
    tally *self = user;
    const Probe__Sample *status = ncs_event_body(event);
    if (status->number == self->newest[status->source] + 1)
        self->in_turn++;
    else
        self->out_of_turn++;
    self->newest[status->source] = status->number;
}

static int64_t deliveries(const tally *others) {
    int64_t total = 0;
    for (size_t i = 0; i < CONSUMERS - 1; i++) total += others[i].in_turn + others[i].out_of_turn;
    return total;
}

static void the_others_get_every_status(site *s, const char *reliability) {
    /* So small that the stalled consumer's few seconds of backlog reach the disk. */
    backlog_start(s, reliability, "", ARGS("--memory", "1M"));
    laggard slow = backlog_stall(s, NULL);
    tally *others = site_alloc(s, (CONSUMERS - 1) * sizeof *others);
    for (tally *each = others; each < others + CONSUMERS - 1; each++)
        assert_ok(
            ncs_listen(site_client(s, NULL), "mount", SAMPLE, count_status, each, &each->consumer));
    ncs_supplier *antennas[ANTENNAS];
    for (size_t i = 0; i < ANTENNAS; i++)
        antennas[i] = open_supplier(site_client(s, NULL), "mount", NULL, NULL);

    for (int64_t tick = 1, began = now_ms(); tick <= TICKS; tick++) {
        for (int64_t i = 0; i < ANTENNAS; i++)
            assert_ok(publish_sample(antennas[i], i, tick, STATUS_BYTES));
        WAIT_UNTIL(now_ms() >= began + tick * PERIOD_MS);
    }
    /* So many deliveries may outlast one wait's patience under a sanitizer, but must keep coming.
     */
    for (int64_t so_far; (so_far = deliveries(others)) < (CONSUMERS - 1) * ANTENNAS * TICKS;)
        WAIT_UNTIL(deliveries(others) > so_far);
    for (size_t i = 0; i < ANTENNAS; i++) assert_ok(ncs_flush(antennas[i], PATIENCE_MS));
    for (tally *each = others; each < others + CONSUMERS - 1; each++) {
        drain_consumer(each->consumer);
        assert_int_equal(each->in_turn, ANTENNAS * TICKS);
        assert_int_equal(each->out_of_turn, 0);
    }
    assert_int_equal(recorder_count(slow.seen), 1);
    backlog_catch_up(slow);
    for (int64_t i = 0; i < ANTENNAS; i++) assert_samples_from(slow.seen, i, 1, TICKS);
}
ON_BOTH_KINDS(the_others_get_every_status)

int main(void) {
    const struct CMUnitTest tests[] = {BOTH_TESTS(the_others_get_every_status)};
    return RUN_TESTS(tests);
}
