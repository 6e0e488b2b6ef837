/* Handlers that fail, and reading dead letters. */
#include "tests/system/tries.h"

#include <inttypes.h>

tries *tries_new(site *s, int64_t first_failing, int64_t last_failing) {
    tries *self = site_alloc(s, sizeof *self);
    self->first_failing = first_failing;
    self->last_failing = last_failing;
    self->failing_tries = UINT32_MAX;
    self->delay_ms = 1;
    self->handled = recorder_new(s);
    pthread_mutex_init(&self->lock, NULL);
    return self;
}

static void try_sample(const ncs_event *event, void *user) {
    tries *self = user;
    int64_t number = ((const Probe__Sample *)ncs_event_body(event))->number;
    uint32_t deliveries = ncs_event_deliveries(event);
    bool fails = number >= self->first_failing && number <= self->last_failing &&
                 deliveries <= self->failing_tries;
    pthread_mutex_lock(&self->lock);
    if (self->count < NOTED_TRIES)
        self->noted[self->count] =
            (struct noted_try){number, now_ms(), deliveries, ncs_event_position(event)};
    self->count++;
    pthread_mutex_unlock(&self->lock);
    if (!fails)
        record_event(event, self->handled);
    else if (self->rejects)
        ncs_event_reject(event, FAILURE_REASON);
    else
        ncs_event_retry(event, FAILURE_REASON, self->delay_ms);
}

ncs_status tries_claim(ncs_client *client, tries *self, ncs_consumer_options options,
                       ncs_consumer **consumer) {
    options.size = sizeof options;
    if (!options.name) options.name = options.durable;
    options.on_state = record_state;
    options.on_loss = record_loss;
    options.on_run = options.group ? record_run : NULL;
    options.user = self->handled;
    ncs_status status = ncs_consumer_open(client, "fridge", &options, consumer);
    if (!status) status = ncs_subscribe(*consumer, SAMPLE, try_sample, self, NULL);
    return status ? status : ncs_consumer_ready(*consumer);
}

ncs_consumer *tries_open(ncs_client *client, tries *self, ncs_consumer_options options) {
    ncs_consumer *consumer = NULL;
    assert_ok(tries_claim(client, self, options, &consumer));
    return consumer;
}

const char *tries_text(site *s, tries *self) {
    const char *text = "";
    for (size_t i = 0; i < self->count && i < NOTED_TRIES; i++) {
        const struct noted_try *each = &self->noted[i];
        text = site_format(s, "%s%s%" PRId64, text, i ? " " : "", each->number);
        if (each->deliveries > 1) text = site_format(s, "%s#%u", text, each->deliveries);
    }
    return text;
}

json_t *dead_letters(site *s, const char *consumer, const char *filter) {
    ncs_client *client = site_client(s, NULL);
    json_t *all = site_parse(s, "[]");
    uint64_t cursor = 0;
    do {
        char *text = NULL;
        assert_ok(ncs_admin_dead_letters(client, "fridge", consumer, filter, &cursor, &text));
        json_array_extend(all, site_parse(s, text));
        ncs_free(text);
    } while (cursor && json_array_size(all) < NOTED_TRIES);
    return all;
}

const char *dead_numbers(site *s, const char *consumer, const char *filter) {
    const char *text = "";
    const json_t *all = dead_letters(s, consumer, filter);
    for (size_t i = 0; i < json_array_size(all); i++)
        text = site_format(s, "%s%s%s", text, i ? " " : "",
                           report_text(json_object_get(json_array_get(all, i), "body"), "number"));
    return text;
}

int64_t dead_count(site *s) {
    return report_integer(site_info(s, "fridge"), "dead");
}
