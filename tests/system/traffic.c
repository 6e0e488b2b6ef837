/* Numbered events, and suppliers and consumers for them. */
#include "tests/system/traffic.h"

#include <inttypes.h>

const ProtobufCMessageDescriptor *as_sample(site *s, const ProtobufCMessageDescriptor *other) {
    ProtobufCMessageDescriptor *renamed = site_alloc(s, sizeof *renamed);
    *renamed = *other;
    renamed->name = SAMPLE->name;
    renamed->short_name = SAMPLE->short_name;
    return renamed;
}

ncs_supplier *open_supplier(ncs_client *client, const char *channel, const char *name,
                            recorder *r) {
    ncs_supplier_options options = {.size = sizeof options, .name = name};
    if (r) options = recorder_supplier_options(r, name);
    ncs_supplier *supplier = NULL;
    assert_ok(ncs_supplier_open(client, channel, &options, &supplier));
    return supplier;
}

ncs_consumer *open_consumer(ncs_client *client, const char *channel, const char *name,
                            recorder *r) {
    ncs_consumer_options options = recorder_consumer_options(r, name);
    ncs_consumer *consumer = NULL;
    assert_ok(ncs_consumer_open(client, channel, &options, &consumer));
    return consumer;
}

ncs_consumer *open_listener(ncs_client *client, const char *channel, const char *name,
                            recorder *r) {
    ncs_consumer *consumer = open_consumer(client, channel, name, r);
    assert_ok(ncs_subscribe(consumer, SAMPLE, record_event, r, NULL));
    assert_ok(ncs_consumer_ready(consumer));
    return consumer;
}

ncs_status publish_sample(ncs_supplier *supplier, int64_t source, int64_t number, size_t padding) {
    static uint8_t zeros[1024 * 1024];
    Probe__Sample sample = PROBE__SAMPLE__INIT;
    sample.source = source;
    sample.number = number;
    sample.padding = (ProtobufCBinaryData){padding, zeros};
    return ncs_publish(supplier, &sample.base, NULL);
}

void publish_samples(ncs_supplier *supplier, int64_t first, int64_t last) {
    for (int64_t number = first; number <= last; number++) {
        assert_ok(publish_sample(supplier, 0, number, 0));
    }
}

void send_samples(ncs_supplier *supplier, int64_t first, int64_t last) {
    publish_samples(supplier, first, last);
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
}

void send_alarms(ncs_supplier *supplier, int count) {
    Probe__Alarm event = PROBE__ALARM__INIT;
    event.text = "too warm";
    for (int i = 0; i < count; i++) assert_ok(ncs_publish(supplier, &event.base, NULL));
    assert_ok(ncs_flush(supplier, PATIENCE_MS));
}

static bool is_still_handling(ncs_consumer *consumer) {
    uint64_t before = consumer_stats(consumer).handled;
    pause_ms(1000);
    return consumer_stats(consumer).handled > before;
}

void drain_consumer(ncs_consumer *consumer) {
    ncs_status status = NCS_OK;
    do status = ncs_consumer_drain(consumer, PATIENCE_MS);
    while (status == NCS_TIMEOUT && is_still_handling(consumer));
    assert_ok(status);
}

void check_samples(recorder *r, int64_t source, int64_t first, int64_t last, const char *file,
                   int line) {
    int64_t next = first;
    for (size_t i = 0, count = recorder_count(r); i < count; i++) {
        recorded_event event = recorder_event(r, i);
        if (event.source != source) continue;
        if (event.number != next) {
            fail_at(file, line, "got sample %" PRId64 " where %" PRId64 " was due", event.number,
                    next);
        }
        next++;
    }
    if (next != last + 1) {
        fail_at(file, line, "the samples end at %" PRId64 ", not %" PRId64, next - 1, last);
    }
}

ncs_supplier_stats supplier_stats(ncs_supplier *supplier) {
    ncs_supplier_stats stats = {.size = sizeof stats};
    assert_ok(ncs_supplier_get_stats(supplier, &stats));
    assert_int_equal(stats.published,
                     stats.accepted + stats.refused + stats.unknown + stats.pending);
    return stats;
}

ncs_consumer_stats consumer_stats(ncs_consumer *consumer) {
    ncs_consumer_stats stats = {.size = sizeof stats};
    assert_ok(ncs_consumer_get_stats(consumer, &stats));
    return stats;
}
