/* Tells one antenna to turn, and prints its reply. */
#include <ncs.h>
#include <stdio.h>
#include <stdlib.h>

#include "examples/control-room/antenna.pb-c.h"

int main(int argc, char **argv) {
    Antenna__Point wanted = ANTENNA__POINT__INIT;
    char *end = NULL;
    if (argc == 3) wanted.azimuth = strtod(argv[2], &end);
    if (!end || end == argv[2] || *end) {
        fputs("usage: point CHANNEL DEGREES\n", stderr);
        return 2;
    }
    ncs_client *client = NULL;
    ncs_supplier *caller = NULL;
    const ncs_event *reply = NULL;
    ncs_status status = ncs_client_open(NULL, NULL, &client);
    if (!status) status = ncs_supplier_open(client, argv[1], NULL, &caller);
    if (!status) status = ncs_request(caller, &wanted.base, NULL, 10000, &reply);
    if (!status) status = ncs_reply_unpack(reply, &antenna__pointed__descriptor);
    if (!status) {
        const Antenna__Pointed *done = ncs_event_body(reply);
        printf("%s turned by %g degrees\n", argv[1], done->turned);
    } else {
        fprintf(stderr, "%s\n", ncs_last_error());
        if (status == NCS_NOT_BEGUN) fputs("It is safe to ask again.\n", stderr);
        if (status == NCS_MAYBE_BEGUN) fputs("Look at the display first.\n", stderr);
    }
    ncs_event_release(&reply);
    ncs_client_close(&client);
    return status != NCS_OK;
}
