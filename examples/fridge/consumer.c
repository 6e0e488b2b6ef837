/* Prints a fridge's temperature as it arrives, until it is interrupted. */
#include <inttypes.h>
#include <ncs.h>
#include <signal.h>
#include <stdio.h>

#include "channel.h"
#include "fridge.pb-c.h"

static void on_temperature(const ncs_event *event, void *out) {
    const Fridge__TemperatureDataBlockEvent *block = ncs_event_body(event);
    fprintf(out, "event %" PRIu64 ": %.1f K from the reference\n", ncs_event_count(event),
            block->absolute_diff);
    fflush(out);
}

int main(void) {
    sigset_t stop; /* blocked first, so that the library's threads do not take them */
    sigemptyset(&stop);
    sigaddset(&stop, SIGINT);
    sigaddset(&stop, SIGTERM);
    sigprocmask(SIG_BLOCK, &stop, NULL);

    ncs_client *client = NULL;
    ncs_consumer *consumer = NULL;
    int failed =
        ncs_client_open(NULL, NULL, &client) ||
        ncs_listen(client, FRIDGE_CHANNEL, &fridge__temperature_data_block_event__descriptor,
                   on_temperature, stdout, &consumer);
    fprintf(stderr, "%s\n", failed ? ncs_last_error() : "ready");
    if (!failed) sigwait(&stop, &(int){0});
    return ncs_client_close(&client) || failed;
}
