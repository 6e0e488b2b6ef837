/* Moving a supplier's events from its outbox to the service: offers, credit, and resending after an
 * outage. Everything here needs the client's lock.
 *
 * A batch leaves only while the supplier is attached, the service has answered every offer, and
 * `sent_bytes` stays within `credit`. */
#ifndef CLIENT_SENDING_H
#define CLIENT_SENDING_H

#include "base/name.h"
#include "clients/c/supplier/fates.h"
#include "clients/c/supplier/offers.h"
#include "clients/c/supplier/outbox.h"

/* Under load, events gather in a batch until fewer batches than this are unanswered. */
enum { SMALL_BATCHES_IN_FLIGHT = 2 };

typedef struct sending {
    /* Set by the supplier when it opens. */
    attachment *base;
    outbox *outbox;
    offers *offers;
    fates *fates;
    size_t buffer_size;            /* the most bytes in the outbox, unless it has only one event */
    char group[NAME_MAX_WORD + 1]; /* whose workers it waits for, or "" */

    bool stopped;                          /* for good */
    uint64_t sent_bytes, credit, demanded; /* bytes of batches on this connection */
    uint64_t worker_slots;                 /* how many events the group's workers have room for */
    int64_t last_alone;                    /* the time of the last event that left by itself */
    char held_back[ERROR_SIZE];            /* why the service withholds credit, or "" */
} sending;

/* Whether an event published now would leave by itself. */
static inline bool sending_is_idle(const sending *self) {
    return self->outbox->awaited < SMALL_BATCHES_IN_FLIGHT && self->base->phase == PHASE_ATTACHED &&
           list_is_empty(&self->outbox->unsent) && !self->offers->unanswered;
}

/* Whether one more event would find a worker of its group at once. */
bool sending_has_worker(const sending *self);

/* Sends what the connection and the credit allow. */
void sending_run(sending *self);

/* For an event just added that is to leave by itself: lets the service delay its answer, if nothing
 * will wait for that. */
void sending_choose_delayed_ack(sending *self, int64_t time);

/* The same however soon it follows the last, for a request: its caller waits for the reply. */
void sending_delay_ack_if_free(sending *self);

/* Sends the open batch too, and asks for any answer that the service is delaying. */
void sending_flush(sending *self);

/* Asks the service to check an offer, if the supplier is attached. */
void sending_offer(sending *self, type_offer *one);

/* If events cannot leave for now, these tell on_queued of those that it has not heard of: in a
 * range of numbers, or in the whole outbox. */
void sending_report_queued(sending *self, uint64_t first, uint64_t last);
void sending_report_all_queued(sending *self);

/* Leaves the channel, and gives every event that is still in the outbox its fate. `reason` is for
 * those that were not accepted. It waits for the service's answer. */
void sending_stop(sending *self, const call_deadline *deadline, const char *reason);

/* What the connection does; see attachment_kind. */
ncs_status sending_attach(sending *self, Ncs__Attach *attach);
ncs_status sending_attached(sending *self, const Ncs__Attached *answer, bool new_session);
void sending_take_progress(sending *self, const Ncs__Progress *progress);
void sending_interrupted(sending *self);

#endif
