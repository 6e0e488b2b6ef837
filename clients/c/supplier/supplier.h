/* A supplier inside the library: its parts, and the steps that ordinary and real-time suppliers
 * share. The public calls are in ../publish.c and ../realtime*.c.
 *
 * Each part is changed only by its own file. Everything here needs the client's lock, unless it
 * says otherwise. */
#ifndef CLIENT_SUPPLIER_H
#define CLIENT_SUPPLIER_H

#include <inttypes.h>

#include "base/shared_memory.h"
#include "clients/c/supplier/offer_index.h"
#include "clients/c/supplier/open_requests.h"
#include "clients/c/supplier/sending.h"

/* The line for IntegrationLogs, from the supplier's name, the type, the count and the channel. */
#define PUBLISHED_LOG_FORMAT "supplier \"%s\" published %s number %" PRIu64 " on channel \"%s\""

struct ncs_supplier {
    attachment base;
    offers offers;
    outbox outbox;
    fates fates;
    sending sending;
    open_requests requests;
    shared_pool buffers;
    timer trimming; /* of those */

    ncs_fate_fn *on_fate;
    ncs_queued_fn *on_queued;
    int timeout_ms;
    bool finishing; /* it takes no more events */

    /* While these two differ, some publish call is packing and holds no reference yet. A close at
     * that time adds references on behalf of all such calls, and the last of them drops those. */
    atomic_size_t packing_begun;
    size_t packing_ended;
    bool kept_for_packing;

    offer_index index;
};

static inline ncs_supplier *supplier_of(const attachment *base) {
    return OWNER_OF(base, ncs_supplier, base);
}

/* Takes a zeroed struct, and needs no lock. */
void supplier_init(ncs_supplier *self, ncs_client *client, const attachment_kind *kind,
                   const ncs_supplier_options *options);

/* Keeps the supplier's memory valid, should another thread close it, without taking the lock. */
static inline void supplier_begin_packing(ncs_supplier *self) {
    atomic_fetch_add_explicit(&self->packing_begun, 1, memory_order_relaxed);
}

/* After attachment_enter, whose references take over. */
static inline void supplier_end_packing(ncs_supplier *self) {
    self->packing_ended++;
    if (!self->kept_for_packing || self->packing_ended != atomic_load(&self->packing_begun)) return;
    self->kept_for_packing = false;
    attachment_unretain(&self->base);
}

/* Fails if the supplier takes no more events. */
static inline ncs_status supplier_check_open(const ncs_supplier *self) {
    if (self->base.phase == PHASE_ENDED) return attachment_explain(&self->base);
    return self->finishing ? fail(NCS_CLOSED, "the supplier is closing") : NCS_OK;
}

/* How many events have no fate yet. */
static inline uint64_t supplier_pending(const ncs_supplier *self) {
    return self->outbox.published - self->fates.counts[NCS_FATE_ACCEPTED] -
           fates_dropped(&self->fates);
}

static inline size_t supplier_max_event_size(const ncs_supplier *self) {
    return MIN(self->base.settings->max_event_size, NCS_MAX_EVENT_SIZE);
}

/* As shared_pool_lend. */
blob *supplier_lend(ncs_supplier *self, size_t size);

/* For a poller: whether publishing would not wait, or would fail at once. */
bool supplier_is_ready(const ncs_supplier *self);

/* Waits for the service's answer to an offer, whatever that is. Running out of time is no failure:
 * events are then buffered, and refused later if the offer is. */
ncs_status supplier_await_offer(ncs_supplier *self, const type_offer *offer,
                                const call_deadline *deadline);

/* Waits for the service to take more. When time runs out, the error says what is in the way. */
ncs_status supplier_await_progress(ncs_supplier *self, const call_deadline *deadline);

/* The public calls of the same names. */
ncs_status supplier_flush(ncs_supplier *self, call_deadline deadline);
ncs_status supplier_finish(ncs_supplier *self, int timeout_ms);

/* An ordinary supplier's. A real-time supplier's passes most calls on to the same functions. */
extern const attachment_kind supplier_kind;

ncs_status supplier_attach(attachment *base, Ncs__Attach *attach);
ncs_status supplier_attached(attachment *base, const Ncs__Attached *answer, bool new_session);
ncs_status supplier_notice(attachment *base, Ncs__Response **notice);
bool supplier_expects_traffic(const attachment *base);
void supplier_interrupted(attachment *base);
ncs_status supplier_close(attachment *base);
void supplier_help_close(attachment *base);
void supplier_destroy(attachment *base);

#endif
