/* Numbered probe.Sample events, and suppliers and consumers for them that report to a recorder. */
#ifndef TESTS_SYSTEM_TRAFFIC_H
#define TESTS_SYSTEM_TRAFFIC_H

#include "tests/system/probe.pb-c.h"
#include "tests/system/recorder.h"

#define SAMPLE (&probe__sample__descriptor)
#define ALARM (&probe__alarm__descriptor)

/* Another message under the name of Sample, as a program built from another version has it. */
const ProtobufCMessageDescriptor *as_sample(site *s, const ProtobufCMessageDescriptor *other);

/* `r` and `name` may be NULL. */
ncs_supplier *open_supplier(ncs_client *client, const char *channel, const char *name, recorder *r);

/* A consumer with no subscription, and not ready. `name` may be NULL. */
ncs_consumer *open_consumer(ncs_client *client, const char *channel, const char *name, recorder *r);

/* A ready consumer that records samples. */
ncs_consumer *open_listener(ncs_client *client, const char *channel, const char *name, recorder *r);

/* Publishes one sample, with up to 1 MiB of padding. Any thread may call it. */
ncs_status publish_sample(ncs_supplier *supplier, int64_t source, int64_t number, size_t padding);

/* Publishes the samples `first` to `last` of source 0. */
void publish_samples(ncs_supplier *supplier, int64_t first, int64_t last);

/* The same, and waits until they are accepted. */
void send_samples(ncs_supplier *supplier, int64_t first, int64_t last);
void send_alarms(ncs_supplier *supplier, int count);

/* Waits until all that is owed has been handled. It fails on a stall, and not on a slow machine. */
void drain_consumer(ncs_consumer *consumer);

/* The recorder holds exactly the samples `first` to `last` of that source, in order. */
#define assert_samples_from(r, source, first, last)                                                \
    check_samples((r), (source), (first), (last), __FILE__, __LINE__)
#define assert_samples(r, first, last) assert_samples_from(r, 0, first, last)

void check_samples(recorder *r, int64_t source, int64_t first, int64_t last, const char *file,
                   int line);

ncs_supplier_stats supplier_stats(ncs_supplier *supplier);
ncs_consumer_stats consumer_stats(ncs_consumer *consumer);

#endif
