/* Publishes a fridge's temperature four times a second, until it is interrupted. */
#include <ncs.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>

#include "channel.h"
#include "fridge.pb-c.h"

static volatile sig_atomic_t stopping;

static void stop(int signal_number) {
    stopping = signal_number;
}

int main(void) {
    signal(SIGINT, stop);
    signal(SIGTERM, stop);
    ncs_client *client = NULL;
    ncs_supplier *supplier = NULL;
    int failed = ncs_client_open(NULL, NULL, &client) ||
                 ncs_supplier_open(client, FRIDGE_CHANNEL, NULL, &supplier);
    for (int step = 0; !failed && !stopping; step = (step + 1) % 8) {
        Fridge__TemperatureDataBlockEvent block = FRIDGE__TEMPERATURE_DATA_BLOCK_EVENT__INIT;
        block.absolute_diff = 3.5f - 0.5f * (float)step;
        if (block.absolute_diff == 0) block.status = FRIDGE__TEMPERATURE_STATUS__ATREF;
        failed = ncs_publish(supplier, &block.base, NULL) != NCS_OK;
        nanosleep(&(struct timespec){.tv_nsec = 250000000}, NULL);
    }
    if (failed) fprintf(stderr, "%s\n", ncs_last_error());
    return ncs_client_close(&client) || failed; /* closing flushes */
}
