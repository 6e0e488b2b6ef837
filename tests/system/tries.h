/* Consumers of the channel "fridge" whose handlers fail as a test tells them to, and note each try.
 */
#ifndef TESTS_SYSTEM_TRIES_H
#define TESTS_SYSTEM_TRIES_H

#include <pthread.h>
#include <stdatomic.h>

#include "tests/system/persistence.h"

#define FAILURE_REASON "the database is down"

enum { NOTED_TRIES = 64 };

typedef struct tries {
    /* The samples in this range fail, if their try is no later than `failing_tries`. */
    _Atomic int64_t first_failing, last_failing;
    _Atomic uint32_t failing_tries;
    bool rejects;
    int delay_ms;

    recorder *handled; /* with the consumer's losses */
    _Atomic size_t count;
    pthread_mutex_t lock;
    struct noted_try {
        int64_t number, time_ms;
        uint32_t deliveries;
        uint64_t position;
    } noted[NOTED_TRIES];
} tries;

/* Those samples are retried after 1 ms, however often they come. */
tries *tries_new(site *s, int64_t first_failing, int64_t last_failing);

/* The first opens a consumer of samples and makes it ready, and the second must succeed. The
 * options need no size. */
ncs_status tries_claim(ncs_client *client, tries *self, ncs_consumer_options options,
                       ncs_consumer **consumer);
ncs_consumer *tries_open(ncs_client *client, tries *self, ncs_consumer_options options);
#define OPTIONS(...) ((ncs_consumer_options){__VA_ARGS__})

/* The tries so far, in order, with a later try marked by its number: "1 2 2#2 3". */
const char *tries_text(site *s, tries *self);

/* The first dead letters that match, and their numbers: "2 5". Both arguments may be NULL. */
json_t *dead_letters(site *s, const char *consumer, const char *filter);
const char *dead_numbers(site *s, const char *consumer, const char *filter);

int64_t dead_count(site *s);

#endif
