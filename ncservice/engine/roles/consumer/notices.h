/* What a consumer is told besides events: its losses, an operator's orders, and filters that
 * failed. Only the functions here change it.
 *
 * Each notice states a total or a standing fact, so one that is lost with its connection is made
 * good by sending it again. A loss counts as told only once the consumer says so. */
#ifndef ENGINE_NOTICES_H
#define ENGINE_NOTICES_H

#include "ncservice/engine/roles/consumer/flight.h"

/* The kinds of loss: each reason for a discard, and gaps. */
enum { LOSS_GAPS = DISCARD_REASONS, LOSS_KINDS };

typedef struct notices {
    subscriber *owner;
    flight *flight;
    const selector *filters; /* whose failures it hears of */

    uint64_t gaps;
    char *gap_cause;           /* of the last, or NULL */
    bool lost_place;           /* in a restart, and it has yet to confirm that it knows */
    uint64_t told[LOSS_KINDS]; /* never more than its totals */
    uint64_t last_sum;         /* of the totals in the last notice on this connection */
    timer pause;               /* before the next */
    bool order_untold;
    uint64_t superseded_told; /* on this connection */
    timer superseded_pause;

    /* Each of a group's losses is told to one of its workers. */

    struct notices *group;         /* a worker's, while it is in one */
    uint64_t assigned[LOSS_KINDS]; /* by this group, or to this worker */
} notices;

void notices_init(notices *self, subscriber *owner, flight *sending);
void notices_free(notices *self);

/* Sends what is new. Losses are told at most ten times a second, unless it is `urgent`. */
void notices_send(notices *self, bool urgent);
/* Sends the total of superseded events if it is new, which notices_send does only once a second. */
void notices_send_superseded(notices *self);
void notices_take_ack(notices *self, const Ncs__Ack *ack);
/* The connection is gone, so the next is told everything afresh. */
void notices_reset(notices *self);

/* An operator has suspended or resumed it. */
void notices_send_order(notices *self);
/* It has lost events, and nobody knows how many. */
void notices_add_gap(notices *self, const char *cause);
/* Whether it must be told, when it returns, that a restart cost it its place. */
void notices_set_lost_place(notices *self, bool lost);

/* The totals that it has confirmed. */
Ncs__Losses notices_told(const notices *self);
/* How many losses of that kind it is still to be told of. */
uint64_t notices_untold(const notices *self, int kind);

/* Starts a new worker's totals where its client has them. */
void notices_join_group(notices *self, notices *group, const Ncs__Ack *ack);
/* The worker hears of the failures of these filters from now on, or with NULL of its own. */
void notices_follow_filters(notices *self, const selector *filters);
/* Has the worker told the losses of its group that no worker has been given yet. */
void notices_assign_new(notices *self);
/* Gives back to the group what the worker leaves untold. */
void notices_leave_group(notices *self);

/* Its part of a consumer's stored record. The first borrows from it. */
void notices_store(notices *self, Ncs__StoredConsumerProgress *record);
void notices_restore(notices *self, const Ncs__StoredConsumerProgress *record);

#endif
