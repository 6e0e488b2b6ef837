/* Keeping the events of a disk range that each policy would choose first. */
#include "ncservice/engine/backlog/summary.h"

void summary_add(summary *self, policy order, policy_key added, uint32_t count, bool delayed) {
    if (!self->has_events || key_sent_before(order, added, self->first_sent_once_started))
        self->first_sent_once_started = added;
    if (delayed) {
        if (!self->start || added.qos.start < self->start) self->start = added.qos.start;
    } else {
        if (!self->sendable || key_sent_before(order, added, self->first_sent))
            self->first_sent = added;
        self->sendable += count;
    }
    for (int rule = 0; rule < POLICY_COUNT; rule++) {
        policy_key first = added;
        if (rule == POLICY_LIFO) first.position += count - 1;
        if (!self->has_events ||
            key_discarded_before((policy)rule, first, self->first_discarded[rule]))
            self->first_discarded[rule] = first;
    }
    self->has_events = true;
}

void summary_start(summary *self, uint64_t count) {
    self->first_sent = self->first_sent_once_started;
    self->sendable = count;
    self->start = 0;
}
