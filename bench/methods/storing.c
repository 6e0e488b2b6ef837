/* The methods that watch the store's file: how long destroying a large channel holds up another,
 * and how many bytes a small event takes. Both are for ncservice alone, on a channel with
 * Retention. */
#include <errno.h>
#include <ncs.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/thread.h"
#include "bench/harness/machine.h"
#include "bench/methods/methods.h"
#include "bench/peers/peers.h"

#define TYPE_NAME "bench.Stored"
#define OTHER_CHANNEL "other"

/* The store's file is no larger than this once a destroyed channel's space is back. */
#define EMPTY_FILE (8 * MIB)

enum { QUIET_EVENTS = 200, SHORT_LIVED_SIZE = 3, RANDOM_BYTES = 8 };

/* What one process does with a client of its own. */
typedef struct task {
    ncs_status (*work)(struct task *self);
    const bench_run *run;
    double *figures; /* shared with the benchmark's own process */
    ncs_client *client;
    ncs_type *type;
    uint8_t *body;

    atomic_bool destroyed;
    failure destroying;
} task;

static ncs_status open_and_work(void *argument) {
    task *self = argument;
    self->body = calloc(1, self->run->load->body_size);
    ncs_status status = self->body ? ncs_type_opaque(TYPE_NAME, &self->type) : fail_memory();
    if (!status) status = ncs_client_open(self->run->endpoint, NULL, &self->client);
    if (!status) status = self->work(self);
    failure outcome = failure_keep(status);
    ncs_client_close(&self->client);
    ncs_type_release(&self->type);
    free(self->body);
    return status ? failure_restore(&outcome) : NCS_OK;
}

static ncs_status run_task(bench_run *run, ncs_status (*work)(task *self), sample *out) {
    double *figures =
        mmap(NULL, sizeof out->figures, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (figures == MAP_FAILED) return fail(NCS_NO_MEMORY, "cannot map memory: %s", strerror(errno));
    task child = {.work = work, .run = run, .figures = figures};
    ncs_status status =
        supervisor_fork(&run->children, "supplier", ROLE_SUPPLIER, open_and_work, &child);
    if (!status) status = supervisor_join_workers(&run->children);
    if (out) memcpy(out->figures, figures, sizeof out->figures);
    munmap(figures, sizeof out->figures);
    return status;
}

static size_t file_size(const bench_run *run) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/data/default/store.db", run->children.folder);
    struct stat status;
    return stat(path, &status) == 0 ? (size_t)status.st_size : 0;
}

/* A service that stops cleanly moves its log into its file. */
static ncs_status restart_cleanly(bench_run *run) {
    if (kill(run->server->pid, SIGTERM) != 0 || waitpid(run->server->pid, NULL, 0) < 0)
        return fail(NCS_SYSTEM, "cannot stop the service: %s", strerror(errno));
    run->server->pid = 0;
    return ncs_peer_start_service(run);
}

static ncs_status send_one(const task *self, ncs_supplier *supplier, size_t size) {
    ncs_status status = ncs_publish_bytes(supplier, self->type, self->body, size, NULL);
    return status ? status : ncs_flush(supplier, PEER_TIMEOUT_MS);
}

/* Destroying */

static ncs_status fill(task *self) {
    const scenario *load = self->run->load;
    ncs_supplier *supplier = NULL;
    ncs_status status = ncs_supplier_open(self->client, BENCH_CHANNEL, NULL, &supplier);
    for (uint64_t i = 0; !status && i < load->events; i++)
        status = ncs_publish_bytes(supplier, self->type, self->body, load->body_size, NULL);
    return status ? status : ncs_flush(supplier, PEER_TIMEOUT_MS);
}

static void *destroy(void *argument) {
    task *self = argument;
    ncs_client *admin = NULL;
    ncs_status status = ncs_client_open(self->run->endpoint, NULL, &admin);
    if (!status) status = ncs_admin_destroy(admin, BENCH_CHANNEL);
    self->destroying = failure_keep(status);
    self->destroyed = true;
    ncs_client_close(&admin);
    return NULL;
}

static ncs_status time_one(const task *self, ncs_supplier *supplier, double *worst) {
    int64_t started = clock_steady();
    ncs_status status = send_one(self, supplier, self->run->load->body_size);
    double delay = (double)(clock_steady() - started);
    *worst = MAX(*worst, delay);
    return status;
}

static ncs_status time_other_channel(task *self) {
    ncs_supplier *supplier = NULL;
    ncs_status status = ncs_supplier_open(self->client, OTHER_CHANNEL, NULL, &supplier);
    for (int i = 0; !status && i < QUIET_EVENTS; i++)
        status = time_one(self, supplier, &self->figures[1]);
    pthread_t destroyer;
    int64_t started = clock_steady();
    if (!status) status = thread_start(&destroyer, destroy, self);
    if (status) return status;
    do status = time_one(self, supplier, &self->figures[0]);
    while (!status &&
           (!self->destroyed || (!self->destroying.status && file_size(self->run) > EMPTY_FILE)));
    self->figures[2] = (double)(clock_steady() - started) / SECOND;
    pthread_join(destroyer, NULL);
    return status || !self->destroying.status ? status : failure_restore(&self->destroying);
}

static ncs_status measure_destroying(bench_run *run, sample *out) {
    char path[PATH_MAX];
    ncs_status status = supervisor_write_file(&run->children, "cdb/channels/" OTHER_CHANNEL ".yaml",
                                              "EventReliability: Persistent\n", path);
    if (!status) status = run_task(run, fill, NULL);
    if (!status) status = restart_cleanly(run);
    machine_ticks ticks = machine_read_ticks();
    if (!status) status = run_task(run, time_other_channel, out);
    out->stolen = machine_stolen_since(ticks);
    return status;
}

const method destroy_method = {
    measure_destroying,
    {
        {"worst_ns", "ms, the longest wait", 1e6},
        {"quiet_worst_ns", "  before the destroy", 1e6},
        {"freeing_seconds", "s until the space is back", 1},
        RUN_CPU_METRIC,
    },
};

/* Bytes on disk */

static ncs_status send_one_by_one(task *self, size_t size, bool new_suppliers) {
    ncs_supplier *supplier = NULL;
    ncs_status status = NCS_OK;
    unsigned seed = 1;
    for (uint64_t i = 0; !status && i < self->run->load->events; i++) {
        for (size_t at = 0; at < RANDOM_BYTES; at++) self->body[at] = (uint8_t)rand_r(&seed);
        if (!supplier) status = ncs_supplier_open(self->client, BENCH_CHANNEL, NULL, &supplier);
        if (!status) status = send_one(self, supplier, size);
        if (!status && new_suppliers) status = ncs_supplier_close(&supplier);
    }
    return status;
}

static ncs_status send_steadily(task *self) {
    return send_one_by_one(self, self->run->load->body_size, false);
}

static ncs_status send_from_new_suppliers(task *self) {
    return send_one_by_one(self, SHORT_LIVED_SIZE, true);
}

static ncs_status measure_growth(bench_run *run, ncs_status (*work)(task *self), double *each) {
    double before = (double)file_size(run);
    ncs_status status = run_task(run, work, NULL);
    if (!status) status = restart_cleanly(run);
    *each = ((double)file_size(run) - before) / (double)run->load->events;
    return status;
}

static ncs_status measure_size(bench_run *run, sample *out) {
    *out = (sample){0};
    ncs_status status = measure_growth(run, send_steadily, &out->figures[0]);
    return status ? status : measure_growth(run, send_from_new_suppliers, &out->figures[1]);
}

const method stored_size_method = {
    measure_size,
    {
        {"steady_bytes_per_event", "bytes/event, one supplier", 1},
        {"short_lived_bytes_per_event", "  a supplier for each", 1},
        RUN_CPU_METRIC,
    },
};
