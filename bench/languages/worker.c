/* The C worker of the case "languages"; bench/methods/languages.c says what a worker does. */
#include <inttypes.h>
#include <ncs.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "bench/languages/status.pb-c.h"

static uint64_t warm, count, next;
static int64_t started;
static sem_t finished;

static void on_status(const ncs_event *event, void *out) {
    const Bench__MountStatus *status = ncs_event_body(event);
    if (status->sequence != next) {
        fprintf(stderr, "event %" PRIu64 " came in place of %" PRIu64 "\n", status->sequence, next);
        _Exit(EXIT_FAILURE);
    }
    if (next == warm) started = ncs_event_time(event);
    if (++next != warm + count) return;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t elapsed = now.tv_sec * INT64_C(1000000000) + now.tv_nsec - started;
    fprintf(out, "rate %.0f\n", 1e9 * (double)count / (double)elapsed);
    sem_post(&finished);
}

static ncs_status consume(ncs_client *client) {
    ncs_consumer *consumer = NULL;
    sem_init(&finished, false, 0);
    ncs_status status =
        ncs_listen(client, "bench", &bench__mount_status__descriptor, on_status, stdout, &consumer);
    if (status) return status;
    puts("ready");
    sem_wait(&finished);
    return NCS_OK;
}

static ncs_status publish(ncs_supplier *supplier, uint64_t events) {
    Bench__MountStatus mount = BENCH__MOUNT_STATUS__INIT;
    mount.sent = 1;
    mount.antenna = "DV01";
    mount.azimuth = 182.5;
    mount.elevation = 47.25;
    mount.azimuth_error = 0.002;
    mount.elevation_error = -0.001;
    mount.mode = 3;
    mount.on_source = true;
    char note[67] = "";
    mount.note = memset(note, 'n', sizeof note - 1);
    ncs_status status = NCS_OK;
    for (uint64_t end = next + events; next < end && !status; next++) {
        mount.sequence = next;
        status = ncs_publish(supplier, &mount.base, NULL);
    }
    return status ? status : ncs_flush(supplier, 30000);
}

static ncs_status supply(ncs_client *client) {
    ncs_supplier *supplier = NULL;
    ncs_status status = ncs_supplier_open(client, "bench", NULL, &supplier);
    if (!status) status = publish(supplier, warm);
    nanosleep(&(struct timespec){.tv_nsec = 300000000}, NULL);
    return status ? status : publish(supplier, count);
}

int main(int argc, char **argv) {
    if (argc != 4) {
        fputs("usage: worker-c supply|consume WARM COUNT\n", stderr);
        return 2;
    }
    setlinebuf(stdout);
    warm = strtoull(argv[2], NULL, 10);
    count = strtoull(argv[3], NULL, 10);
    ncs_client *client = NULL;
    bool failed = ncs_client_open(NULL, NULL, &client) ||
                  (strcmp(argv[1], "supply") == 0 ? supply(client) : consume(client));
    if (failed) fprintf(stderr, "%s\n", ncs_last_error());
    return ncs_client_close(&client) || failed;
}
