/* What the tests of persistent channels share. */
#include "tests/system/persistence.h"

#include <stdlib.h>

ncs_client *fridge_start(site *s, const char *yaml) {
    site_configure(s, "fridge", yaml);
    site_start(s);
    return site_client(s, NULL);
}

ncs_status fridge_claim(ncs_client *client, const char *durable, recorder *r,
                        ncs_consumer **consumer) {
    ncs_consumer_options options = recorder_consumer_options(r, NULL);
    options.durable = durable;
    return ncs_consumer_open(client, "fridge", &options, consumer);
}

ncs_consumer *fridge_resume(ncs_client *client, const char *durable, recorder *r) {
    ncs_consumer *consumer = NULL;
    assert_ok(fridge_claim(client, durable, r, &consumer));
    assert_ok(ncs_subscribe(consumer, SAMPLE, record_event, r, NULL));
    assert_ok(ncs_consumer_ready(consumer));
    return consumer;
}

void fridge_enrol(site *s, ncs_client *client, const char *durable) {
    ncs_consumer *consumer = fridge_resume(client, durable, recorder_new(s));
    assert_ok(ncs_consumer_close(&consumer));
}

recorder *fridge_collect(site *s, const char *durable) {
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = fridge_resume(site_client(s, NULL), durable, seen);
    drain_consumer(consumer);
    assert_ok(ncs_consumer_close(&consumer));
    return seen;
}

int64_t fridge_count(site *s, const char *consumer, const char *key) {
    json_t *info = site_consumer_info(s, "fridge", consumer);
    require(info);
    return report_integer(info, key);
}

size_t count_redelivered(recorder *r) {
    size_t marked = 0;
    for (size_t i = 0; i < recorder_count(r); i++) marked += recorder_event(r, i).redelivered;
    return marked;
}

void site_shell(site *s, const char *script) {
    const char *whole = site_format(s, "cd \"$1\" && %s", script);
    assert_int_equal(process_run(s, NULL, ARGS("/bin/sh", "-c", whole, "sh", s->folder)).status, 0);
}

void copy_folder(site *s, const char *from, const char *to) {
    site_shell(s, site_format(s, "rm -rf %s && cp -a %s %s", to, from, to));
}

unsigned number_from_environment(const char *name, unsigned otherwise) {
    const char *text = getenv(name);
    if (!text || !*text) return otherwise;
    char *end = NULL;
    unsigned long number = strtoul(text, &end, 10);
    if (*end || number > INT32_MAX) FAIL("%s must be a number, not \"%s\"", name, text);
    return (unsigned)number;
}

unsigned draw_below(uint64_t *state, unsigned limit) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(*state >> 33) % limit;
}
