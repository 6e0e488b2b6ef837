/* An event's quality of service: when it may be sent, when it expires, and its priority. */
#ifndef ENGINE_EVENT_QOS_H
#define ENGINE_EVENT_QOS_H

#include "ncservice/engine/core/host.h"
#include "schemas/batch.h"

/* Times are on the steady clock, so a change of the date after acceptance moves none. */
typedef struct event_qos {
    int64_t start;    /* 0 for at once */
    int64_t deadline; /* NEVER for none */
    int32_t priority;
} event_qos;

/* What an event has unless its header says otherwise: the channel's settings at its acceptance. */
typedef struct qos_defaults {
    int32_t priority;
    int64_t timeout;
} qos_defaults;

/* Without `may_delay`, a start time in the header is ignored. */
event_qos event_qos_read(const event_record *event, qos_defaults defaults, moment accepted,
                         bool may_delay);

static inline bool event_qos_equal(const event_qos *one, const event_qos *other) {
    return one->start == other->start && one->deadline == other->deadline &&
           one->priority == other->priority;
}

#endif
