/* Numbered traffic on a persistent channel, while the service or a durable consumer is killed at
 * random moments. NCS_CRASHES sets the number of kills in each test (20), and NCS_SEED their
 * timing.
 */
#include "tests/system/persistence.h"
#include "tests/system/stream.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SOURCES = 3, PRIORITIES = 5, MAX_NUMBER = 1 << 24, MAX_UNACCEPTED = 300 };

/* The harness's limit is for a whole test, and these take as long as they are asked to. */
enum { ROUND_LIMIT_SECONDS = 120 };

/* What one consumer has handled. It is a mapped file, so that it outlives a killed process. */
typedef struct tally {
    _Atomic int64_t handled, repeats, unmarked_repeats, marked, out_of_order, strangers, losses;
    int64_t latest[SOURCES][PRIORITIES];
    bool seen[SOURCES][MAX_NUMBER];
} tally;

static tally *map_tally(const char *path) {
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0) return NULL;
    void *memory = ftruncate(file, sizeof(tally)) == 0
                       ? mmap(NULL, sizeof(tally), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                       : MAP_FAILED;
    close(file);
    return memory == MAP_FAILED ? NULL : memory;
}

static bool unmap_tally(void *memory) {
    return munmap(memory, sizeof(tally)) == 0;
}

static const char *tally_path(site *s, const char *name) {
    return site_format(s, "%s/%s.tally", s->folder, name);
}

static tally *tally_new(site *s, const char *name) {
    tally *made = map_tally(tally_path(s, name));
    require(made);
    site_defer(s, STAGE_MEMORY, unmap_tally, made);
    return made;
}

static void count_event(const ncs_event *event, void *user) {
    tally *t = user;
    const Probe__Sample *sample = ncs_event_body(event);
    const ncs_property *header = ncs_event_find_header(event, "Priority");
    int64_t priority = header ? header->value.integer : 0;
    if ((uint64_t)sample->source >= SOURCES || (uint64_t)sample->number >= MAX_NUMBER ||
        (uint64_t)priority >= PRIORITIES || ncs_event_count(event) != (uint64_t)sample->number) {
        t->strangers++;
        return;
    }
    t->marked += ncs_event_redelivered(event);
    if (t->seen[sample->source][sample->number]) {
        t->repeats++;
        t->unmarked_repeats += !ncs_event_redelivered(event);
    } else {
        t->out_of_order += sample->number < t->latest[sample->source][priority];
        t->latest[sample->source][priority] = sample->number;
        t->seen[sample->source][sample->number] = true;
    }
    t->handled++;
}

static void count_loss(const ncs_loss *loss, void *user) {
    tally *t = user;
    t->losses++;
    fprintf(stderr, "loss: %s\n", loss->message);
}

/* Consumers */

static ncs_client_options eager_client(void) {
    return (ncs_client_options){.size = sizeof(ncs_client_options),
                                .timeout_ms = PATIENCE_MS,
                                .wait_ms = PATIENCE_MS,
                                .idle_ms = 100,
                                .check_interval_ms = 10,
                                .log_level = NCS_LOG_ERROR};
}

static ncs_client *open_client(site *s) {
    ncs_client_options options = eager_client();
    return site_client(s, &options);
}

static ncs_status start_counting(ncs_client *client, const char *durable, tally *t,
                                 ncs_consumer **consumer) {
    ncs_consumer_options options = {
        .size = sizeof options, .durable = durable, .on_loss = count_loss, .user = t};
    ncs_status status = ncs_consumer_open(client, "fridge", &options, consumer);
    if (!status) status = ncs_subscribe(*consumer, SAMPLE, count_event, t, NULL);
    return status ? status : ncs_consumer_ready(*consumer);
}

/* The process that is there to be killed. */
static int victim_main(const char *path) {
    tally *t = map_tally(path);
    ncs_client_options options = eager_client();
    ncs_client *client = NULL;
    ncs_consumer *consumer = NULL;
    if (!t || ncs_client_open(NULL, &options, &client) ||
        start_counting(client, "victim", t, &consumer)) {
        fprintf(stderr, "%s\n", ncs_last_error());
        return 1;
    }
    fprintf(stderr, "ready\n");
    for (;;) pause();
}

/* Suppliers */

static ncs_supplier *suppliers[SOURCES];
static bool with_priorities;

/* It idles in an outage, so that the volume follows the number of rounds. */
static ncs_status publish_next(ncs_supplier *supplier, int64_t number) {
    ncs_supplier_stats stats = {.size = sizeof stats};
    ncs_status status = ncs_supplier_get_stats(supplier, &stats);
    if (!status && stats.pending >= MAX_UNACCEPTED) status = ncs_flush(supplier, PATIENCE_MS);
    if (status) return status;
    Probe__Sample sample = PROBE__SAMPLE__INIT;
    while (suppliers[sample.source] != supplier) sample.source++;
    sample.number = number;
    ncs_property priority = {"Priority", NCS_INTEGER, {.integer = number / 7 * 3 % PRIORITIES}};
    ncs_publish_options options = {
        .size = sizeof options, .header = &priority, .header_count = with_priorities};
    return ncs_publish(supplier, &sample.base, &options);
}

/* A trial */

typedef struct trial {
    site *site;
    uint64_t random;
    unsigned rounds;
    stream *flows[SOURCES];
    int64_t last[SOURCES], total;
} trial;

static trial trial_start_on(site *s, const char *yaml, bool priorities) {
    trial run = {.site = s,
                 .random = number_from_environment("NCS_SEED", 1),
                 .rounds = number_from_environment("NCS_CRASHES", 20)};
    print_message("NCS_SEED=%" PRIu64 " NCS_CRASHES=%u\n", run.random, run.rounds);
    with_priorities = priorities;
    site_configure(
        s, "fridge",
        site_format(s, "%sOrderPolicy: %s\n", yaml, priorities ? "PriorityOrder" : "FifoOrder"));
    site_start(s);
    return run;
}

static trial trial_start(site *s, bool priorities) {
    return trial_start_on(s, PERSISTENT_EVENTS, priorities);
}

static void start_traffic(trial *run) {
    for (int i = 0; i < SOURCES; i++)
        suppliers[i] = open_supplier(open_client(run->site), "fridge", NULL, NULL);
    for (int i = 0; i < SOURCES; i++)
        run->flows[i] = stream_start_with(run->site, suppliers[i], publish_next);
}

static void finish_traffic(trial *run) {
    alarm(ROUND_LIMIT_SECONDS);
    for (int i = 0; i < SOURCES; i++) {
        run->last[i] = stream_finish(run->flows[i]);
        run->total += run->last[i];
        assert_int_equal(supplier_stats(suppliers[i]).accepted, run->last[i]);
    }
    assert_int_equal(report_integer(site_info(run->site, "fridge"), "accepted"), run->total);
}

/* A service that has no record of a supplier marks what that resends as redelivered, even for a
 * consumer that was away. */
static void await_records_of_suppliers(void) {
    for (int i = 0; i < SOURCES; i++) WAIT_UNTIL(supplier_stats(suppliers[i]).accepted > 0);
}

/* Mostly in full flow, and now and then while the clients are still on their way back. */
static void await_moment(trial *run, const tally *watched) {
    alarm(ROUND_LIMIT_SECONDS);
    int64_t before = watched->handled;
    if (draw_below(&run->random, 4)) WAIT_UNTIL(watched->handled > before);
    usleep(draw_below(&run->random, 40000));
}

/* Sometimes its successor dies too, in the middle of starting. */
static void crash_service(trial *run) {
    site *s = run->site;
    process_kill(s->service);
    if (draw_below(&run->random, 5) == 0) {
        process *brief = site_launch_service(s, site_reserve_endpoint(s), NULL);
        usleep(draw_below(&run->random, 20000));
        process_kill(brief);
    }
    site_restart_service(s);
}

static void assert_complete(const trial *run, ncs_consumer *consumer, const tally *t) {
    assert_ok(ncs_consumer_drain(consumer, ROUND_LIMIT_SECONDS * 1000 / 2));
    for (int source = 0; source < SOURCES; source++) {
        for (int64_t number = 1; number <= run->last[source]; number++) {
            if (!t->seen[source][number])
                FAIL("sample %" PRId64 " of source %d is lost", number, source);
        }
    }
    assert_int_equal(t->losses, 0);
    assert_int_equal(t->strangers, 0);
    assert_int_equal(t->out_of_order, 0);
    assert_int_equal(t->unmarked_repeats, 0);
}

static void assert_exactly_once(const trial *run, ncs_consumer *consumer, const tally *t) {
    assert_complete(run, consumer, t);
    assert_int_equal(t->repeats, 0);
    assert_int_equal(t->handled, run->total);
}

static void kill_the_service(site *s, bool priorities) {
    trial run = trial_start(s, priorities);
    tally *plain = tally_new(s, "plain"), *present = tally_new(s, "present");
    tally *absent = tally_new(s, "absent");
    ncs_consumer *plain_consumer = NULL, *present_consumer = NULL, *absent_consumer = NULL;
    assert_ok(start_counting(open_client(s), NULL, plain, &plain_consumer));
    assert_ok(start_counting(open_client(s), "present", present, &present_consumer));
    fridge_enrol(s, open_client(s), "absent");

    start_traffic(&run);
    await_records_of_suppliers();
    for (unsigned round = 0; round < run.rounds; round++) {
        await_moment(&run, round % 2 ? plain : present);
        crash_service(&run);
    }
    finish_traffic(&run);
    assert_exactly_once(&run, plain_consumer, plain);
    assert_exactly_once(&run, present_consumer, present);

    assert_int_equal(fridge_count(s, "absent", "pending"), run.total);
    assert_ok(start_counting(open_client(s), "absent", absent, &absent_consumer));
    assert_exactly_once(&run, absent_consumer, absent);
    assert_int_equal(absent->marked, 0);
    print_message("%" PRId64 " events\n", run.total);
}

static void stop_the_service(site *s, bool priorities) {
    trial run = trial_start_on(s, PERSISTENT_CONNECTIONS, priorities);
    tally *plain = tally_new(s, "plain"), *absent = tally_new(s, "absent");
    ncs_consumer *plain_consumer = NULL, *absent_consumer = NULL;
    assert_ok(start_counting(open_client(s), NULL, plain, &plain_consumer));
    fridge_enrol(s, open_client(s), "absent");
    start_traffic(&run);
    await_records_of_suppliers();
    for (unsigned round = 0; round < run.rounds / 2; round++) {
        await_moment(&run, plain);
        assert_int_equal(process_stop(s->service), 0);
        site_restart_service(s);
    }
    finish_traffic(&run);
    assert_exactly_once(&run, plain_consumer, plain);
    assert_ok(start_counting(open_client(s), "absent", absent, &absent_consumer));
    assert_exactly_once(&run, absent_consumer, absent);
    assert_int_equal(absent->marked, 0);
}

static void clean_stops_cost_a_best_effort_channel_nothing(site *s) {
    stop_the_service(s, false);
}

static void clean_stops_cost_a_best_effort_channel_nothing_under_priority_order(site *s) {
    stop_the_service(s, true);
}

static void kill_the_consumer(site *s, bool priorities, bool service_too) {
    trial run = trial_start(s, priorities);
    tally *t = tally_new(s, "victim");
    fridge_enrol(s, open_client(s), "victim");

    start_traffic(&run);
    for (unsigned round = 0; round < run.rounds; round++) {
        process *victim = process_start(s, ARGS(THIS_PROGRAM, tally_path(s, "victim")));
        if (service_too) process_await_ready(victim);
        await_moment(&run, t);
        bool service_first = service_too && draw_below(&run.random, 2);
        if (service_first) crash_service(&run);
        if (service_first && draw_below(&run.random, 2)) await_moment(&run, t);
        process_kill(victim);
        if (service_too && !service_first) crash_service(&run);
    }
    finish_traffic(&run);
    ncs_consumer *heir = NULL;
    assert_ok(start_counting(open_client(s), "victim", t, &heir));
    assert_complete(&run, heir, t);
    print_message("%" PRId64 " events, %" PRId64 " repeats\n", run.total, (int64_t)t->repeats);
}

static void killing_the_service_loses_and_repeats_nothing(site *s) {
    kill_the_service(s, false);
}

static void killing_the_service_loses_and_repeats_nothing_under_priority_order(site *s) {
    kill_the_service(s, true);
}

static void killing_a_durable_consumer_loses_nothing_and_marks_repeats(site *s) {
    kill_the_consumer(s, false, false);
}

static void killing_both_loses_nothing_and_marks_repeats(site *s) {
    kill_the_consumer(s, false, true);
}

static void killing_both_loses_nothing_and_marks_repeats_under_priority_order(site *s) {
    kill_the_consumer(s, true, true);
}

int main(int argc, char **argv) {
    if (argc > 1) return victim_main(argv[1]);
    const struct CMUnitTest tests[] = {
        SITE_TEST(killing_the_service_loses_and_repeats_nothing),
        SITE_TEST(killing_the_service_loses_and_repeats_nothing_under_priority_order),
        SITE_TEST(killing_a_durable_consumer_loses_nothing_and_marks_repeats),
        SITE_TEST(clean_stops_cost_a_best_effort_channel_nothing),
        SITE_TEST(clean_stops_cost_a_best_effort_channel_nothing_under_priority_order),
        SITE_TEST(killing_both_loses_nothing_and_marks_repeats),
        SITE_TEST(killing_both_loses_nothing_and_marks_repeats_under_priority_order),
    };
    return RUN_TESTS(tests);
}
