/* What is wrong with a channel or its clients, and who is worst off. */
#ifndef MONITOR_TROUBLE_H
#define MONITOR_TROUBLE_H

#include "base/clock.h"
#include "clients/monitor/trend.h"

#define TROUBLE_THRESHOLD (3 * SECOND)
#define TROUBLE_MEMORY (30 * SECOND)
#define TROUBLE_LOSS_MEMORY (300 * SECOND)
#define TROUBLE_DISK_SHARE 0.75

/* The worst first. A consumer has at most one of stalled, disconnected, suspended and behind. */
typedef enum trouble {
    TROUBLE_FAILING,   /* is retrying events, or discarded some as failed within TROUBLE_MEMORY */
    TROUBLE_STALLED,   /* has handled none of the events due to it for TROUBLE_THRESHOLD */
    TROUBLE_HELD_BACK, /* of a supplier */
    TROUBLE_DISCONNECTED, /* of a group: has pending events and no connected worker */
    TROUBLE_SUSPENDED,
    TROUBLE_STOPPED,    /* of a group */
    TROUBLE_DISCARDING, /* lost events within TROUBLE_MEMORY */
    TROUBLE_DEAD_LETTERS,
    TROUBLE_BEHIND,  /* its oldest pending event is TROUBLE_THRESHOLD older than pacing explains */
    TROUBLE_SLOW,    /* a handler ran past MaxProcessTime within TROUBLE_MEMORY */
    TROUBLE_FILTER,  /* a filter failed on an event within TROUBLE_MEMORY */
    TROUBLE_SILENT,  /* of a channel: its service finds an ExpectedInterval missed */
    TROUBLE_FILLING, /* of a channel: has TROUBLE_DISK_SHARE of its limit on disk */
    TROUBLE_LOST_CLIENT, /* of a channel: lost one within TROUBLE_LOSS_MEMORY, and not by a kick */
    TROUBLE_UNANSWERED,  /* of a channel: a request got no reply within TROUBLE_MEMORY */
    TROUBLE_KINDS,
} trouble;

/* Each gives a new array of words, the worst first, or NULL when out of memory. `past` is NULL for
 * one that has not been read before. */
json_t *trouble_of_channel(const json_t *channel, const json_t *report, const trend *past);
json_t *trouble_of_consumer(const json_t *channel, const json_t *report, const trend *past);
json_t *trouble_of_group(const json_t *channel, const json_t *report, const trend *past);
json_t *trouble_of_worker(const json_t *channel, const json_t *report, const trend *past);
json_t *trouble_of_responder(const json_t *channel, const json_t *report, const trend *past);
json_t *trouble_of_supplier(const json_t *channel, const json_t *report, const trend *past);

/* Whether the report of a judged client or group has that trouble. */
bool trouble_has(const json_t *report, trouble kind);

/* For qsort, over pointers to the reports of judged clients or groups: by their trouble, then the
 * age and the size of their backlogs, and then by name. */
int trouble_compare(const void *one, const void *other);

#endif
