/* A simulated consumer. It records what it is sent, and handles events only when told to.
 *
 * In every test it checks that each source and offer was introduced, and that no event comes at or
 * below a floor that was announced. */
#ifndef TESTS_UNIT_ENGINE_SIM_CONSUMER_H
#define TESTS_UNIT_ENGINE_SIM_CONSUMER_H

#include "tests/unit/engine/rig.h"

enum { SIM_SUBSCRIPTIONS = 4, SIM_FILTERS = 2 };

/* As an Interest numbers them. */
enum { OWN_OLDEST = 1, OWN_NEWEST, OWN_LOWEST, OWN_SOONEST };
enum { SIM_FROM_START = 1, SIM_FROM_TIME, SIM_FROM_LAST, SIM_FROM_AFTER };

/* The texts are borrowed. With no subscription that has a type, it takes every event. */
typedef struct sim_interest {
    struct sim_subscription {
        const char *type;
        const char *filters[SIM_FILTERS];
    } subscriptions[SIM_SUBSCRIPTIONS];
    const char *durable, *group;
    bool unready, suspended, watch;
    uint64_t order, limit, after;
    int64_t from_time;
    uint32_t discard, prefetch, from;
    bool latest;
    double max_rate;
} sim_interest;

typedef struct sim_arrival {
    uint32_t number;
    delivery_header header;
    uint64_t position;
    bool first;   /* of its delivery */
    bool handled; /* settled, and neither expired nor purged */
} sim_arrival;

typedef struct sim_consumer {
    peer peer;
    sim_interest wants; /* for the next tell_interest or attach_consumer */

    /* Of this session. */
    buffer arrivals;
    uint64_t received, shown;
    Ncs__Ack ack;
    Ncs__Losses losses; /* with no `gap_cause` */
    /* What the answer that began it said. */
    bool kept, gap;
    Ncs__Losses told;
    Ncs__Dropped dropped;

    uint64_t received_until;
    uint64_t superseded;         /* the last total that it was told */
    uint64_t maximum_batch_size; /* of the last settings */

    buffer sources, text;
    Ncs__Suspension suspension; /* the last */
    size_t sessions, warnings, forgotten, finished;
    char warning[ERROR_SIZE];
} sim_consumer;

/* The first makes one. The others attach it too: join("gui", .prefetch = 1). */
sim_consumer *new_consumer(const char *name);
sim_consumer *add_consumer(const char *name, sim_interest wants);
#define join(name, ...) add_consumer(name, (sim_interest){__VA_ARGS__})
#define join_plain(name) add_consumer(name, (sim_interest){0})

/* Attaches on a new connection, with what it has received and settled. */
ncs_status attach_consumer(sim_consumer *self);

ncs_status tell_interest(sim_consumer *self);
void set_suspended(sim_consumer *self, bool suspended);

/* Breaks the connection as if its last `deliveries` had never arrived, or as many of them as are
 * wholly unsettled. Returns how many events those held. */
uint64_t drop_losing(sim_consumer *self, size_t deliveries);

/* Both settle the next events that it has received. Only the second tells the service. */
void settle_quietly(sim_consumer *self, uint64_t count);
void acknowledge(sim_consumer *self, uint64_t count);

/* Settles the next event as failed, and tells the service. After a retry it gives back the later
 * events, unless it is a worker. */
void fail_next(sim_consumer *self, Ncs__Outcome__Kind kind, int64_t delay);

/* By its place in the session, from 0. */
sim_arrival *arrival_at(const sim_consumer *self, uint64_t place);

/* These give text that is valid until the consumer's next such call. Events are written by their
 * numbers, with runs of three or more shortened: "7 1-4 9 10". */

/* The events received since the last call of this or the next. */
const char *take_sent(sim_consumer *self);

/* Acknowledges until no more come, and gives the events that it handled in doing so. */
const char *take_drained(sim_consumer *self);

/* Its counters that are not 0 in the service's report, of "delivered 1 pending 2 limit 3 expired 4
 * purged 5"; or "gone". */
const char *describe_counts(sim_consumer *self, const json_t *report);

#define expect_sent(self, events) assert_string_equal(take_sent(self), events)
#define expect_drained(self, events) assert_string_equal(take_drained(self), events)
#define expect_counts(self, counts) assert_string_equal(describe_counts(self, rig_info()), counts)

#endif
