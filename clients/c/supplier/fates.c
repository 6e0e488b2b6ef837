/* Counts a supplier's events as accepted, refused or unknown, and queues the callbacks that report
 * it. */
#include "clients/c/supplier/fates.h"

#include <inttypes.h>
#include <stdio.h>

/* No fate has this code, so an on_queued callback is never merged with an on_fate one. */
enum { CODE_QUEUED = 0 };

void fates_record(void *user, ncs_fate fate, uint64_t first, uint64_t count, const char *reason) {
    fates *self = user;
    self->counts[fate] += count;
    attachment_wake_poller(self->base);
    if (fate != NCS_FATE_ACCEPTED) {
        snprintf(self->last_drop, sizeof self->last_drop, "%s", reason);
        self->overflowed = false;
    }
    if (!self->run_fate) return;
    attachment_post_callback(self->base, &(callback){.run = self->run_fate,
                                                     .code = (int)fate,
                                                     .first = first,
                                                     .count = count,
                                                     .text = (char *)reason});
}

void fates_report_queued(fates *self, uint64_t first, uint64_t last, const char *reason) {
    first = MAX(first, self->last_queued + 1);
    if (!self->run_queued || first > last) return;
    self->last_queued = last;
    attachment_post_callback(self->base, &(callback){.run = self->run_queued,
                                                     .code = CODE_QUEUED,
                                                     .first = first,
                                                     .count = last - first + 1,
                                                     .text = (char *)reason});
}

ncs_status fates_drop_status(const fates *self) {
    if (self->base->phase == PHASE_ENDED) return NCS_CLOSED;
    return self->overflowed ? NCS_FULL : NCS_CONFLICT;
}

ncs_status fates_report_drops(fates *self, ncs_status status, uint64_t published) {
    self->reported = fates_dropped(self);
    return fail(status,
                "%" PRIu64 " of %" PRIu64 " events were not accepted (%" PRIu64 " refused, %" PRIu64
                " of unknown fate): %s",
                self->reported, published, self->counts[NCS_FATE_REFUSED],
                self->counts[NCS_FATE_UNKNOWN], self->last_drop);
}
