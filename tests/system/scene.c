/* A channel with one supplier and one consumer. */
#include "tests/system/scene.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

scene scene_start(site *s, const char *yaml) {
    return scene_start_with(s, yaml, (ncs_consumer_options){0});
}

scene scene_start_with(site *s, const char *yaml, ncs_consumer_options own) {
    site_configure(s, "fridge", yaml);
    site_start(s);
    scene c = {.site = s, .seen = recorder_new(s), .told = recorder_new(s)};
    ncs_client_options client_options = recorder_client_options(c.seen);
    c.client = site_client(s, &client_options);
    ncs_consumer_options options = recorder_consumer_options(c.seen, "gui");
    options.max_events = own.max_events;
    options.discard = own.discard;
    options.prefetch = own.prefetch;
    assert_ok(ncs_consumer_open(c.client, "fridge", &options, &c.consumer));
    assert_ok(ncs_subscribe(c.consumer, SAMPLE, record_event, c.seen, NULL));
    assert_ok(ncs_consumer_ready(c.consumer));
    c.supplier = open_supplier(c.client, "fridge", "sensor", c.told);
    return c;
}

json_t *scene_info(const scene *c) {
    return site_consumer_info(c->site, "fridge", "gui");
}

void scene_stall(const scene *c) {
    recorder_hold(c->seen);
    send_samples(c->supplier, 1, 1);
    WAIT_UNTIL(recorder_count(c->seen) == 1);
}

void scene_resume(const scene *c) {
    assert_ok(ncs_consumer_resume(c->consumer));
    drain_consumer(c->consumer);
}

static size_t count_reloads(process *service) {
    size_t count = 0;
    for (const char *at = process_err(service); (at = strstr(at, "reloaded")); at++) count++;
    return count;
}

void scene_reload(const scene *c, const char *yaml) {
    size_t before = count_reloads(c->site->service);
    site_configure(c->site, "fridge", yaml);
    process_signal(c->site->service, SIGHUP);
    WAIT_UNTIL(count_reloads(c->site->service) > before);
    /* The new settings reach the client before this answer. */
    char *info = NULL;
    assert_ok(ncs_admin_info(c->client, "fridge", &info));
    ncs_free(info);
}

void scene_restart(const scene *c) {
    size_t consumer_returns = recorder_states(c->seen, NCS_STATE_CONNECTED);
    size_t supplier_returns = recorder_states(c->told, NCS_STATE_CONNECTED);
    site_restart_service(c->site);
    WAIT_UNTIL(recorder_states(c->seen, NCS_STATE_CONNECTED) > consumer_returns);
    WAIT_UNTIL(recorder_states(c->told, NCS_STATE_CONNECTED) > supplier_returns);
}

ncs_status publish_with(ncs_supplier *supplier, int64_t number, ncs_property header) {
    Probe__Sample sample = PROBE__SAMPLE__INIT;
    sample.number = number;
    ncs_publish_options options = {.size = sizeof options, .header = &header, .header_count = 1};
    return ncs_publish(supplier, &sample.base, &options);
}

void send_with(ncs_supplier *supplier, int64_t number, const char *name, int64_t value) {
    ncs_property header = {name, NCS_INTEGER, {.integer = value}};
    assert_ok(publish_with(supplier, number, header));
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
}

int64_t utc_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000 * MILLISECOND_NS + now.tv_nsec;
}

const char *handled_numbers(site *s, recorder *r) {
    const char *text = "";
    for (size_t i = 0, count = recorder_count(r); i < count;) {
        int64_t first = recorder_event(r, i++).number, last = first;
        for (; i < count && recorder_event(r, i).number == last + 1; i++) last++;
        text = site_format(s, "%s%s%" PRId64, text, *text ? " " : "", first);
        if (last > first) text = site_format(s, "%s-%" PRId64, text, last);
    }
    return text;
}

const char *scene_losses(const scene *c) {
    drain_consumer(c->consumer);
    json_t *info = scene_info(c);
    const char *text = "";
    uint64_t total = 0;
    for (ncs_loss_reason reason = NCS_LOSS_UNREADABLE; reason <= NCS_LOSS_PURGED; reason++) {
        const char *name = ncs_loss_reason_name(reason);
        uint64_t count = recorder_lost(c->seen, reason);
        assert_int_equal(report_integer(json_object_get(info, "discards"), name), count);
        if (count)
            text = site_format(c->site, "%s%s%s %" PRIu64, text, total ? " " : "", name, count);
        total += count;
    }
    assert_int_equal(report_integer(info, "discarded"), total);
    assert_int_equal(report_integer(info, "delivered"), recorder_count(c->seen));
    assert_int_equal(report_integer(info, "pending"), 0);
    assert_int_equal(consumer_stats(c->consumer).discarded, total);
    assert_int_equal(consumer_stats(c->consumer).handled, recorder_count(c->seen));
    return text;
}
