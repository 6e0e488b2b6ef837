/* A hundred consumers share four threads. */
#include <ncs.h>
#include <stdatomic.h>
#include <stdio.h>

#include "fridge.pb-c.h"

enum { CONSUMERS = 100 };

static void on_temperature(const ncs_event *event, void *handled) {
    (void)event;
    atomic_fetch_add((atomic_int *)handled, 1);
}

int main(void) {
    const ncs_pool_options four = {.size = sizeof four, .threads = 4};
    ncs_consumer_options pooled = {.size = sizeof pooled};
    Fridge__TemperatureDataBlockEvent block = FRIDGE__TEMPERATURE_DATA_BLOCK_EVENT__INIT;
    ncs_client *client = NULL;
    ncs_supplier *supplier = NULL;
    ncs_consumer *consumers[CONSUMERS];
    atomic_int handled = 0;
    int failed = ncs_pool_open(&four, &pooled.pool) || ncs_client_open(NULL, NULL, &client);
    for (int i = 0; i < CONSUMERS && !failed; i++)
        failed =
            ncs_consumer_open(client, "fridge", &pooled, &consumers[i]) ||
            ncs_subscribe(consumers[i], block.base.descriptor, on_temperature, &handled, NULL) ||
            ncs_consumer_ready(consumers[i]);
    failed = failed || ncs_supplier_open(client, "fridge", NULL, &supplier) ||
             ncs_publish(supplier, &block.base, NULL) || ncs_flush(supplier, 5000);
    for (int i = 0; i < CONSUMERS && !failed; i++) failed = ncs_consumer_drain(consumers[i], 5000);
    if (failed) fprintf(stderr, "%s\n", ncs_last_error());
    printf("%d handled\n", handled);
    return ncs_client_close(&client) || ncs_pool_close(&pooled.pool) || failed;
}
