/* A supplier's public calls. */
#include "clients/c/supplier/supplier.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/name.h"
#include "base/units.h"
#include "clients/c/core/callbacks.h"
#include "clients/c/core/envelope.h"
#include "schemas/nesting.h"
#include "schemas/type.h"

enum { DEFAULT_BUFFER_SIZE = 4 * 1024 * 1024 };

/* Fates */

static void tell_fate(const callback *fate) {
    const ncs_supplier *self = supplier_of(fate->about);
    self->on_fate((ncs_fate)fate->code, fate->first, fate->count, fate->text, self->base.user);
}

static void note_fate(void *supplier, ncs_fate fate, uint64_t first, uint64_t count,
                      const char *reason) {
    ncs_supplier *self = supplier;
    self->fates[fate] += count;
    attachment_wake_poller(&self->base);
    if (fate != NCS_FATE_ACCEPTED) {
        snprintf(self->last_drop, sizeof self->last_drop, "%s", reason);
        self->overflowed = false;
    }
    if (!self->on_fate) return;
    attachment_post_callback(&self->base, &(callback){.run = tell_fate,
                                                      .code = (int)fate,
                                                      .first = first,
                                                      .count = count,
                                                      .text = (char *)reason});
}

static uint64_t dropped(const ncs_supplier *self) {
    return self->fates[NCS_FATE_REFUSED] + self->fates[NCS_FATE_UNKNOWN];
}

static uint64_t pending(const ncs_supplier *self) {
    return self->outbox.published - self->fates[NCS_FATE_ACCEPTED] - dropped(self);
}

static ncs_status report_drops(ncs_supplier *self, ncs_status status) {
    self->reported = dropped(self);
    return fail(status,
                "%" PRIu64 " of %" PRIu64 " events were not accepted (%" PRIu64 " refused, %" PRIu64
                " of unknown fate): %s",
                dropped(self), self->outbox.published, self->fates[NCS_FATE_REFUSED],
                self->fates[NCS_FATE_UNKNOWN], self->last_drop);
}

ncs_status supplier_await_progress(ncs_supplier *self, const call_deadline *deadline) {
    attachment *base = &self->base;
    if (base->phase == PHASE_ENDED) return attachment_explain(base);
    ncs_status status = client_wait(base->client, deadline);
    if (status != NCS_TIMEOUT) return status;
    if (base->phase != PHASE_ATTACHED) return attachment_explain(base);
    if (*self->waiting) return fail(NCS_FULL, "%s", self->waiting);
    return fail(NCS_TIMEOUT,
                "service \"%s\" did not accept %" PRIu64 " events on channel \"%s\" %s",
                base->service, pending(self), base->channel, ncs_last_error());
}

/* Publishing */

/* One publish call: either `message`, or `type` with `body`. */
typedef struct draft {
    const ProtobufCMessage *message;
    const ncs_type *type;
    const void *body;
    envelope_draft *extras;
    event_record event;
    type_offer *offer;
} draft;

static bool has_room(const ncs_supplier *self, size_t size) {
    return !self->outbox.bytes || self->outbox.bytes + size <= self->buffer_size;
}

static ncs_status check_open(const ncs_supplier *self) {
    if (self->base.phase == PHASE_ENDED) return attachment_explain(&self->base);
    return self->finishing ? fail(NCS_CLOSED, "the supplier is closing") : NCS_OK;
}

static ncs_status measure(const ncs_supplier *self, draft *next, size_t *size) {
    event_record *event = &next->event;
    ncs_status status = NCS_OK;
    if (next->offer->may_nest_too_deep)
        status = next->message ? nesting_check(next->message)
                               : type_check_depth(next->type, next->body, event->body_size);
    if (status) return status;
    if (next->message) event->body_size = protobuf_c_message_get_packed_size(next->message);
    uint64_t limit = MIN(self->base.settings->max_event_size, NCS_MAX_EVENT_SIZE);
    if (event->body_size > limit || event->body_size + event->envelope_size > limit)
        return fail(NCS_TOO_LARGE, "an event of %zu bytes is past the limit of %s%s",
                    event->body_size + event->envelope_size, format_size(limit).text,
                    limit < NCS_MAX_EVENT_SIZE ? " on a channel that is stored in etcd" : "");
    *size = batch_record_size(event->envelope_size, event->body_size);
    return NCS_OK;
}

/* The slow way in: the type is new, or the buffer is full. */
static ncs_status await_entry(ncs_supplier *self, type_offer *offer, size_t size) {
    call_deadline deadline = client_deadline(self->base.client, self->timeout_ms);
    /* With no verdict in time the event is buffered, and shares the offer's fate. */
    ncs_status status = NCS_OK;
    while (!status && offer->verdict == VERDICT_OPEN && self->base.phase == PHASE_ATTACHED)
        status = client_wait(self->base.client, &deadline);
    if (status == NCS_TIMEOUT) status = NCS_OK;
    while (!status && !has_room(self, size) && offer->verdict != VERDICT_REFUSED)
        status = supplier_await_progress(self, &deadline);
    if (!status) status = check_open(self);
    if (status || offer->verdict != VERDICT_REFUSED) return status;
    return offer->refusal ? failure_restore(offer->refusal) : fail_memory();
}

static ncs_status write_event(ncs_supplier *self, draft *next, size_t size) {
    type_offer *offer = next->offer;
    event_record *event = &next->event;
    bool alone = sending_is_idle(self);
    uint8_t *at = outbox_reserve(&self->outbox, size, alone);
    if (!at) return fail_memory();
    event->offer = offer->id;
    event->index = outbox_index(&self->outbox);
    event->count = *offer->count + 1;
    at = batch_write_record(at, event);
    if (event->envelope_size) at += ncs__envelope__pack(&next->extras->message, at);
    if (next->message)
        protobuf_c_message_pack(next->message, at);
    else if (event->body_size)
        memcpy(at, next->body, event->body_size);
    outbox_commit(&self->outbox, size);
    ++*offer->count;
    if (alone) self->outbox.open->delayed_ack = sending_choose_delayed_ack(self, event->time);
    if (self->on_queued) queued_tell(self, self->outbox.published, self->outbox.published);
    /* The first event of a batch means that the one before has just been sealed. */
    if (alone || event->index == 0) sending_run(self);
    return NCS_OK;
}

static ncs_status publish(ncs_supplier *self, draft *next, const ncs_publish_options *given) {
    event_record *event = &next->event;
    event->time = clock_utc();
    ncs_publish_options options = {0};
    ncs_status status = given ? options_read(&options, sizeof options, given) : NCS_OK;
    if (!status && given)
        status = envelope_draft_from(&options, next->extras, &event->envelope_size);
    if (status) return status;

    size_t size = 0;
    attachment *base = &self->base;
    attachment_enter(base);
    status = check_open(self);
    if (!status && event->envelope_size)
        status = envelope_check_allowed(next->extras, base->settings, base->channel);
    if (!status)
        status =
            offers_find(&self->offers, next->message ? next->message->descriptor : NULL, next->type,
                        options.domain ? options.domain : DEFAULT_DOMAIN, &next->offer);
    if (!status && next->offer->verdict != VERDICT_ACCEPTED) sending_offer(self, next->offer);
    if (!status) status = measure(self, next, &size);
    if (!status && (next->offer->verdict != VERDICT_ACCEPTED || !has_room(self, size)))
        status = await_entry(self, next->offer, size);
    if (!status) status = write_event(self, next, size);
    if (!status && options.number) *options.number = self->outbox.published;
    if (!status && base->settings->integration_logs) {
        client_unlock(base->client);
        log_write(&base->client->log, NCS_LOG_INFO,
                  "supplier \"%s\" published %s number %" PRIu64 " on channel \"%s\"", base->name,
                  ncs_type_name(next->offer->type), event->count, base->channel);
        client_lock(base->client);
    }
    attachment_leave(base);
    return status;
}

ncs_status ncs_publish(ncs_supplier *supplier, const ProtobufCMessage *message,
                       const ncs_publish_options *options) {
    REQUIRE(supplier);
    REQUIRE(message);
    if (!message->descriptor)
        return fail(NCS_INVALID, "the message has no descriptor; start it from its __INIT macro");
    envelope_draft extras;
    draft next = {.message = message, .extras = &extras};
    return publish(supplier, &next, options);
}

ncs_status ncs_publish_bytes(ncs_supplier *supplier, const ncs_type *type, const void *body,
                             size_t size, const ncs_publish_options *options) {
    REQUIRE(supplier);
    REQUIRE(type);
    if (size) REQUIRE(body);
    envelope_draft extras;
    draft next = {.type = type, .body = body, .extras = &extras, .event.body_size = size};
    return publish(supplier, &next, options);
}

/* Flushing and finishing */

static ncs_status flush(ncs_supplier *self, call_deadline deadline) {
    uint64_t last = self->outbox.published;
    /* A batch that could not leave anyway goes on filling. */
    if (self->base.phase == PHASE_ATTACHED && list_is_empty(&self->outbox.unsent))
        outbox_seal(&self->outbox);
    sending_run(self);
    sending_hurry(self);
    ncs_status status = NCS_OK;
    while (!status && outbox_oldest(&self->outbox) <= last)
        status = supplier_await_progress(self, &deadline);
    return status;
}

static ncs_status status_of_drops(const ncs_supplier *self) {
    if (self->base.phase == PHASE_ENDED) return NCS_CLOSED;
    return self->overflowed ? NCS_FULL : NCS_CONFLICT;
}

ncs_status supplier_flush(ncs_supplier *self, call_deadline deadline) {
    ncs_status status = flush(self, deadline);
    if (status || dropped(self) == self->reported) return status;
    return report_drops(self, status_of_drops(self));
}

ncs_status ncs_flush(ncs_supplier *supplier, int timeout_ms) {
    REQUIRE(supplier);
    attachment_enter(&supplier->base);
    ncs_status status =
        supplier_flush(supplier, client_deadline(supplier->base.client, timeout_ms));
    attachment_leave(&supplier->base);
    return status;
}

ncs_status supplier_finish(ncs_supplier *self, int timeout_ms) {
    attachment *base = &self->base;
    self->finishing = true;
    failure cause = failure_keep(flush(self, client_closing_deadline(base->client, timeout_ms)));
    ncs_status status = cause.status ? cause.status : status_of_drops(self);
    if (!self->leaving) {
        self->leaving = true;
        /* A service that has already let the flush run out gets little more time. */
        call_deadline deadline = client_deadline(
            base->client, cause.status == NCS_TIMEOUT ? 500 : base->client->timeout_ms);
        Ncs__Response *answer = NULL;
        attachment_detach(base, &deadline, &answer);
        bool answered = answer && answer->body_case == NCS__RESPONSE__BODY_PROGRESS;
        if (answered) {
            outbox_accept(&self->outbox, answer->progress->accepted);
            self->outbox.doubtful = MAX(self->outbox.doubtful, answer->progress->undecided);
        }
        response_free(answer);
        outbox_abandon(&self->outbox, answered, cause.text);
        client_broadcast(base->client);
    }
    return dropped(self) ? report_drops(self, status) : NCS_OK;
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
    if (!*supplier->group) return fail(NCS_INVALID, "the supplier was opened with no `group`");
    attachment *base = &supplier->base;
    attachment_enter(base);
    call_deadline deadline = client_deadline(base->client, timeout_ms);
    ncs_status status = NCS_OK;
    while (!status && !sending_has_worker(supplier))
        status = base->phase == PHASE_ATTACHED ? client_wait(base->client, &deadline)
                                               : attachment_await(base, &deadline);
    if (status == NCS_TIMEOUT)
        error_set("no worker of group \"%s\" on channel \"%s\" became ready %s", supplier->group,
                  base->channel, ncs_last_error());
    attachment_leave(base);
    return status;
}

ncs_status ncs_supplier_get_stats(ncs_supplier *supplier, ncs_supplier_stats *stats) {
    REQUIRE(supplier);
    REQUIRE(stats);
    attachment_enter(&supplier->base);
    ncs_supplier_stats ours = {
        .published = supplier->outbox.published,
        .accepted = supplier->fates[NCS_FATE_ACCEPTED],
        .refused = supplier->fates[NCS_FATE_REFUSED],
        .unknown = supplier->fates[NCS_FATE_UNKNOWN],
        .pending = pending(supplier),
    };
    attachment_leave(&supplier->base);
    return options_write(stats, &ours, sizeof ours);
}

/* Life */

/* Drops that a flush or a finish has reported do not fail the close as well. */
ncs_status supplier_close(attachment *base) {
    ncs_supplier *self = supplier_of(base);
    uint64_t reported = self->reported;
    ncs_status status = supplier_finish(self, self->timeout_ms);
    return dropped(self) > reported ? status : NCS_OK;
}

/* The thread that is closing it reports the outcome. */
void supplier_settle(attachment *base) {
    ncs_supplier *self = supplier_of(base);
    if (!self->leaving) supplier_finish(self, self->timeout_ms);
}

static void destroy(attachment *base) {
    offers_free(&supplier_of(base)->offers);
}

static const attachment_kind supplier_kind = {
    .attach = sending_attach,
    .attached = sending_attached,
    .notice = sending_notice,
    .expects_traffic = sending_expects_traffic,
    .interrupted = sending_interrupted,
    .close = supplier_close,
    .help_close = supplier_settle,
    .destroy = destroy,
};

void supplier_init(ncs_supplier *self, ncs_client *client, const attachment_kind *kind,
                   const ncs_supplier_options *options) {
    self->base.client = client;
    self->base.kind = kind;
    self->base.on_state = options->on_state;
    self->base.user = options->user;
    self->base.has_other_callbacks = options->on_fate || options->on_queued;
    self->on_fate = options->on_fate;
    self->on_queued = options->on_queued;
    self->buffer_size = options->buffer_size ? options->buffer_size : DEFAULT_BUFFER_SIZE;
    self->timeout_ms = options->timeout_ms ? options->timeout_ms : client->timeout_ms;
    outbox_init(&self->outbox, note_fate, self);
}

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
    if (chosen.group) snprintf(self->group, sizeof self->group, "%s", chosen.group);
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
