/* The one table of the figures in a monitor's snapshot. */
#ifndef MONITOR_COUNTERS_H
#define MONITOR_COUNTERS_H

#include <jansson.h>
#include <stdbool.h>

typedef enum counter_subject {
    OF_NAMING,
    OF_NAMING_DAEMON,
    OF_SERVICE,
    OF_CHANNEL,
    OF_SUPPLIER,
    OF_SILENCE,
    OF_CONSUMER,
    OF_GROUP,
    OF_WORKER,
    OF_RESPONDER,
} counter_subject;

typedef enum counter_kind {
    COUNTER_TOTAL,    /* a count that only rises, until its subject starts afresh */
    COUNTER_LEVEL,    /* a count that rises and falls, or an array's length */
    COUNTER_BYTES,    /* a size */
    COUNTER_SECONDS,  /* a duration */
    COUNTER_FLAG,     /* 1 for true or a text, and 0 for false or null */
    COUNTER_TIME,     /* RFC 3339, read as seconds since 1970 */
    COUNTER_REASONS,  /* an object with a total for each reason */
    COUNTER_OUTCOMES, /* an object with a total for each outcome, and the level "waiting" */
    COUNTER_WAITING,  /* that level */
    COUNTER_TROUBLE,  /* an array of the words in trouble.h */
    COUNTER_FAILURE,  /* an object with a "reason", which matters while its subject is failing */
} counter_kind;

typedef struct counter {
    counter_subject subject;
    counter_kind kind;
    const char *key;  /* in the subject's JSON; "a.b" is the member b of its object a */
    const char *name; /* of the metric */
    const char *help;
} counter;

/* By subject. A row with no name ends it. */
extern const counter counters[];

/* False if the report lacks the figure, or that is not a single number. */
bool counter_read(const counter *row, const json_t *report, double *value);

#endif
