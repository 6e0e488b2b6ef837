/* A 1 kHz control loop that publishes each reading, and never waits for the service. */
#include <inttypes.h>
#include <ncs.h>
#include <stdio.h>
#include <time.h>

#include "fridge.pb-c.h"

static void on_fate(ncs_fate fate, uint64_t first, uint64_t count, const char *reason, void *user) {
    (void)user;
    if (fate != NCS_FATE_ACCEPTED)
        fprintf(stderr, "%" PRIu64 " readings from number %" PRIu64 ": %s\n", count, first, reason);
}

int main(void) {
    ncs_client *client = NULL;
    ncs_realtime *supplier = NULL;
    ncs_realtime_options options = {
        .size = sizeof options, .overflow = NCS_OVERFLOW_DROP_OLDEST, .on_fate = on_fate};
    Fridge__TemperatureDataBlockEvent block = FRIDGE__TEMPERATURE_DATA_BLOCK_EVENT__INIT;

    int failed = ncs_client_open(NULL, NULL, &client) ||
                 ncs_realtime_open(client, "fridge", &options, &supplier) ||
                 ncs_realtime_declare(supplier, block.base.descriptor, NULL);
    for (int cycle = 1; !failed && cycle <= 100; cycle++) {
        block.absolute_diff = 10.0F / (float)cycle;
        failed = ncs_realtime_publish(supplier, &block.base, NULL) != NCS_OK;
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    failed = failed || ncs_realtime_close(&supplier); /* sends what is left in the ring */
    if (failed) fprintf(stderr, "%s\n", ncs_last_error());
    ncs_client_close(&client);
    return failed;
}
