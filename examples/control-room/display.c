/* A display of every antenna. It draws only ten values a second, and still shows current ones. */
#include <ncs.h>
#include <stdio.h>
#include <threads.h>

#include "examples/control-room/antenna.pb-c.h"

static void draw(const ncs_event *event, void *user) {
    (void)user;
    const Antenna__Status *status = ncs_event_body(event);
    printf("%s at %g degrees, reading %u\n", ncs_event_channel(event), status->azimuth,
           status->reading);
    fflush(stdout);
    thrd_sleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
}

int main(void) {
    const ncs_consumer_options newest = {
        .size = sizeof newest, .latest = true, .from = NCS_FROM_LAST};
    ncs_client *client = NULL;
    ncs_consumer *display = NULL;
    int failed = ncs_client_open(NULL, NULL, &client) ||
                 ncs_consumer_open(client, "ANT_*", &newest, &display) ||
                 ncs_subscribe(display, &antenna__status__descriptor, draw, NULL, NULL) ||
                 ncs_consumer_ready(display);
    fprintf(stderr, "%s\n", failed ? ncs_last_error() : "ready");
    if (!failed) getchar(); /* Enter ends it */
    return ncs_client_close(&client) || failed;
}
