/* The public calls of an ordinary supplier.
 *
 * Threads that publish through one client share its lock, so no event is packed while that is held.
 * A small event is packed first, on the stack, and copied into the outbox under the lock. A large
 * one takes its place in the outbox first, and is packed straight into it with the lock released.
 * The copy costs a small event less than locking twice would, and a large event more.
 *
 * A very large opaque body goes into a buffer in shared memory, which then becomes its batch. */
#include <stdlib.h>

#include "base/units.h"
#include "clients/c/core/body_buffer.h"
#include "clients/c/supplier/outgoing.h"
#include "clients/c/supplier/supplier.h"

enum { SMALL_EVENT_SIZE = 4096 };

/* Publishing */

static inline ncs_status check_allowed(const ncs_supplier *self, const outgoing_event *next) {
    ncs_status status = supplier_check_open(self);
    if (status || !next->envelope_size) return status;
    return envelope_check_allowed(next->envelope, self->base.settings, self->base.channel);
}

/* For the first event of a type and domain. It takes the lock itself. */
static ncs_status offer_type(ncs_supplier *self, outgoing_event *next) {
    const ProtobufCMessageDescriptor *descriptor = outgoing_descriptor(next);
    client_lock(self->base.client);
    ncs_status status = check_allowed(self, next);
    if (!status)
        status = offers_find(&self->offers, descriptor, next->type, next->domain, &next->offer);
    if (!status && next->offer->state != OFFER_ACCEPTED) sending_offer(&self->sending, next->offer);
    if (!status) status = offer_index_add(&self->index, descriptor, next->type, next->offer);
    client_unlock(self->base.client);
    return status;
}

static bool has_room(const ncs_supplier *self, const outgoing_event *next) {
    size_t size = batch_record_size(next->envelope_size, next->body_size);
    return !self->outbox.bytes || self->outbox.bytes + size <= self->sending.buffer_size;
}

/* Waits until the service has answered the event's offer, and the buffer has room for it. */
static ncs_status await_room(ncs_supplier *self, const outgoing_event *next) {
    call_deadline deadline = client_deadline(self->base.client, self->timeout_ms);
    deadline.last_progress = &self->base.last_progress;
    ncs_status status = supplier_await_offer(self, next->offer, &deadline);
    while (!status && !has_room(self, next) && next->offer->state != OFFER_REFUSED)
        status = supplier_await_progress(self, &deadline);
    if (!status) status = supplier_check_open(self);
    return status ? status : offer_check(next->offer);
}

static ncs_status refuse_size(const ncs_supplier *self, size_t size) {
    size_t limit = supplier_max_event_size(self);
    const char *remedy =
        self->base.client->broker ? "; a larger local_memory raises it"
        : limit == BASIC_EVENT_SIZE
            ? "; a larger --memory of the service raises it, unless the channel is stored in etcd"
            : "; a larger --memory of the service raises it";
    return fail(NCS_TOO_LARGE, "an event of %zu bytes is past the limit of %s%s", size,
                format_size(limit).text,
                limit < BASIC_EVENT_SIZE    ? " on a channel that is stored in etcd"
                : size > NCS_MAX_EVENT_SIZE ? ""
                                            : remedy);
}

static ncs_status admit(ncs_supplier *self, const outgoing_event *next) {
    if (!outgoing_fits(next, supplier_max_event_size(self)))
        return refuse_size(self, outgoing_size(next));
    if (next->offer->state == OFFER_ACCEPTED && has_room(self, next)) return NCS_OK;
    return await_room(self, next);
}

static void pack_in_outbox(ncs_supplier *self, const outgoing_event *next, uint8_t *at) {
    outbox_writer writer;
    outbox_begin_write(&self->outbox, &writer);
    client_unlock(self->base.client);
    outgoing_pack(next, at);
    client_lock(self->base.client);
    outbox_end_write(&writer);
}

static void log_published(const attachment *base, const outgoing_event *next, uint64_t count) {
    client_unlock(base->client);
    log_write(&base->client->log, NCS_LOG_INFO, PUBLISHED_LOG_FORMAT, base->name,
              ncs_type_name(next->offer->type), count, base->channel);
    client_lock(base->client);
}

/* Whether its body stays in the frame that was lent for it. */
static bool stays_in_place(const outgoing_event *next) {
    return next->lent && next->body_size >= WORTH_SHARING && !type_root(next->type) &&
           BATCH_HEADER_SIZE + batch_record_size(next->envelope_size, 0) <= SHARED_HEADROOM;
}

/* `packed` is the event's envelope and body, or NULL if they have yet to be packed. */
static ncs_status append(ncs_supplier *self, outgoing_event *next, const void *packed) {
    _Atomic uint64_t *count = next->offer->count;
    event_record event = {.offer = next->offer->id,
                          .time = next->time,
                          .count = atomic_load_explicit(count, memory_order_relaxed) + 1,
                          .envelope_size = next->envelope_size,
                          .body_size = next->body_size};
    bool alone = sending_is_idle(&self->sending);
    if (stays_in_place(next)) {
        if (!outbox_open_batch_in(&self->outbox, next->lent, next->envelope_size))
            return fail_memory();
        next->body = NULL;
    }
    uint8_t *at = outbox_append(&self->outbox, &event, alone);
    if (!at) return fail_memory();
    atomic_store_explicit(count, event.count, memory_order_relaxed);
    uint64_t number = self->outbox.published;
    if (next->number) *next->number = number;
    if (alone) sending_choose_delayed_ack(&self->sending, event.time);
    if (self->on_queued) sending_report_queued(&self->sending, number, number);
    if (packed)
        memcpy(at, packed, outgoing_size(next));
    else
        pack_in_outbox(self, next, at);
    /* The first event of a batch means that the batch before has just been sealed. And packing in
     * the outbox may have held a batch back. */
    if (alone || event.index == 0 || !packed) sending_run(&self->sending);
    if (self->base.settings->integration_logs) log_published(&self->base, next, event.count);
    return NCS_OK;
}

static ncs_status pack_and_append(ncs_supplier *self, outgoing_event *next) {
    /* Before the lock is taken. A small body of bytes with no envelope needs no packing. */
    bool ready = !next->message && !next->envelope_size && next->body_size <= SMALL_EVENT_SIZE;
    if (!ready) supplier_begin_packing(self);
    next->offer =
        offer_index_find(&self->index, outgoing_descriptor(next), next->type, next->domain);
    bool is_new = !next->offer;
    ncs_status status = is_new ? offer_type(self, next) : NCS_OK;
    if (!status) status = outgoing_measure(next);
    uint8_t room[SMALL_EVENT_SIZE];
    const void *packed = NULL;
    if (ready) {
        packed = next->body ? next->body : "";
    } else if (!status && outgoing_fits(next, sizeof room)) {
        outgoing_pack(next, room);
        packed = room;
    }

    attachment_enter(&self->base);
    if (!ready) supplier_end_packing(self);
    ncs_status refusal = check_allowed(self, next);
    if (refusal) status = refusal;
    /* A schema that was refused before may no longer conflict. */
    if (!status && !is_new && next->offer->state != OFFER_ACCEPTED)
        sending_offer(&self->sending, next->offer);
    if (!status) status = admit(self, next);
    if (!status) status = append(self, next, packed);
    attachment_leave(&self->base);
    return status;
}

/* It is separate so that only calls with options pay for the envelope's room on the stack. */
static ncs_status publish_with(ncs_supplier *self, outgoing_event *next,
                               const ncs_publish_options *options) {
    envelope_draft room;
    ncs_status status = outgoing_read_options(next, options, &room, false);
    return status ? status : pack_and_append(self, next);
}

static inline ncs_status publish(ncs_supplier *self, outgoing_event *next,
                                 const ncs_publish_options *options) {
    return options ? publish_with(self, next, options) : pack_and_append(self, next);
}

ncs_status ncs_publish(ncs_supplier *supplier, const ProtobufCMessage *message,
                       const ncs_publish_options *options) {
    REQUIRE(supplier);
    REQUIRE(message);
    ncs_status status = outgoing_check_message(message);
    if (status) return status;
    outgoing_event next = outgoing_start(message, NULL, NULL, 0);
    return publish(supplier, &next, options);
}

/* It holds references throughout, as another thread may close the supplier during the copy. */
static ncs_status publish_shared(ncs_supplier *self, outgoing_event *next,
                                 const ncs_publish_options *options) {
    attachment_enter(&self->base);
    blob *lent = next->lent = outgoing_fits(next, supplier_max_event_size(self))
                                  ? supplier_lend(self, next->body_size)
                                  : NULL;
    client_unlock(self->base.client);
    if (lent) next->body = memcpy(lent->data, next->body, next->body_size);
    ncs_status status = publish(self, next, options);
    blob_release(lent);
    client_lock(self->base.client);
    attachment_leave(&self->base);
    return status;
}

ncs_status ncs_publish_bytes(ncs_supplier *supplier, const ncs_type *type, const void *body,
                             size_t size, const ncs_publish_options *options) {
    REQUIRE(supplier);
    REQUIRE(type);
    if (size) REQUIRE(body);
    outgoing_event next = outgoing_start(NULL, type, body, size);
    return size < WORTH_SHARING || type_root(type) ? publish(supplier, &next, options)
                                                   : publish_shared(supplier, &next, options);
}

/* Borrowed buffers */

static ncs_status borrow(ncs_supplier *self, size_t size, ncs_buffer **borrowed) {
    ncs_status status = supplier_check_open(self);
    if (status) return status;
    if (size > supplier_max_event_size(self)) return refuse_size(self, size);
    blob *lent = supplier_lend(self, size);
    status = body_buffer_new(lent, lent ? lent->data : NULL, size, borrowed);
    if (!status) (*borrowed)->lender = self->base.identity;
    blob_release(lent);
    return status;
}

ncs_status ncs_supplier_borrow(ncs_supplier *supplier, size_t size, ncs_buffer **borrowed) {
    REQUIRE(borrowed);
    *borrowed = NULL;
    REQUIRE(supplier);
    attachment_enter(&supplier->base);
    ncs_status status = borrow(supplier, size, borrowed);
    attachment_leave(&supplier->base);
    return status;
}

ncs_status ncs_publish_buffer(ncs_supplier *supplier, const ncs_type *type, ncs_buffer *filled,
                              const ncs_publish_options *options) {
    REQUIRE(supplier);
    REQUIRE(type);
    REQUIRE(filled);
    if (!identity_equal(&filled->lender, &supplier->base.identity))
        return fail(NCS_INVALID, "the buffer was not borrowed from this supplier");
    if (atomic_exchange(&filled->published, true))
        return fail(NCS_INVALID, "the buffer has been published; borrow one for each event");
    outgoing_event next = outgoing_start(NULL, type, filled->data, filled->size);
    next.lent = filled->frame;
    ncs_status status = publish(supplier, &next, options);
    if (status) atomic_store(&filled->published, false);
    return status;
}

/* Flushing and finishing */

ncs_status ncs_flush(ncs_supplier *supplier, int timeout_ms) {
    REQUIRE(supplier);
    attachment_enter(&supplier->base);
    ncs_status status =
        supplier_flush(supplier, client_deadline(supplier->base.client, timeout_ms));
    attachment_leave(&supplier->base);
    return status;
}

ncs_status ncs_supplier_finish(ncs_supplier *supplier, int timeout_ms) {
    REQUIRE(supplier);
    attachment_enter(&supplier->base);
    ncs_status status = supplier_finish(supplier, timeout_ms);
    attachment_leave(&supplier->base);
    return status;
}

ncs_status ncs_supplier_await_worker(ncs_supplier *supplier, int timeout_ms) {
    REQUIRE(supplier);
    if (!*supplier->sending.group)
        return fail(NCS_INVALID, "the supplier was opened with no `group`");
    attachment *base = &supplier->base;
    attachment_enter(base);
    call_deadline deadline = client_deadline(base->client, timeout_ms);
    ncs_status status = NCS_OK;
    while (!status && !sending_has_worker(&supplier->sending))
        status = base->phase == PHASE_ATTACHED ? client_wait(base->client, &deadline)
                                               : attachment_await(base, &deadline);
    if (status == NCS_TIMEOUT)
        error_set("no worker of group \"%s\" on channel \"%s\" became ready %s",
                  supplier->sending.group, base->channel, ncs_last_error());
    attachment_leave(base);
    return status;
}

size_t ncs_supplier_max_event_size(ncs_supplier *supplier) {
    attachment_enter(&supplier->base);
    size_t size = supplier_max_event_size(supplier);
    attachment_leave(&supplier->base);
    return size;
}

ncs_status ncs_supplier_get_stats(ncs_supplier *supplier, ncs_supplier_stats *stats) {
    REQUIRE(supplier);
    REQUIRE(stats);
    attachment_enter(&supplier->base);
    ncs_supplier_stats ours = {
        .published = supplier->outbox.published,
        .accepted = supplier->fates.counts[NCS_FATE_ACCEPTED],
        .refused = supplier->fates.counts[NCS_FATE_REFUSED],
        .unknown = supplier->fates.counts[NCS_FATE_UNKNOWN],
        .pending = supplier_pending(supplier),
    };
    attachment_leave(&supplier->base);
    return options_write(stats, &ours, sizeof ours);
}

/* Opening and closing */

ncs_status ncs_supplier_open(ncs_client *client, const char *channel,
                             const ncs_supplier_options *options, ncs_supplier **supplier) {
    REQUIRE(supplier);
    *supplier = NULL;
    REQUIRE(client);
    ncs_supplier_options chosen = {0};
    ncs_status status = options_read(&chosen, sizeof chosen, options);
    if (status) return status;
    if (chosen.group && name_check_word("group name", chosen.group)) return NCS_INVALID;
    ncs_supplier *self = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    supplier_init(self, client, &supplier_kind, &chosen);
    client_enter(client);
    status = attachment_open(&self->base, channel, chosen.name);
    client_leave(client);
    if (!status) *supplier = self;
    return status;
}

ncs_status ncs_supplier_close(ncs_supplier **supplier) {
    if (!supplier || !*supplier) return NCS_OK;
    attachment *base = &(*supplier)->base;
    *supplier = NULL;
    return attachment_close_handle(base);
}
