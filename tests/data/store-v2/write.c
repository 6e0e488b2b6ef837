/* The program that wrote this folder's stores; see the README. */
#include "tests/data/store-v2/contents.h"
#include "tests/system/cli.h"
#include "tests/system/etcd_keys.h"
#include "tests/system/keys.h"
#include "tests/system/scene.h"
#include "tests/system/tries.h"

#define FILTER "--filter=exist $kelvin and $kelvin > 3"

#define enrol(s, ...) run_ncs(s, 0, "sub", __VA_ARGS__, "--idle=1ms")

static void publish(site *s, const char *channel, int64_t first, int64_t last) {
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), channel, "source", NULL);
    send_samples(supplier, first, last);
    assert_ok(ncs_supplier_close(&supplier));
}

static void publish_described(site *s, const char *channel) {
    const char *lines = "";
    for (int number = 1; number <= SAMPLES; number++)
        lines = site_format(
            s,
            "%s{\"type\": \"probe.Sample\", \"domain\": \"LAB\", \"name\": \"%s\", "
            "\"header\": {\"Priority\": %d, \"shift\": \"night\"%s}, "
            "\"data\": {\"kelvin\": %d.5, \"locked\": true}, "
            "\"body\": {\"source\": 7, \"number\": %d}}\n",
            lines, number % 2 ? "odd" : "even", number % 3,
            strcmp(channel, "fridge") == 0 ? ", \"StopTime\": \"2200-01-01T00:00:00Z\"" : "",
            number, number);
    feed_ncs(s, 0, lines, "pub", channel, "--events", "--as=sensor", PROBE_PROTO);
}

static void write_under_a_key(site *s, const char *url) {
    GRANT(s, "owner", "Subscribe: vault, Publish: vault");
    keys_start_naming(s);
    site_start_service(s, ARGS(KEY_FLAGS(s, "service"), url ? "--etcd" : NULL, url));
    enrol(s, "vault", "--durable=guarded", KEY_FLAGS(s, "owner"));
    run_ncs(s, 0, "pub", "vault", "Tick", "{}", KEY_FLAGS(s, "owner"));
    assert_int_equal(process_stop(s->service), 0);
    assert_int_equal(process_stop(s->naming), 0);
    site_shell(s, "rm cdb/access.yaml");
}

static void write_fridge(site *s) {
    ncs_client *client = site_client(s, NULL);
    enrol(s, "fridge", "probe.Sample", "--durable=logger", FILTER);
    for (const char *const *name = ARGS("picky", "stuck", "evicted"); *name; name++)
        fridge_enrol(s, client, *name);
    publish_described(s, "fridge");

    /* This supplier is still open when the service stops, so it may resend. */
    ncs_supplier *newer = open_supplier(client, "fridge", "newer", NULL);
    ProtobufCMessageDescriptor const *version = as_sample(s, &probe__sample_with_unit__descriptor);
    Probe__SampleWithUnit sample = PROBE__SAMPLE_WITH_UNIT__INIT;
    sample.base.descriptor = version;
    sample.number = SAMPLES + 1;
    sample.unit = (char[]){"K"};
    assert_ok(ncs_publish(newer, &sample.base, NULL));
    send_alarms(newer, 1);
    run_ncs(s, 0, "purge", "fridge", "--type=Alarm");
    run_ncs(s, 0, "kick", "fridge", "evicted");
    run_ncs(s, 0, "sub", "fridge", "probe.Sample", "--durable=logger", FILTER, "--count=2");

    tries *picky = tries_new(s, 2, 3), *stuck = tries_new(s, SAMPLES, SAMPLES);
    picky->rejects = true;
    ncs_consumer *consumer = tries_open(client, picky, OPTIONS(.durable = "picky"));
    drain_consumer(consumer);
    assert_ok(ncs_consumer_close(&consumer));
    stuck->delay_ms = 60000;
    consumer = tries_open(client, stuck, OPTIONS(.durable = "stuck"));
    WAIT_UNTIL(stuck->count == SAMPLES);
    assert_ok(ncs_consumer_close(&consumer));
}

static void write_bulk(site *s) {
    process_kill(start_sub(s, "bulk", "--as=lost"));
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "bulk", "source", NULL);
    /* One at a time, so that each is a row. */
    for (int64_t number = 1; number <= BULK; number++) {
        assert_ok(publish_sample(supplier, 0, number, 700));
        assert_ok(ncs_flush(supplier, PATIENCE_MS));
    }
    assert_ok(ncs_supplier_close(&supplier));
    /* Long enough for the grace period to end, and for the store to pack the rows into a block. */
    pause_ms(3000);
}

static void write_large(site *s, int64_t count) {
    static uint8_t padding[LARGEST_PADDING];
    ncs_supplier *supplier = open_supplier(site_client(s, NULL), "large", "camera", NULL);
    Probe__Sample sample = PROBE__SAMPLE__INIT;
    for (sample.number = 1; sample.number <= count; sample.number++) {
        sample.padding = (ProtobufCBinaryData){large_padding(sample.number, padding), padding};
        assert_ok(ncs_publish(supplier, &sample.base, NULL));
        assert_ok(ncs_flush(supplier, PATIENCE_MS));
    }
    assert_ok(ncs_supplier_close(&supplier));
}

static void write_jobs(site *s) {
    enrol(s, "jobs", "--group=disbanded");
    run_ncs(s, 0, "kick", "jobs", "disbanded");
    process *of_alarms = start_sub(s, "jobs", "probe.Alarm", "--group=farm");
    process *failing = start_sub(s, "jobs", "probe.Sample", "--group=farm", "--exec=false");
    publish(s, "jobs", 1, 1);
    WAIT_UNTIL(report_integer(site_info(s, "jobs"), "dead") == 1);
    assert_int_equal(process_stop(failing), 0);
    assert_int_equal(process_stop(of_alarms), 0);
    publish(s, "jobs", 2, 3);
    run_ncs(s, 0, "pub", "jobs", "Alarm", "{}", PROBE_PROTO);
    assert_int_equal(ncs_run_stop(site_client(s, NULL), "jobs", 0), NCS_TIMEOUT);
    publish(s, "jobs", 4, 4);
}

static void write_the_others(site *s) {
    enrol(s, "urgent", "probe.Sample", "--durable=logger");
    publish_described(s, "urgent");
    run_ncs(s, 0, "sub", "urgent", "probe.Sample", "--durable=logger", "--count=5");
    enrol(s, "gauge", "probe.Sample", "--durable=display", "--latest");
    publish_described(s, "gauge");
    enrol(s, "ANT_*", "probe.Sample", "--durable=archiver");
    enrol(s, "lobby", "probe.Sample", "--durable=logger");
    for (const char *const *channel = ARGS("ANT_1", "lobby", "news", "gone"); *channel; channel++)
        publish(s, *channel, 1, 3);
    process *unwanted = start_sub(s, "gone", "--as=unwanted");
    run_ncs(s, 0, "kick", "gone", "unwanted");
    assert_int_equal(process_wait(unwanted), 1);
    run_ncs(s, 0, "destroy", "gone");
}

static void keep(site *s, const char *source, const char *name) {
    const char *target = site_format(s, FIXTURE "/%s", name);
    assert_int_equal(process_run(s, NULL, ARGS("cp", "-RT", source, target)).status, 0);
}

/* `url` is NULL for the store in files. */
static void write_the_store(site *s, const char *url) {
    assert_int_equal(process_run(s, NULL, ARGS("cp", "-R", (FIXTURE "/cdb"), s->folder)).status, 0);
    write_under_a_key(s, url);
    site_start_naming(s, NULL);
    site_start_service(s, ARGS("--grace=500ms", url ? "--etcd" : NULL, url));
    write_fridge(s);
    write_large(s, url ? 3 : 2);
    write_jobs(s);
    write_the_others(s);
    write_bulk(s);
    keep(s, site_write(s, "events", run_ncs(s, 0, "history", "fridge", "--json").out),
         url ? "etcd-events.jsonl" : "files-events.jsonl");
    keep(s, key_public_file(s, "owner"), url ? "etcd-owner.key" : "files-owner.key");
    assert_int_equal(process_stop(s->service), 0);
}

static void write_in_files(site *s) {
    write_the_store(s, NULL);
    site_shell(s, "rm -f data/default/reserve");
    keep(s, site_format(s, "%s/default", s->data), "files");
}

static void write_in_etcd(site *s) {
    const char *url = site_start_one_etcd(s);
    write_the_store(s, url);
    assert_int_equal(json_dump_file(etcd_keys_read(s, url), FIXTURE "/etcd.json", JSON_INDENT(1)),
                     0);
}

int main(void) {
    const struct CMUnitTest writers[] = {SITE_TEST(write_in_files), SITE_TEST(write_in_etcd)};
    return RUN_TESTS(writers);
}
