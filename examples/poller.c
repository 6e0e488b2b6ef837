/* One thread serves two channels, with no handler threads. */
#include <ncs.h>
#include <stdio.h>

#include "fridge.pb-c.h"

static void on_temperature(const ncs_event *event, void *left) {
    const Fridge__TemperatureDataBlockEvent *block = ncs_event_body(event);
    printf("%s: %.1f\n", ncs_event_channel(event), block->absolute_diff);
    --*(int *)left;
}

int main(void) {
    const char *channels[] = {"fridge.north", "fridge.south"};
    const ncs_consumer_options polled = {.size = sizeof polled, .polled = true};
    Fridge__TemperatureDataBlockEvent block = FRIDGE__TEMPERATURE_DATA_BLOCK_EVENT__INIT;
    block.absolute_diff = 3.7F;
    ncs_client *client = NULL;
    ncs_poller *poller = NULL;
    int left = 2, failed = ncs_client_open(NULL, NULL, &client) || ncs_poller_open(&poller);
    for (int i = 0; i < 2 && !failed; i++) {
        ncs_consumer *consumer = NULL;
        ncs_supplier *supplier = NULL;
        failed = ncs_consumer_open(client, channels[i], &polled, &consumer) ||
                 ncs_subscribe(consumer, block.base.descriptor, on_temperature, &left, NULL) ||
                 ncs_consumer_ready(consumer) || ncs_poller_add_consumer(poller, consumer, NULL) ||
                 ncs_supplier_open(client, channels[i], NULL, &supplier) ||
                 ncs_publish(supplier, &block.base, NULL);
    }
    while (!failed && left > 0) failed = ncs_poller_dispatch(poller, 5000, NULL);
    if (failed) fprintf(stderr, "%s\n", ncs_last_error());
    ncs_poller_close(&poller);
    return ncs_client_close(&client) || failed;
}
