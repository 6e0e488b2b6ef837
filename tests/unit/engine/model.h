/* What one channel should do, in plain arrays and linear scans. It shares no code with the engine.
 *
 * After any change, expired events go, then each consumer's limit applies, then the channel's, and
 * only then is anything sent. Ties go to the oldest. Times are milliseconds. */
#ifndef TESTS_UNIT_ENGINE_MODEL_H
#define TESTS_UNIT_ENGINE_MODEL_H

#include "tests/unit/engine/sim_supplier.h"

enum {
    MODEL_CONSUMERS = 4,
    MODEL_EVENTS = 4096, /* in a whole run */
    MODEL_BATCH = 24,
    MODEL_TICK = 5, /* every time is a multiple of it */
    MODEL_GRACE = 305,
    CATCH_ALL = SIM_TYPES,
};

typedef enum model_policy { BY_DEFAULT, BY_AGE, BY_YOUTH, BY_PRIORITY, BY_DEADLINE } model_policy;

typedef struct model_settings {
    model_policy order, discard;
    int queue_length, per_consumer, priority, timeout;
    bool reject;
} model_settings;

typedef struct model_wants {
    bool subscribed[CATCH_ALL + 1];
    int least_level[CATCH_ALL + 1]; /* 0 for no filter */
    bool unready, suspended;
    int limit, prefetch;
    model_policy discard;
} model_wants;

typedef enum model_fate { DELIVERED, OVER_LIMIT, EXPIRED, PURGED, FATES } model_fate;

typedef struct model_item {
    int number;
    model_fate fate; /* in flight: what the consumer will say of it */
    bool purged;
} model_item;

typedef struct model_consumer {
    bool present, away;
    int64_t lapse;
    model_wants wants;
    int waiting[MODEL_EVENTS], waiting_count; /* in no order */
    model_item flight[MODEL_EVENTS];
    int flight_count, settled; /* the first `settled` wait for an acknowledgement */
    int sent[MODEL_EVENTS], sent_count;
    int owed, fates[FATES], filter_errors;
    int unsent[FATES]; /* the discards that the service made itself */
} model_consumer;

typedef struct model {
    model_settings settings;
    int64_t now;
    model_consumer consumers[MODEL_CONSUMERS];
    struct model_event {
        sim_event as_published;
        int64_t published, priority, start, deadline;
    } events[MODEL_EVENTS]; /* by number */
    int published, accepted;
} model;

/* Only once all earlier events are accepted, since suppliers may share room in any fair way. */
void model_publish(model *self, const sim_event *events, int count);

void model_wait(model *self, int64_t milliseconds);
void model_reload(model *self, model_settings values);

/* Whether the order policy sends the first of two accepted events before the second. */
bool model_sends_before(const model *self, int one, int other);

/* Returns how many events it takes, summed over the consumers. */
int model_purge(model *self);

void model_join(model *self, model_consumer *reader, model_wants wants);
void model_leave(model *self, model_consumer *reader);
void model_change(model *self, model_consumer *reader, model_wants wants);

/* The consumer is done with its next events, and then it says so. */
void model_settle(const model *self, model_consumer *reader, int count);
void model_acknowledge(model *self, model_consumer *reader);

/* The connection breaks. On its return the consumer lacks the last `lost` events in flight. */
void model_drop(const model *self, model_consumer *reader);
void model_return(model *self, model_consumer *reader, int lost);

#endif
