/* A simulated supplier. It keeps its events until they are accepted, and honours its credit. */
#ifndef TESTS_UNIT_ENGINE_SIM_SUPPLIER_H
#define TESTS_UNIT_ENGINE_SIM_SUPPLIER_H

#include "tests/unit/engine/rig.h"

/* Every supplier offers these, as opaque types. */
typedef enum sim_type { STATUS, ALARM, SCAN, SIM_TYPES } sim_type;
extern const char *const sim_type_names[SIM_TYPES];

/* A header that is there and holds 0. */
#define EXPLICIT_ZERO INT64_MIN

/* What is 0 is left out of the event. Its body begins with its number. */
typedef struct sim_event {
    sim_type type;
    int64_t priority, timeout;
    int64_t start, stop; /* from the publish call */
    int64_t level;       /* filterable data */
    size_t padding;      /* more bytes of body */
    uint32_t name;       /* the event name is this number */
} sim_event;

typedef struct sim_supplier {
    peer peer;
    buffer events;                      /* all that it published */
    uint64_t published, sent, accepted; /* sequence numbers */
    uint64_t ever_sent;                 /* the highest, on any connection */
    uint64_t spent, credit, demanded;   /* bytes */
    bool delayed_ack;                   /* marks its next batches so */
    char waiting[ERROR_SIZE];           /* why it is held back */
} sim_supplier;

/* The first makes one, and the second attaches it too. */
sim_supplier *new_supplier(const char *name);
sim_supplier *add_supplier(const char *name);

/* Attaches on a new connection, and resends what was not accepted. */
ncs_status attach_supplier(sim_supplier *self);

/* Each publishes one batch, and runs the rig. */
void publish_batch(sim_supplier *self, const sim_event *events, size_t count);
void publish_copies(sim_supplier *self, size_t count, sim_event event);
void publish_plain(sim_supplier *self, size_t count);
#define publish(self, ...)                                                                         \
    publish_batch(self, (sim_event[]){__VA_ARGS__}, COUNT_OF(((sim_event[]){__VA_ARGS__})))

#endif
