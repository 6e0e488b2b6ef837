/* Consumers and workers whose handlers fail. */
#include "tests/system/failing.h"

enum { HOUR_MS = 3600000 };

void reject_all(const ncs_event *event, void *user) {
    (void)user;
    ncs_event_reject(event, HOSTILE_REASON);
}

void retry_all(const ncs_event *event, void *user) {
    (void)user;
    ncs_event_retry(event, HOSTILE_REASON, HOUR_MS);
}

ncs_consumer *open_failing(ncs_client *client, ncs_consumer_options options,
                           ncs_handler_fn *handler, void *user) {
    ncs_consumer *consumer = NULL;
    options.size = sizeof options;
    assert_ok(ncs_consumer_open(client, "c", &options, &consumer));
    assert_ok(ncs_subscribe_all(consumer, handler, user, NULL));
    assert_ok(ncs_consumer_ready(consumer));
    return consumer;
}

int64_t failing_figure(site *s, const char *name, const char *key) {
    json_t *channel = site_info(s, "c");
    json_t *group = report_find(json_object_get(channel, "groups"), "name", name);
    return report_integer(
        group ? group : report_find(json_object_get(channel, "consumers"), "name", name), key);
}
