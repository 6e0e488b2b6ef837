/* Responders and requests for tests. */
#include "tests/system/commands.h"

#include <stdio.h>

ncs_consumer *open_responder(ncs_client *client, ncs_consumer_options options,
                             ncs_handler_fn *handler, void *user) {
    ncs_consumer *responder = NULL;
    options.size = sizeof options;
    options.respond = 1;
    assert_ok(ncs_consumer_open(client, "mount", &options, &responder));
    assert_ok(ncs_subscribe(responder, SAMPLE, handler, user, NULL));
    assert_ok(ncs_consumer_ready(responder));
    return responder;
}

ncs_status request_sample(ncs_supplier *supplier, int64_t number, int timeout_ms,
                          const ncs_event **reply) {
    Probe__Sample sample = PROBE__SAMPLE__INIT;
    sample.number = number;
    return ncs_request(supplier, &sample.base, NULL, timeout_ms, reply);
}

void note_outcome(ncs_status status, const ncs_event *reply, void *user) {
    asked *self = user;
    self->status = status;
    snprintf(self->reason, sizeof self->reason, "%s",
             status ? ncs_last_error() : ncs_event_type_name(reply));
    ncs_event_release(&reply);
    self->calls++;
}

asked *ask(site *s, ncs_supplier *supplier, int64_t number, int timeout_ms) {
    asked *self = site_alloc(s, sizeof *self);
    Probe__Sample sample = PROBE__SAMPLE__INIT;
    sample.number = number;
    assert_ok(ncs_request_async(supplier, &sample.base, NULL, timeout_ms, note_outcome, self));
    return self;
}

int64_t count_requests(site *s, const char *key) {
    return report_integer(json_object_get(site_info(s, "mount"), "requests"), key);
}

int64_t count_held(site *s) {
    const json_t *all = json_object_get(site_info(s, "mount"), "responders");
    int64_t count = 0;
    for (size_t i = 0; i < json_array_size(all); i++)
        count += report_integer(json_array_get(all, i), "pending");
    return count;
}
