/* A simulated antenna. It publishes its status a hundred times a second, and obeys commands. */
#include <ncs.h>
#include <stdatomic.h>
#include <stdio.h>
#include <threads.h>

#include "examples/control-room/antenna.pb-c.h"

static _Atomic double azimuth;

static void on_point(const ncs_event *request, void *user) {
    (void)user;
    const Antenna__Point *wanted = ncs_event_body(request);
    if (!(wanted->azimuth >= 0 && wanted->azimuth < 360)) {
        ncs_event_reject(request, "the azimuth must be from 0 to under 360 degrees");
        return;
    }
    Antenna__Pointed reply = ANTENNA__POINTED__INIT;
    reply.turned = wanted->azimuth - atomic_exchange(&azimuth, wanted->azimuth);
    ncs_event_reply(request, &reply.base);
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: antenna CHANNEL\n", stderr);
        return 2;
    }
    const ncs_consumer_options responding = {.size = sizeof responding, .respond = true};
    ncs_client *client = NULL;
    ncs_consumer *commands = NULL;
    ncs_supplier *supplier = NULL;
    int failed = ncs_client_open(NULL, NULL, &client) ||
                 ncs_consumer_open(client, argv[1], &responding, &commands) ||
                 ncs_subscribe(commands, &antenna__point__descriptor, on_point, NULL, NULL) ||
                 ncs_consumer_ready(commands) ||
                 ncs_supplier_open(client, argv[1], NULL, &supplier);
    for (Antenna__Status status = ANTENNA__STATUS__INIT; !failed;) {
        status.reading++;
        status.azimuth = azimuth;
        failed = ncs_publish(supplier, &status.base, NULL) != NCS_OK;
        thrd_sleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
    }
    fprintf(stderr, "%s\n", ncs_last_error());
    ncs_client_close(&client);
    return 1;
}
