/* The calls of a real-time supplier that never wait. Nothing here, nor anything that it calls, may
 * take a lock, allocate or make a system call, even on the way to an error. */
#include <ncs/binding.h>

#include "clients/c/supplier/forwarding.h"
#include "clients/c/supplier/outgoing.h"

/* Encodes a body straight into the ring; see ncs_realtime_publish_in_place. */
typedef struct body_writer {
    void (*write)(uint8_t *body, const void *source);
    const void *source;
} body_writer;

static ncs_status fail_sealed(const ncs_realtime *self) {
    return fail(NCS_CLOSED, "the supplier has left channel \"%s\"", self->supplier.base.channel);
}

static ncs_status check_envelope(const ncs_realtime *self, const outgoing_event *next) {
    Ncs__ClientSettings settings = NCS__CLIENT_SETTINGS__INIT;
    settings.start_time_supported = atomic_load(&self->start_time_supported);
    settings.stop_time_supported = atomic_load(&self->stop_time_supported);
    return envelope_check_allowed(next->envelope, &settings, self->supplier.base.channel);
}

static ncs_status find_offer(ncs_realtime *self, outgoing_event *next) {
    const ProtobufCMessageDescriptor *descriptor = outgoing_descriptor(next);
    next->offer = offer_index_find(&self->supplier.index, descriptor, next->type, next->domain);
    if (next->offer) return NCS_OK;
    const char *name = descriptor ? descriptor->name : ncs_type_name(next->type);
    return fail(NCS_NOT_FOUND, "%s is not declared in domain \"%s\"; call ncs_realtime_declare%s",
                name ? name : "the type", next->domain, descriptor ? "" : "_bytes");
}

static ncs_status fill_slot(const outgoing_event *next, const body_writer *writer,
                            staged_event *slot) {
    if (writer) {
        uint8_t *body = slot->bytes + next->envelope_size;
        writer->write(body, writer->source);
        ncs_status status = next->offer->may_nest_too_deep
                                ? type_check_depth(next->type, body, next->body_size)
                                : NCS_OK;
        if (status) return status;
    }
    slot->offer = next->offer;
    slot->time = next->time;
    slot->count = atomic_fetch_add(next->offer->count, 1) + 1;
    slot->envelope_size = (uint32_t)next->envelope_size;
    slot->body_size = (uint32_t)next->body_size;
    outgoing_pack(next, slot->bytes);
    return NCS_OK;
}

static ncs_status publish(ncs_realtime *self, outgoing_event *next, const body_writer *writer,
                          const ncs_publish_options *options) {
    if (atomic_load(&self->sealed)) return fail_sealed(self);
    envelope_draft envelope_room;
    ncs_status status =
        options ? outgoing_read_options(next, options, &envelope_room, true) : NCS_OK;
    if (!status && next->envelope_size) status = check_envelope(self, next);
    if (!status) status = find_offer(self, next);
    if (!status && !writer) status = outgoing_measure(next);
    if (status) return status;
    if (!outgoing_fits(next, self->max_event_size))
        return fail(NCS_TOO_LARGE,
                    "an event of %zu bytes is past the supplier's max_event_size of %zu",
                    outgoing_size(next), self->max_event_size);

    /* The slot is claimed only now, so that a faulty event pushes no good one out. */
    staged_event *slot = ring_claim(&self->ring, self->drop_oldest);
    if (!slot) {
        atomic_fetch_add(&self->rejected, 1);
        return fail(NCS_FULL, "the ring is full; raise its capacity");
    }
    status = fill_slot(next, writer, slot);
    uint64_t number = status ? 0 : ring_push(&self->ring, slot);
    if (!number) {
        ring_release(&self->ring, slot);
        return status ? status : fail_sealed(self);
    }
    if (next->number) *next->number = number;
    return NCS_OK;
}

ncs_status ncs_realtime_publish(ncs_realtime *supplier, const ProtobufCMessage *message,
                                const ncs_publish_options *options) {
    REQUIRE(supplier);
    REQUIRE(message);
    ncs_status status = outgoing_check_message(message);
    if (status) return status;
    outgoing_event next = outgoing_start(message, NULL, NULL, 0);
    return publish(supplier, &next, NULL, options);
}

ncs_status ncs_realtime_publish_bytes(ncs_realtime *supplier, const ncs_type *type,
                                      const void *body, size_t size,
                                      const ncs_publish_options *options) {
    REQUIRE(supplier);
    REQUIRE(type);
    if (size) REQUIRE(body);
    outgoing_event next = outgoing_start(NULL, type, body, size);
    return publish(supplier, &next, NULL, options);
}

ncs_status ncs_realtime_publish_in_place(ncs_realtime *supplier, const ncs_type *type, size_t size,
                                         void (*write)(uint8_t *body, const void *source),
                                         const void *source, const ncs_publish_options *options) {
    REQUIRE(supplier);
    REQUIRE(type);
    REQUIRE(write);
    outgoing_event next = outgoing_start(NULL, type, NULL, size);
    return publish(supplier, &next, &(body_writer){write, source}, options);
}

size_t ncs_realtime_queue_length(const ncs_realtime *supplier) {
    return supplier ? ring_length(&supplier->ring) : 0;
}
