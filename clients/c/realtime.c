/* The public calls of a real-time supplier that may wait: opening, declaring, flushing, closing. */
#include "clients/c/supplier/forwarding.h"

#include <stdlib.h>

#include "base/name.h"
#include "base/units.h"

enum {
    DEFAULT_CAPACITY = 4096,
    DEFAULT_MAX_EVENT_SIZE = 1024,
    DEFAULT_BUFFER_SIZE = 1024 * 1024,
    DEFAULT_SEND_INTERVAL_MS = 1,
};

/* Declaring */

static ncs_status declare(ncs_supplier *self, const ProtobufCMessageDescriptor *descriptor,
                          const ncs_type *type, const char *domain) {
    type_offer *offer = NULL;
    attachment_enter(&self->base);
    call_deadline deadline = client_deadline(self->base.client, self->timeout_ms);
    deadline.last_progress = &self->base.last_progress;
    ncs_status status = supplier_check_open(self);
    if (!status)
        status =
            offers_find(&self->offers, descriptor, type, domain ? domain : DEFAULT_DOMAIN, &offer);
    if (!status && offer->state != OFFER_ACCEPTED) sending_offer(&self->sending, offer);
    if (!status) status = supplier_await_offer(self, offer, &deadline);
    if (!status) status = offer_check(offer);
    if (!status) status = supplier_check_open(self);
    if (!status) status = offer_index_add(&self->index, descriptor, type, offer);
    attachment_leave(&self->base);
    return status;
}

ncs_status ncs_realtime_declare(ncs_realtime *supplier,
                                const ProtobufCMessageDescriptor *descriptor, const char *domain) {
    REQUIRE(supplier);
    REQUIRE(descriptor);
    return declare(&supplier->supplier, descriptor, NULL, domain);
}

ncs_status ncs_realtime_declare_bytes(ncs_realtime *supplier, const ncs_type *type,
                                      const char *domain) {
    REQUIRE(supplier);
    REQUIRE(type);
    return declare(&supplier->supplier, NULL, type, domain);
}

/* Flushing and finishing */

/* The calling thread forwards the events itself, so it does not depend on the sending thread, whose
 * priority is low. */
static ncs_status flush(ncs_realtime *self, call_deadline deadline) {
    uint64_t last = atomic_load(&self->ring.tail);
    for (;;) {
        forwarding_run(self);
        forwarding_note_drops(self);
        if (self->supplier.outbox.published >= last)
            return supplier_flush(&self->supplier, deadline);
        ncs_status status = supplier_await_progress(&self->supplier, &deadline);
        if (status) return status;
    }
}

ncs_status ncs_realtime_flush(ncs_realtime *supplier, int timeout_ms) {
    REQUIRE(supplier);
    attachment *base = &supplier->supplier.base;
    attachment_enter(base);
    ncs_status status = flush(supplier, client_deadline(base->client, timeout_ms));
    attachment_leave(base);
    return status;
}

ncs_status ncs_realtime_finish(ncs_realtime *supplier, int timeout_ms) {
    REQUIRE(supplier);
    attachment *base = &supplier->supplier.base;
    attachment_enter(base);
    forwarding_end(supplier);
    ncs_status status = supplier_finish(&supplier->supplier, timeout_ms);
    attachment_leave(base);
    return status;
}

ncs_status ncs_realtime_get_stats(ncs_realtime *supplier, ncs_realtime_stats *stats) {
    REQUIRE(supplier);
    REQUIRE(stats);
    ncs_supplier *inner = &supplier->supplier;
    attachment_enter(&inner->base);
    forwarding_note_drops(supplier);
    uint64_t published = atomic_load(&supplier->ring.tail);
    ncs_realtime_stats ours = {
        .published = published,
        .accepted = inner->fates.counts[NCS_FATE_ACCEPTED],
        .refused = inner->fates.counts[NCS_FATE_REFUSED],
        .unknown = inner->fates.counts[NCS_FATE_UNKNOWN],
        .queue_length = MIN(published - inner->outbox.published, ring_length(&supplier->ring)),
        .dropped = supplier->dropped,
        .rejected = atomic_load(&supplier->rejected),
    };
    ours.pending = published - ours.accepted - ours.refused - ours.unknown;
    attachment_leave(&inner->base);
    return options_write(stats, &ours, sizeof ours);
}

/* Life */

static void copy_settings(attachment *base) {
    ncs_realtime *self = realtime_of(base);
    atomic_store(&self->start_time_supported, base->settings->start_time_supported);
    atomic_store(&self->stop_time_supported, base->settings->stop_time_supported);
}

static void interrupted(attachment *base) {
    supplier_interrupted(base);
    if (base->phase == PHASE_ENDED) forwarding_end(realtime_of(base));
}

static ncs_status close_realtime(attachment *base) {
    ncs_realtime *self = realtime_of(base);
    forwarding_end(self);
    failure outcome = failure_keep(supplier_close(base));
    call_deadline deadline = client_deadline(base->client, base->client->timeout_ms);
    client_thread_join(base->client, &self->sender, &deadline);
    return failure_restore(&outcome);
}

static void destroy(attachment *base) {
    ring_free(&realtime_of(base)->ring);
    supplier_destroy(base);
}

static const attachment_kind realtime_kind = {
    .attach = supplier_attach,
    .attached = supplier_attached,
    .notice = supplier_notice,
    .expects_traffic = supplier_expects_traffic,
    .reconfigured = copy_settings,
    .interrupted = interrupted,
    .close = close_realtime,
    .help_close = supplier_help_close,
    .destroy = destroy,
};

static ncs_status choose(ncs_realtime_options *chosen, const ncs_realtime_options *given) {
    ncs_status status = options_read(chosen, sizeof *chosen, given);
    if (status) return status;
    if (!chosen->capacity) chosen->capacity = DEFAULT_CAPACITY;
    if (!chosen->max_event_size) chosen->max_event_size = DEFAULT_MAX_EVENT_SIZE;
    if (!chosen->overflow) chosen->overflow = NCS_OVERFLOW_REJECT_NEW;
    if (!chosen->send_interval_ms) chosen->send_interval_ms = DEFAULT_SEND_INTERVAL_MS;
    if (!chosen->buffer_size) chosen->buffer_size = DEFAULT_BUFFER_SIZE;
    if (chosen->capacity < 2 || chosen->capacity > RING_MAX_CAPACITY)
        return fail(NCS_INVALID, "capacity must be from 2 to %d events", RING_MAX_CAPACITY);
    if (chosen->max_event_size > BASIC_EVENT_SIZE)
        return fail(NCS_INVALID, "max_event_size may be %s at most",
                    format_size(BASIC_EVENT_SIZE).text);
    if (chosen->overflow != NCS_OVERFLOW_REJECT_NEW && chosen->overflow != NCS_OVERFLOW_DROP_OLDEST)
        return fail(NCS_INVALID,
                    "overflow must be NCS_OVERFLOW_REJECT_NEW or NCS_OVERFLOW_DROP_OLDEST");
    if (chosen->send_interval_ms < 0)
        return fail(NCS_INVALID, "send_interval_ms may not be negative");
    return NCS_OK;
}

/* Takes the supplier over, and frees it on failure. */
static ncs_status start(ncs_realtime *self, const char *channel, const char *name) {
    attachment *base = &self->supplier.base;
    ncs_status status = attachment_open(base, channel, name);
    if (status) return status;
    status = self->max_event_size > base->settings->max_event_size
                 ? fail(NCS_TOO_LARGE, "max_event_size may be %s at most on channel \"%s\"",
                        format_size(base->settings->max_event_size).text, channel)
                 : forwarding_start(self);
    if (!status) return NCS_OK;
    failure cause = failure_keep(status);
    attachment_close(base);
    attachment_release(base);
    return failure_restore(&cause);
}

ncs_status ncs_realtime_open(ncs_client *client, const char *channel,
                             const ncs_realtime_options *options, ncs_realtime **supplier) {
    REQUIRE(supplier);
    *supplier = NULL;
    REQUIRE(client);
    ncs_realtime_options chosen = {0};
    ncs_status status = choose(&chosen, options);
    if (status) return status;
    ncs_realtime *self = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    status = ring_init(&self->ring, chosen.capacity, sizeof(staged_event) + chosen.max_event_size);
    if (status) {
        free(self);
        return status;
    }
    self->max_event_size = chosen.max_event_size;
    self->drop_oldest = chosen.overflow == NCS_OVERFLOW_DROP_OLDEST;
    self->send_interval = chosen.send_interval_ms * MILLISECOND;
    supplier_init(&self->supplier, client, &realtime_kind,
                  &(ncs_supplier_options){.buffer_size = chosen.buffer_size,
                                          .timeout_ms = chosen.timeout_ms,
                                          .on_state = chosen.on_state,
                                          .on_fate = chosen.on_fate,
                                          .on_queued = chosen.on_queued,
                                          .user = chosen.user});
    client_enter(client);
    status = start(self, channel, chosen.name);
    client_leave(client);
    if (!status) *supplier = self;
    return status;
}

ncs_status ncs_realtime_close(ncs_realtime **supplier) {
    if (!supplier || !*supplier) return NCS_OK;
    attachment *base = &(*supplier)->supplier.base;
    *supplier = NULL;
    return attachment_close_handle(base);
}
