#include <stdio.h>
#include <ncs.h>
#include "fridge.pb-c.h"

static void on_temperature(const ncs_event *event, void *user) {
    const Fridge__TemperatureDataBlockEvent *block = ncs_event_body(event); /* borrowed */
    printf("%s: %.1f\n", (const char *)user, block->absolute_diff);
}

int main(void) {
    ncs_client *client = NULL;
    ncs_consumer *consumer;
    ncs_supplier *supplier;
    Fridge__TemperatureDataBlockEvent block = FRIDGE__TEMPERATURE_DATA_BLOCK_EVENT__INIT;
    block.absolute_diff = 3.7f;

    int failed = ncs_client_open(NULL, NULL, &client) /* $NCS_NAMING, an endpoint, or "local:" */
        || ncs_consumer_open(client, "fridge", NULL, &consumer)
        || ncs_subscribe(consumer, &fridge__temperature_data_block_event__descriptor,
                         on_temperature, "difference", NULL)
        || ncs_consumer_ready(consumer)
        || ncs_supplier_open(client, "fridge", NULL, &supplier)
        || ncs_publish(supplier, &block.base, NULL)
        || ncs_flush(supplier, 1000)            /* accepted by the service */
        || ncs_consumer_drain(consumer, 1000);  /* all that was owed has been handled */
    if (failed) fprintf(stderr, "%s\n", ncs_last_error());
    ncs_client_close(&client);                  /* closes its suppliers and consumers too */
    return failed;
}
