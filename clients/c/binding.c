/* The public calls for language bindings; see <ncs/binding.h>. Those on a bundle that is out are in
 * consumer/bundle.c. */
#include <ncs/binding.h>
#include <stdlib.h>

#include "clients/c/consumer/consumer.h"
#include "clients/c/consumer/event.h"
#include "clients/c/core/envelope.h"
#include "clients/c/core/local_broker.h"
#include "clients/c/supplier/forwarding.h"
#include "schemas/type.h"

typedef struct opened_envelope {
    ncs_envelope shown;
    envelope owner;
} opened_envelope;

ncs_status ncs_envelope_open(const void *bytes, size_t size, ncs_envelope **opened) {
    REQUIRE(opened);
    *opened = NULL;
    if (size) REQUIRE(bytes);
    opened_envelope *self = malloc(sizeof *self);
    ncs_status status = self ? envelope_read(bytes, size, &self->owner) : fail_memory();
    if (status) {
        free(self);
        return status;
    }
    const envelope *own = &self->owner;
    self->shown = (ncs_envelope){own->name, own->header,     own->header_count,
                                 own->data, own->data_count, own->message && own->message->command};
    *opened = &self->shown;
    return NCS_OK;
}

void ncs_envelope_close(ncs_envelope **opened) {
    if (!opened || !*opened) return;
    opened_envelope *self = OWNER_OF(*opened, opened_envelope, shown);
    *opened = NULL;
    envelope_free(&self->owner);
    free(self);
}

ncs_status ncs_publish_many(ncs_supplier *supplier, const ncs_type *type, const void *bodies,
                            const uint32_t *sizes, size_t count, const ncs_publish_options *options,
                            size_t *published) {
    REQUIRE(published);
    *published = 0;
    if (count) REQUIRE(sizes);
    for (const uint8_t *next = bodies; *published < count; ++*published) {
        ncs_status status = ncs_publish_bytes(supplier, type, next, sizes[*published], options);
        if (status) return status;
        if (next) next += sizes[*published];
    }
    return NCS_OK;
}

static ncs_status lend(ncs_consumer *self, uint32_t most, ncs_bundle **lent) {
    if (!self->dispatch.is_parent) return bundle_lend(&self->bundles, most, lent);
    ncs_status status = NCS_OK;
    for (dispatch *child; !status && !*lent && (child = dispatch_next_child(&self->dispatch));) {
        status = bundle_lend(&consumer_of(child->base)->bundles, most, lent);
        if (status || *lent) dispatch_queue_child(child, false);
        attachment_release(child->base);
    }
    return status;
}

static ncs_status take_bundle(ncs_consumer *self, uint32_t most, int timeout_ms,
                              ncs_bundle **lent) {
    if (!self->options.polled)
        return fail(NCS_INVALID, "only a consumer opened with `polled` gives bundles");
    if ((self->bundles.out || self->dispatch.is_parent) && dispatch_is_own_turn(&self->dispatch))
        return fail(NCS_INVALID, "this thread is still handling the consumer's earlier events");
    call_deadline deadline = client_deadline(self->base.client, timeout_ms);
    for (;;) {
        ncs_status status = lend(self, most, lent);
        if (!status && !*lent) status = dispatch_await(&self->dispatch, &deadline);
        if (status || *lent) return status;
    }
}

ncs_status ncs_bundle_take(ncs_consumer *consumer, int timeout_ms, ncs_bundle **lent) {
    return ncs_bundle_take_up_to(consumer, UINT32_MAX, timeout_ms, lent);
}

ncs_status ncs_bundle_take_up_to(ncs_consumer *consumer, uint32_t most, int timeout_ms,
                                 ncs_bundle **lent) {
    REQUIRE(lent);
    *lent = NULL;
    REQUIRE(consumer);
    if (!most) return fail(NCS_INVALID, "a bundle has at least one event");
    attachment_enter(&consumer->base);
    ncs_status status = take_bundle(consumer, most, timeout_ms, lent);
    attachment_leave(&consumer->base);
    return status;
}

ncs_status ncs_type_check_readable(const ncs_type *written, const ncs_type *reader) {
    return type_check_readable(written, reader);
}

void ncs_consumer_abandon(ncs_consumer *consumer) {
    attachment_enter(&consumer->base);
    consumer_abandon(consumer);
    attachment_leave(&consumer->base);
}

void ncs_consumer_mark_unbegun(ncs_consumer *consumer) {
    attachment_enter(&consumer->base);
    consumer_mark_unbegun(consumer);
    attachment_leave(&consumer->base);
}

ncs_status ncs_event_set_unreadable(const ncs_event *event, const char *reason) {
    REQUIRE(event);
    REQUIRE(reason);
    event_set_verdict(event, NCS_OUTCOME_UNREADABLE, reason, 0);
    return NCS_OK;
}

void *ncs_event_user(const ncs_event *event) {
    return event->route->subscription->user;
}

void ncs_client_log(ncs_client *client, ncs_log_level level, const char *message) {
    if (client && message)
        log_write(&client->log, MIN(MAX(level, NCS_LOG_DEBUG), NCS_LOG_ERROR), "%s", message);
}

/* Handles */

void ncs_client_retain(ncs_client *client) {
    client_enter(client);
    client_unlock(client);
}

void ncs_client_release(ncs_client *client) {
    client_lock(client);
    client_leave(client);
}

static void retain(attachment *base) {
    attachment_enter(base);
    client_unlock(base->client);
}

static void release(attachment *base) {
    client_lock(base->client);
    attachment_leave(base);
}

void ncs_supplier_retain(ncs_supplier *supplier) {
    retain(&supplier->base);
}

void ncs_supplier_release(ncs_supplier *supplier) {
    release(&supplier->base);
}

void ncs_realtime_retain(ncs_realtime *supplier) {
    retain(&supplier->supplier.base);
}

void ncs_realtime_release(ncs_realtime *supplier) {
    release(&supplier->supplier.base);
}

void ncs_consumer_retain(ncs_consumer *consumer) {
    retain(&consumer->base);
}

void ncs_consumer_release(ncs_consumer *consumer) {
    release(&consumer->base);
}

void ncs_local_start_afresh(void) {
    local_broker_detach();
}
