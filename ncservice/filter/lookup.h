/* Reads the value that a filter's path, such as $a.b, names in one event. */
#ifndef NCSERVICE_FILTER_LOOKUP_H
#define NCSERVICE_FILTER_LOOKUP_H

#include "ncservice/filter/route.h"

/* One run of a bound filter on an event. */
typedef struct filter_evaluation {
    const bound_filter *bound;
    const filter_event *event;
    filter_fault *fault;
    body_work *work;
} filter_evaluation;

/* Fills the fault, and returns false. */
static inline bool evaluation_fail(const filter_evaluation *self, fault_reason reason,
                                   const filter_node *node, value_kind left, value_kind right) {
    *self->fault = (filter_fault){node, NULL, (uint8_t)reason, {(uint8_t)left, (uint8_t)right}};
    return false;
}

/* False, with the fault filled, once the run has passed its limit of work. */
static inline bool evaluation_may_go_on(const filter_evaluation *self, const filter_node *node) {
    return self->work->steps <= self->work->limit || evaluation_fail(self, FAULT_WORK, node, 0, 0);
}

/* The value at the path, or false with the fault filled. It may pass over the event before it looks
 * at the limit of work, so ask evaluation_may_go_on first. */
bool evaluation_look_up(const filter_evaluation *self, const filter_node *path,
                        filter_value *value);

/* Whether `wanted` is an element of the list, or a key of the map, at the path. */
filter_result evaluation_search(const filter_evaluation *self, const filter_node *path,
                                const filter_value *wanted);

#endif
