/* Three workers share a hundred jobs. Each would usually be a program of its own. */
#include <ncs.h>
#include <stdatomic.h>
#include <stdio.h>

#include "fridge.pb-c.h"

enum { WORKERS = 3, JOBS = 100 };

static void on_job(const ncs_event *event, void *done) {
    (void)event;
    atomic_fetch_add((atomic_int *)done, 1);
}

int main(void) {
    const ncs_consumer_options in_group = {.size = sizeof in_group, .group = "analysis"};
    Fridge__TemperatureDataBlockEvent job = FRIDGE__TEMPERATURE_DATA_BLOCK_EVENT__INIT;
    ncs_client *client = NULL;
    ncs_supplier *supplier = NULL;
    ncs_consumer *worker = NULL;
    atomic_int done[WORKERS] = {0};
    int failed = ncs_client_open(NULL, NULL, &client) != NCS_OK;
    for (int i = 0; i < WORKERS && !failed; i++)
        failed = ncs_consumer_open(client, "jobs", &in_group, &worker) ||
                 ncs_subscribe(worker, job.base.descriptor, on_job, &done[i], NULL) ||
                 ncs_consumer_ready(worker);
    /* The group may still be stopped from an earlier run. */
    failed = failed || ncs_run_start(client, "jobs", 5000) ||
             ncs_supplier_open(client, "jobs", NULL, &supplier);
    for (int i = 0; i < JOBS && !failed; i++)
        failed = ncs_publish(supplier, &job.base, NULL) != NCS_OK;
    /* The stop waits for the jobs that were accepted before it. */
    failed = failed || ncs_flush(supplier, 5000) || ncs_run_stop(client, "jobs", 10000);
    if (failed) fprintf(stderr, "%s\n", ncs_last_error());
    for (int i = 0; i < WORKERS; i++) printf("worker %d did %d jobs\n", i + 1, done[i]);
    return ncs_client_close(&client) || failed;
}
