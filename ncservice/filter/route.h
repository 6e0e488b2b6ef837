/* The structures of a bound filter. Each path in the filter, such as $a.b, has a route: the field
 * numbers that lead to its value in events of one type. */
#ifndef NCSERVICE_FILTER_ROUTE_H
#define NCSERVICE_FILTER_ROUTE_H

#include "ncservice/filter/tree.h"

typedef enum hop_kind {
    HOP_FIELD,   /* reads or enters a field that is not repeated */
    HOP_ELEMENT, /* reads or enters an element of a list */
    HOP_ENTRY,   /* enters the entry of a map */
} hop_kind;

typedef struct route_hop {
    hop_kind kind;
    const model_field *field;
    body_value key;          /* or the index */
    const filter_step *step; /* to blame if there is no such thing */
} route_hop;

/* Where the value is, once the hops are made. */
typedef enum route_end {
    END_NOWHERE,    /* no event of this type has it */
    END_CONSTANT,   /* in `constant`; for a message, list or map that is all there is to know */
    END_HOP,        /* the last hop has read it */
    END_TOP_FIELD,  /* in `field`, a scalar of the body itself outside any oneof */
    END_LENGTH,     /* the count of `field` */
    END_EVENT_NAME, /* in the envelope */
    END_CLOCK,
} route_end;

/* The parts of an envelope. */
enum { IN_HEADER = 1, IN_DATA = 2 };

typedef struct filter_route {
    /* A property of this name in one of these parts comes before all the rest of the route. */
    unsigned parts;
    const filter_step *property;

    route_end end;
    route_hop *hops;
    size_t hop_count;
    const model_field *field; /* the list or map too, if the path leads to one */
    filter_value constant;

    const model_enum *enumeration; /* of the value, or of the list's elements */
    const model_label *label;      /* the one of these that the path's opposite names */

    /* For END_NOWHERE: the step that does not apply, to a value of the kind of `constant`. */
    const filter_step *stuck;
    const model_message *message; /* that value's, if it is a message with a schema */
} filter_route;

struct bound_filter {
    const filter *source;
    const char *domain, *type_name;
    const model_message *root; /* NULL for an opaque type */
    memory_pool pool;
    filter_route routes[]; /* by the number of the path */
};

/* The reasons of a filter_fault, each with what its node is. */
typedef enum fault_reason {
    FAULT_NONE,
    FAULT_NOWHERE,       /* a path whose route is END_NOWHERE */
    FAULT_ABSENT,        /* a path; this event has nothing at the step */
    FAULT_PAST_PROPERTY, /* a path that goes on after a property of kinds[0] */
    FAULT_BAD_ENVELOPE,  /* a path */
    FAULT_BAD_BODY,      /* a path */
    FAULT_NOT_LIST,      /* a path of kinds[0] after `in` */
    FAULT_NOT_BOOLEAN,   /* any node, of kinds[0] */
    FAULT_WORK,          /* the node at which the filter passed its limit of work */
    FAULT_SHARED_WORK,   /* the same, where the filters before it had left it less */
    FAULT_COMPARISON,    /* this and those below: the right operand; kinds has both sides */
    FAULT_SUBSTRING,
    FAULT_ARITHMETIC,
    FAULT_OVERFLOW,
    FAULT_ZERO_DIVISOR,
} fault_reason;

#endif
