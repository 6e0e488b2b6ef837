/* A supplier inside the library. sending.c moves its events to the service, and supplier.c has its
 * public calls. */
#ifndef CLIENT_SUPPLIER_H
#define CLIENT_SUPPLIER_H

#include "base/name.h"
#include "clients/c/core/attachment.h"
#include "clients/c/supplier/offers.h"
#include "clients/c/supplier/outbox.h"

struct ncs_supplier {
    attachment base;
    ncs_fate_fn *on_fate;
    ncs_queued_fn *on_queued;
    size_t buffer_size;
    char group[NAME_MAX_WORD + 1]; /* or "" */
    uint64_t worker_slots;
    int timeout_ms;

    offers offers;
    outbox outbox;
    bool finishing; /* it takes no more events */
    bool leaving;   /* it sends no more */

    /* Bytes of batches on this connection. */
    uint64_t sent_bytes, credit, demanded;
    int64_t last_alone;       /* the time of the last event that left by itself */
    char waiting[ERROR_SIZE]; /* why the service holds it back, or "" */

    uint64_t fates[NCS_FATE_UNKNOWN + 1];
    uint64_t reported;          /* how many of the dropped a flush has told of */
    char last_drop[ERROR_SIZE]; /* why the last was dropped */
    bool overflowed;            /* and whether that was for want of room */
    uint64_t last_queued;       /* the newest event that on_queued was told of */
};

/* Under load an event waits for company until fewer batches than this are unanswered. */
enum { SMALL_BATCHES_IN_FLIGHT = 2 };

static inline ncs_supplier *supplier_of(const attachment *base) {
    return OWNER_OF(base, ncs_supplier, base);
}

/* Whether an event published now would leave by itself. */
static inline bool sending_is_idle(const ncs_supplier *self) {
    return self->outbox.awaited < SMALL_BATCHES_IN_FLIGHT && self->base.phase == PHASE_ATTACHED &&
           list_is_empty(&self->outbox.unsent) && !self->offers.open;
}

/* For a supplier that is part of something larger. The first takes a zeroed struct, and needs no
 * lock. The others are the public calls of the same names. */
void supplier_init(ncs_supplier *self, ncs_client *client, const attachment_kind *kind,
                   const ncs_supplier_options *options);
ncs_status supplier_flush(ncs_supplier *self, call_deadline deadline);
ncs_status supplier_finish(ncs_supplier *self, int timeout_ms);
ncs_status supplier_close(attachment *base);

/* The `settle` of its attachment_kind. */
void supplier_settle(attachment *base);

/* Waits for the service to take more. When time runs out, the error says what is in the way. */
ncs_status supplier_await_progress(ncs_supplier *self, const call_deadline *deadline);

/* If events cannot leave for now, these tell on_queued of those that it has not heard of: in a
 * range of numbers, or in the whole outbox. */
void queued_tell(ncs_supplier *self, uint64_t first, uint64_t last);
void queued_tell_outbox(ncs_supplier *self);

/* Whether one more event would find a worker of its group at once. */
static inline bool sending_has_worker(const ncs_supplier *self) {
    uint64_t under_way = self->outbox.published + 1 - outbox_oldest(&self->outbox);
    return self->base.phase == PHASE_ATTACHED && self->worker_slots > under_way;
}

/* Sends what the connection and the credit allow. */
void sending_run(ncs_supplier *self);

/* For an event that is about to leave by itself: whether nothing will wait for its answer. */
bool sending_choose_delayed_ack(ncs_supplier *self, int64_t time);

/* Asks for any answer that the service is putting off. */
void sending_hurry(ncs_supplier *self);

/* Asks the service to judge an offer, if it is attached. */
void sending_offer(ncs_supplier *self, type_offer *one);

/* Its part of attachment_kind. */
ncs_status sending_attach(attachment *base, Ncs__Attach *attach);
ncs_status sending_attached(attachment *base, const Ncs__Attached *answer, bool new_session);
ncs_status sending_notice(attachment *base, Ncs__Response **notice);
bool sending_expects_traffic(const attachment *base);
void sending_interrupted(attachment *base);

#endif
