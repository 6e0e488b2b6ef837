/* The calls of a real-time supplier that never wait. Nothing here, nor anything that it calls, may
 * take a lock, allocate or make a system call, even on the way to an error. */
#include <ncs/binding.h>

#include "base/name.h"
#include "clients/c/core/envelope.h"
#include "clients/c/supplier/forwarding.h"
#include "schemas/nesting.h"
#include "schemas/type.h"

/* One publish call: either `message`, or `type` with `body`, which `write` encodes if it is set. */
typedef struct draft {
    const ProtobufCMessage *message;
    const ncs_type *type;
    const void *body;
    void (*write)(uint8_t *body, const void *source);
    size_t body_size, envelope_size;
    envelope_draft *extras;
    const declared_type *declaration;
    int64_t time;
} draft;

/* timegm, which reading a date needs, locks the C library's time zone. */
static ncs_status check_no_dates(const ncs_publish_options *options) {
    for (size_t i = 0; options->header && i < MIN(options->header_count, MAX_PROPERTIES); i++) {
        const ncs_property *each = &options->header[i];
        if (each->kind == NCS_STRING && each->name &&
            envelope_header_kind(each->name) == HEADER_IS_TIME)
            return fail(NCS_INVALID, "a real-time supplier takes %s as nanoseconds since 1970 UTC",
                        each->name);
    }
    return NCS_OK;
}

static ncs_status draft_envelope(const ncs_realtime *self, const ncs_publish_options *options,
                                 draft *next) {
    ncs_status status = check_no_dates(options);
    if (!status) status = envelope_draft_from(options, next->extras, &next->envelope_size);
    if (status || !next->envelope_size) return status;
    Ncs__ClientSettings settings = NCS__CLIENT_SETTINGS__INIT;
    settings.start_time_supported = atomic_load(&self->start_time_supported);
    settings.stop_time_supported = atomic_load(&self->stop_time_supported);
    return envelope_check_allowed(next->extras, &settings, self->supplier.base.channel);
}

static ncs_status find_declaration(const ncs_realtime *self, const char *domain, draft *next) {
    const ProtobufCMessageDescriptor *descriptor = next->message ? next->message->descriptor : NULL;
    next->declaration = declared_find(&self->types, descriptor, next->type, domain);
    if (next->declaration) return NCS_OK;
    const char *name = descriptor ? descriptor->name : ncs_type_name(next->type);
    return fail(NCS_NOT_FOUND, "%s is not declared in domain \"%s\"; call ncs_realtime_declare%s",
                name ? name : "the type", domain, descriptor ? "" : "_bytes");
}

static ncs_status measure(const ncs_realtime *self, draft *next) {
    ncs_status status = NCS_OK;
    if (next->declaration->offer->may_nest_too_deep && !next->write)
        status = next->message ? nesting_check(next->message)
                               : type_check_depth(next->type, next->body, next->body_size);
    if (status) return status;
    if (next->message) next->body_size = protobuf_c_message_get_packed_size(next->message);
    size_t size = next->body_size + next->envelope_size;
    if (next->body_size <= self->max_event_size && size <= self->max_event_size) return NCS_OK;
    return fail(NCS_TOO_LARGE, "an event of %zu bytes is past the supplier's max_event_size of %zu",
                size, self->max_event_size);
}

static ncs_status write_in_place(const draft *next, staged_event *slot) {
    uint8_t *body = slot->bytes + next->envelope_size;
    next->write(body, next->body);
    if (!next->declaration->offer->may_nest_too_deep) return NCS_OK;
    return type_check_depth(next->type, body, next->body_size);
}

static void stage(const draft *next, staged_event *slot) {
    slot->offer = next->declaration->offer;
    slot->time = next->time;
    slot->count = atomic_fetch_add(next->declaration->count, 1) + 1;
    slot->envelope_size = (uint32_t)next->envelope_size;
    slot->body_size = (uint32_t)next->body_size;
    if (next->envelope_size) ncs__envelope__pack(&next->extras->message, slot->bytes);
    if (next->message)
        protobuf_c_message_pack(next->message, slot->bytes + next->envelope_size);
    else if (next->body_size && !next->write)
        memcpy(slot->bytes + next->envelope_size, next->body, next->body_size);
}

static ncs_status fail_sealed(const ncs_realtime *self) {
    return fail(NCS_CLOSED, "the supplier has left channel \"%s\"", self->supplier.base.channel);
}

static ncs_status publish(ncs_realtime *self, draft *next, const ncs_publish_options *given) {
    next->time = clock_utc();
    if (atomic_load(&self->sealed)) return fail_sealed(self);
    ncs_publish_options options = {0};
    ncs_status status = given ? options_read(&options, sizeof options, given) : NCS_OK;
    if (!status && given) status = draft_envelope(self, &options, next);
    if (!status)
        status = find_declaration(self, options.domain ? options.domain : DEFAULT_DOMAIN, next);
    if (!status) status = measure(self, next);
    if (status) return status;

    /* Only now, so that a faulty event pushes no good one out. */
    staged_event *slot = ring_claim(&self->ring, self->drop_oldest);
    if (!slot) {
        atomic_fetch_add(&self->rejected, 1);
        return fail(NCS_FULL, "the ring is full; raise its capacity");
    }
    status = next->write ? write_in_place(next, slot) : NCS_OK;
    if (status) {
        ring_release(&self->ring, slot);
        return status;
    }
    stage(next, slot);
    uint64_t number = ring_push(&self->ring, slot);
    if (!number) {
        ring_release(&self->ring, slot);
        return fail_sealed(self);
    }
    if (options.number) *options.number = number;
    return NCS_OK;
}

ncs_status ncs_realtime_publish(ncs_realtime *supplier, const ProtobufCMessage *message,
                                const ncs_publish_options *options) {
    REQUIRE(supplier);
    REQUIRE(message);
    if (!message->descriptor)
        return fail(NCS_INVALID, "the message has no descriptor; start it from its __INIT macro");
    envelope_draft extras;
    draft next = {.message = message, .extras = &extras};
    return publish(supplier, &next, options);
}

ncs_status ncs_realtime_publish_bytes(ncs_realtime *supplier, const ncs_type *type,
                                      const void *body, size_t size,
                                      const ncs_publish_options *options) {
    REQUIRE(supplier);
    REQUIRE(type);
    if (size) REQUIRE(body);
    envelope_draft extras;
    draft next = {.type = type, .body = body, .body_size = size, .extras = &extras};
    return publish(supplier, &next, options);
}

ncs_status ncs_realtime_publish_in_place(ncs_realtime *supplier, const ncs_type *type, size_t size,
                                         void (*write)(uint8_t *body, const void *source),
                                         const void *source, const ncs_publish_options *options) {
    REQUIRE(supplier);
    REQUIRE(type);
    REQUIRE(write);
    envelope_draft extras;
    draft next = {
        .type = type, .body = source, .write = write, .body_size = size, .extras = &extras};
    return publish(supplier, &next, options);
}

size_t ncs_realtime_queue_length(const ncs_realtime *supplier) {
    return supplier ? ring_length(&supplier->ring) : 0;
}
