/* A consumer of several channels, inside the library. It is a parent, which the program holds, and
 * children, which are ordinary consumers that the parent's thread, pool or poller serves in turn.
 * So order, acknowledgement and retries are each child's own. Everything in this folder needs the
 * client's lock.
 *
 * The parent has no connection, and stays in its first phase until it ends. */
#ifndef CLIENT_PATTERN_STATE_H
#define CLIENT_PATTERN_STATE_H

#include "clients/c/consumer/consumer.h"

typedef ncs_consumer_stats stats_fn(ncs_consumer *one);

typedef struct pattern_consumer {
    ncs_consumer consumer;
    attachment_kind kind;

    list children; /* it has a reference to each; the links come first */
    list ended;    /* those of them that are freed once they have nothing left to tell */
    timer review;  /* of those */
    stats_fn *stats_of;
    ncs_consumer_stats departed; /* of the children that are freed */

    bool is_becoming_ready;
    failure refusal; /* of that, by a link or a named channel */

    bool is_in_outage; /* as it last told its program, if it has no patterns */

    /* For links.c. */
    bool has_patterns;
    naming_query survey;
    timer next_survey;
} pattern_consumer;

typedef enum child_role {
    CHILD_NAMED,   /* of a channel that the list names, which it finds through naming */
    CHILD_MATCHED, /* of a channel that a service has matched; it attaches when it is told to */
    CHILD_LINK,    /* gives one service the patterns, and gets matches in place of events */
} child_role;

typedef struct child {
    ncs_consumer consumer;
    attachment_kind kind;
    const attachment_kind *plain; /* an ordinary consumer's, which `kind` adds to */
    pattern_consumer *parent;
    child_role role;
    list in_parent, in_ended;
    call request;   /* that states its selection, or that detaches it */
    bool is_unsure; /* it is leaving, and the service has not confirmed its place */
    char service[NAME_MAX_WORD + 1]; /* unless it is named */

    /* A link's. */
    table matched; /* by channel */

    /* A matched one's. */
    struct child *link;
    table_node in_link;
    bool is_there; /* the service has matched its channel, and has not been lost since */
} child;

static inline pattern_consumer *pattern_consumer_of(const attachment *base) {
    return OWNER_OF(base, pattern_consumer, consumer.base);
}

static inline child *child_of(const attachment *base) {
    return OWNER_OF(base, child, consumer.base);
}

static inline attachment *child_base(child *self) {
    return &self->consumer.base;
}

#define CHILD_EACH(each, parent) LIST_EACH (each, &(parent)->children, child, in_parent)

#endif
