/* A relay on loopback between a fixture's store and its etcd, which mistreats the writes that a
 * test picks. Reads and compactions pass, until it is cut. It hangs up on gRPC, so every write
 * comes to it as JSON. */
#ifndef TESTS_STORE_ETCD_RELAY_H
#define TESTS_STORE_ETCD_RELAY_H

#include "tests/unit/store/etcd_fixture.h"

typedef struct etcd_relay etcd_relay;

typedef enum fate {
    FATE_PASS,
    FATE_LOSE_ANSWER, /* etcd gets it, and the store is hung up on */
    FATE_DELAY,       /* it is only kept, and the store is hung up on */
    FATE_REFUSE,      /* it is only kept, and the store hears that etcd is full */
    FATE_CUT,         /* it is only kept, and the store is hung up on from then on */
} fate;

/* For a test whose state points to an etcd_fixture, with its store open through the relay. */
int etcd_relay_setup(void **state);
int etcd_relay_teardown(void **state);
#define RELAY_TEST(test)                                                                           \
    cmocka_unit_test_setup_teardown(test, etcd_relay_setup, etcd_relay_teardown)

/* Lets so many writes be made, deals with the next, and starts the counts again. */
void etcd_relay_plan(etcd_fixture *self, size_t passing, fate next);

typedef struct relay_counts {
    bool struck; /* the planned write has come */
    size_t reads, writes;
    size_t writes_made; /* those that passed etcd's comparisons */
    size_t request_bytes, answer_bytes, largest_answer;
} relay_counts;

relay_counts etcd_relay_counts(etcd_fixture *self);

/* Sends etcd the write that was dealt with, and tells whether it was made. */
bool etcd_relay_deliver(etcd_fixture *self);

#endif
