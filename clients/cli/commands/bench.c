/* ncs bench: a self-test of the running service, on a channel of its own. */
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/sort.h"
#include "base/units.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/output/report.h"
#include "clients/cli/support/stop.h"

enum { MAX_CONSUMERS = 64, MAX_PROBES = 1000, USUAL_COUNT = 1000000 };

/* Without --count, the run moves no more than this, so that it stays quick at any size. */
#define USUAL_VOLUME (512 * MIB)

/* How long deliveries may stand still before the missing events count as lost. */
#define STALL_TIMEOUT (10 * SECOND)

typedef struct bench bench;

/* Each has a client, and so a connection, of its own, as separate programs would. */
typedef struct receiver {
    bench *run;
    ncs_client *client;
    int64_t *latencies; /* its share of the run's */
    _Atomic uint64_t handled;
    _Atomic uint64_t misplaced;
} receiver;

/* `count` events are sent at full speed, then `probes` more, one at a time. */
struct bench {
    const char *naming;
    uint64_t count, size, consumers, probes;
    char channel[64];
    ncs_client *client;
    ncs_supplier *supplier;
    ncs_type *type;
    void *body;
    int progress; /* an eventfd, raised when a receiver has all that was sent */
    receiver receivers[MAX_CONSUMERS];
    int64_t *latencies;
    int64_t elapsed;
};

static void on_event(const ncs_event *event, void *user) {
    receiver *self = user;
    const bench *run = self->run;
    uint64_t number = self->handled + 1;
    size_t size = 0;
    ncs_event_bytes(event, &size);
    if (ncs_event_count(event) != number || size != run->size) self->misplaced++;
    if (number > run->count && number - run->count <= run->probes)
        self->latencies[number - run->count - 1] = clock_utc() - ncs_event_time(event);
    self->handled = number;
    if (number >= run->count) eventfd_write(run->progress, 1);
}

static ncs_status open_receiver(bench *run, size_t index) {
    receiver *self = &run->receivers[index];
    self->run = run;
    self->latencies = run->latencies + index * run->probes;
    ncs_consumer *consumer = NULL;
    ncs_status status = command_connect(run->naming, 0, &self->client);
    if (!status) status = ncs_consumer_open(self->client, run->channel, NULL, &consumer);
    if (!status) status = ncs_subscribe_all(consumer, on_event, self, NULL);
    return status ? status : ncs_consumer_ready(consumer);
}

static ncs_status set_up(bench *run) {
    snprintf(run->channel, sizeof run->channel, "ncs-bench-%d-%" PRIx64, getpid(),
             (uint64_t)clock_utc());
    run->progress = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (run->progress < 0) return fail(NCS_SYSTEM, "eventfd: %s", strerror(errno));
    run->body = calloc(run->size + 1, 1);
    run->latencies = calloc(run->consumers * run->probes, sizeof *run->latencies);
    if (!run->body || !run->latencies) return fail_memory();

    ncs_status status = ncs_type_opaque("ncs.Bench", &run->type);
    if (!status) status = command_connect(run->naming, 0, &run->client);
    if (!status) status = stop_on_signals(run->client);
    if (!status) status = ncs_supplier_open(run->client, run->channel, NULL, &run->supplier);
    for (size_t i = 0; i < run->consumers && !status; i++) status = open_receiver(run, i);
    return status;
}

static ncs_status await_deliveries(bench *run, uint64_t sent) {
    uint64_t missing_before = UINT64_MAX;
    for (;;) {
        uint64_t missing = 0;
        for (size_t i = 0; i < run->consumers; i++) {
            uint64_t handled = run->receivers[i].handled;
            missing += sent - MIN(sent, handled);
        }
        if (missing == 0) return NCS_OK;
        ncs_status status = stop_wait(run->progress, POLLIN, clock_steady() + STALL_TIMEOUT);
        if (status == NCS_TIMEOUT && missing == missing_before)
            return fail(NCS_TIMEOUT, "%" PRIu64 " of %" PRIu64 " deliveries were lost", missing,
                        sent * run->consumers);
        if (status && status != NCS_TIMEOUT) return status;
        missing_before = missing;
        eventfd_t raised = 0;
        eventfd_read(run->progress, &raised);
    }
}

static ncs_status send_event(bench *run) {
    if (stop_requested()) return fail(NCS_INTERRUPTED, "interrupted");
    return ncs_publish_bytes(run->supplier, run->type, run->body, run->size, NULL);
}

static ncs_status measure(bench *run) {
    ncs_status status = NCS_OK;
    int64_t began = clock_steady();
    for (uint64_t i = 0; i < run->count && !status; i++) status = send_event(run);
    if (!status) status = await_deliveries(run, run->count);
    run->elapsed = clock_steady() - began;

    for (uint64_t i = 1; i <= run->probes && !status; i++) {
        status = send_event(run);
        if (!status) status = await_deliveries(run, run->count + i);
    }
    for (size_t i = 0; i < run->consumers && !status; i++) {
        uint64_t misplaced = run->receivers[i].misplaced;
        if (misplaced)
            return fail(NCS_PROTOCOL, "%" PRIu64 " events came out of order, twice or cut short",
                        misplaced);
    }
    return status;
}

static double percentile(const bench *run, uint64_t percent) {
    uint64_t index = (run->consumers * run->probes - 1) * percent / 100;
    return (double)run->latencies[index] / MICROSECOND;
}

static ncs_status print_results(bench *run, bool json) {
    sort_integers(run->latencies, run->consumers * run->probes);
    double seconds = (double)run->elapsed / SECOND, rate = (double)run->count / seconds;
    double bytes = rate * (double)run->size;
    if (json) {
        return report_new(
            json_pack("{sI sI sI sf sI sI sf sf sf si}", "events", (json_int_t)run->count, "size",
                      (json_int_t)run->size, "consumers", (json_int_t)run->consumers, "seconds",
                      seconds, "events_per_second", (json_int_t)rate, "bytes_per_second",
                      (json_int_t)bytes, "latency_p50_us", percentile(run, 50), "latency_p99_us",
                      percentile(run, 99), "latency_max_us", percentile(run, 100), "lost", 0));
    }
    printf("Sent        %" PRIu64 " event%s of %s to %" PRIu64 " consumer%s in %.3f s\n",
           run->count, plural(run->count), format_size(run->size).text, run->consumers,
           plural(run->consumers), seconds);
    printf("Throughput  %.0f events/s (%s/s)%s\n", rate, format_size((uint64_t)bytes).text,
           run->consumers > 1 ? " to each consumer" : "");
    printf("Latency     median %.0f us, 99th percentile %.0f us, worst %.0f us (%" PRIu64
           " lone event%s)\n",
           percentile(run, 50), percentile(run, 99), percentile(run, 100), run->probes,
           plural(run->probes));
    puts("Lost        0");
    return NCS_OK;
}

/* The clients leave first, so that none takes the channel's end for a fault. */
static ncs_status tear_down(bench *run) {
    for (size_t i = 0; i < run->consumers; i++) ncs_client_close(&run->receivers[i].client);
    ncs_status status = NCS_OK;
    if (run->supplier) {
        ncs_supplier_finish(run->supplier, 0);
        status = ncs_admin_destroy(run->client, run->channel);
        if (status) error_set("channel \"%s\" is left behind: %s", run->channel, ncs_last_error());
    }
    return status;
}

static ncs_status check_request(bench *run) {
    if (run->size > NCS_MAX_EVENT_SIZE)
        return fail(NCS_INVALID, "--size: an event holds at most %s",
                    format_size(NCS_MAX_EVENT_SIZE).text);
    if (run->consumers > MAX_CONSUMERS)
        return fail(NCS_INVALID, "--consumers: the most is %d", MAX_CONSUMERS);
    uint64_t affordable = MAX(1, USUAL_VOLUME / MAX(1, run->size) / run->consumers);
    if (!run->count) run->count = MIN(USUAL_COUNT, affordable);
    run->probes = MIN(MIN(MAX_PROBES, affordable), run->count);
    return NCS_OK;
}

int command_bench(int argc, char **argv) {
    bench run = {.progress = -1};
    bool json = false;
    const flag flags[] = {
        {"count", FLAG_COUNT, &run.count, .positive = true,
         .help = "events to send (default: 1000000, or fewer if they are large)"},
        {"size", FLAG_SIZE, &run.size, .fallback = "128", .help = "bytes in each body"},
        {"consumers", FLAG_COUNT, &run.consumers, .fallback = "1", .positive = true,
         .help = "up to 64 consumers, each of which gets every event"},
        JSON_FLAG(&json),
        NAMING_FLAG(&run.naming),
        {0},
    };
    const usage syntax = {
        "ncs bench",
        .about =
            "Measures the running service: throughput at full speed, then the latency of lone\n"
            "events from publish call to handler. It uses a channel of its own, destroys it\n"
            "afterwards, and fails if any event is lost, repeated or out of order.",
        .example = "ncs bench --count 100000 --size 1K --consumers 4",
        .flags = flags,
    };
    int exit_status = 0;
    if (!command_parse(&syntax, argc, argv, NULL, &exit_status)) return exit_status;
    if (check_request(&run)) return flags_complain(syntax.program);

    ncs_status status = set_up(&run);
    if (!status) status = measure(&run);
    if (!status) status = print_results(&run, json);
    exit_status = command_result(status);
    int cleaned = command_result(tear_down(&run));
    stop_close_client(&run.client);
    ncs_type_release(&run.type);
    free(run.latencies);
    free(run.body);
    if (run.progress >= 0) close(run.progress);
    return exit_status ? exit_status : cleaned;
}
