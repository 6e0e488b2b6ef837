/* The events that a consumer was owed and will not get: counting them, and reporting them to the
 * program. Everything here needs the client's lock.
 *
 * The service sends totals of what it has discarded, so a repeated message does no harm. It is told
 * in return how many of those the program has heard of, which never includes one whose callback is
 * still running. */
#ifndef CLIENT_LOSSES_H
#define CLIENT_LOSSES_H

#include "clients/c/core/attachment.h"

/* Arrays of counts are indexed by ncs_loss_reason. No reason is 0, so that place is used for the
 * gaps that the service reports during a session. NCS_LOSS_GAP counts those between sessions. */
enum { GAPS_IN_SESSION = 0, LOSS_REASONS = NCS_LOSS_FAILED + 1 };

typedef struct losses {
    /* Set by the consumer when it opens. */
    attachment *base;
    ncs_loss_fn *on_loss;

    uint64_t withheld[LOSS_REASONS];   /* discarded by the service, since it has had this place */
    uint64_t unreported[LOSS_REASONS]; /* until the loss callback has returned */
    bool in_inbox;                     /* an INBOX_LOSSES item will have those reported */
    char *gap_cause;                   /* of the last of GAPS_IN_SESSION, or NULL */

    /* Events that the program failed at, which the next turn reports; with the last cause, or NULL.
     */
    uint64_t failed[LOSS_REASONS];
    char *failure_cause[LOSS_REASONS];
    bool has_failed;
    /* With no loss callback: when NCS_LOSS_FAILED may next be logged, and the events since it was.
     */
    int64_t quiet_until;
    uint64_t unlogged;

    /* For ncs_consumer_stats. */
    uint64_t discarded, gaps;
    uint64_t skipped, skipped_before; /* a watcher's; the second in earlier sessions */
    uint64_t superseded;
    uint64_t superseded_total; /* the service's for this place, as far as it is counted here */
} losses;

void losses_free(losses *self);

/* Takes in the service's totals. The caller has made sure of an INBOX_LOSSES item. */
void losses_take_totals(losses *self, const Ncs__Losses *totals);

/* The same for a watcher, which is owed nothing and only counts what passed it by. */
void losses_take_skipped(losses *self, const Ncs__Losses *totals);

/* The same for the events that newer ones have replaced, which are only counted too. */
void losses_take_superseded(losses *self, const Ncs__Superseded *sent);

void losses_note_attached(losses *self, const Ncs__Attached *answer, bool new_session, bool gap);

/* The INBOX_LOSSES item is being acted on, so later losses need another. */
static inline void losses_begin_reports(losses *self) {
    self->in_inbox = false;
}

/* Counts a loss and, unless `quietly`, reports it, releasing the lock for that. A count of 0 is a
 * gap. `detail` may be NULL. */
void losses_report(losses *self, ncs_loss_reason reason, uint64_t count, const char *detail,
                   bool quietly);

/* The same for `count` of those in unreported[index]. */
void losses_report_withheld(losses *self, int index, uint64_t count);

/* Notes a failure of the program's, from a call that must run none of its code. */
void losses_add_failure(losses *self, ncs_loss_reason reason, const char *cause);
/* Reports those, as losses_report does. */
void losses_report_failures(losses *self, bool quietly);

/* Writes what the program has heard of into an acknowledgement. */
void losses_to_wire(const losses *self, Ncs__Ack *ack);

#endif
