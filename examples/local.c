/* Two parts of one program, each with a client of its own, share a channel with no daemon. */
#include <ncs.h>
#include <stdio.h>

#include "fridge.pb-c.h"

static void on_alarm(const ncs_event *event, void *out) {
    const Fridge__TemperatureDataBlockEvent *block = ncs_event_body(event);
    fprintf(out, "too warm: %.1f K\n", block->absolute_diff);
}

static int measure(void) {
    ncs_client *client = NULL;
    ncs_supplier *supplier = NULL;
    Fridge__TemperatureDataBlockEvent block = FRIDGE__TEMPERATURE_DATA_BLOCK_EVENT__INIT;
    int failed = ncs_client_open("local:", NULL, &client) ||
                 ncs_supplier_open(client, "fridge", NULL, &supplier);
    for (int kelvin = 1; kelvin <= 5 && !failed; kelvin++) {
        block.absolute_diff = (float)kelvin;
        failed = ncs_publish(supplier, &block.base, NULL) != NCS_OK;
    }
    return ncs_client_close(&client) || failed; /* closing flushes */
}

int main(void) {
    ncs_client *client = NULL;
    ncs_consumer *consumer = NULL;
    ncs_subscribe_options warm = {.size = sizeof warm, .filter = "$.absolute_diff > 3"};
    int failed = ncs_client_open("local:", NULL, &client) ||
                 ncs_consumer_open(client, "fridge", NULL, &consumer) ||
                 ncs_subscribe(consumer, &fridge__temperature_data_block_event__descriptor,
                               on_alarm, stdout, &warm) ||
                 ncs_consumer_ready(consumer) || measure() || ncs_consumer_drain(consumer, 5000);
    if (failed) fprintf(stderr, "%s\n", ncs_last_error());
    return ncs_client_close(&client) || failed;
}
