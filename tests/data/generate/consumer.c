/* Prints the readings and alarms that come before its input ends. */
#include <ncs.h>
#include <stdio.h>

#include "lab-2.pb-c.h"
#include "lab.pb-c.h"

static void on_reading(const ncs_event *event, void *user) {
    const Lab__Reading *reading = ncs_event_body(event);
    printf("%s %d %d %d\n", (char *)user, (int)reading->time->seconds, reading->has_gain,
           reading->has_offset);
}

static void on_alarm(const ncs_event *event, void *user) {
    const Lab__Alarm *alarm = ncs_event_body(event);
    printf("%s %s %d %.1f %.1f\n", (char *)user, alarm->text, alarm->level, alarm->limit,
           alarm->margin->error);
}

int main(void) {
    ncs_client *client = NULL;
    ncs_consumer *consumer = NULL;
    int failed = ncs_client_open(NULL, NULL, &client) ||
                 ncs_consumer_open(client, "lab", NULL, &consumer) ||
                 ncs_subscribe(consumer, &lab__reading__descriptor, on_reading, "reading", NULL) ||
                 ncs_subscribe(consumer, &lab__alarm__descriptor, on_alarm, "alarm", NULL) ||
                 ncs_consumer_ready(consumer);
    if (!failed) {
        fputs("ready\n", stderr);
        getchar();
        failed = ncs_consumer_drain(consumer, 30000);
    }
    if (failed) fprintf(stderr, "%s\n", ncs_last_error());
    ncs_client_close(&client);
    return failed;
}
