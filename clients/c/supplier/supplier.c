/* A supplier's life: putting its parts together, waiting for the service, flushing and closing. */
#include "clients/c/supplier/supplier.h"

#include <stdio.h>

enum { DEFAULT_BUFFER_SIZE = 4 * 1024 * 1024 };

/* Buffers */

static void trim_buffers(timer *fired) {
    ncs_supplier *self = OWNER_OF(fired, ncs_supplier, trimming);
    io_loop_set_timer(&self->base.client->loop, fired,
                      shared_pool_trim(&self->buffers, clock_steady()));
}

blob *supplier_lend(ncs_supplier *self, size_t size) {
    blob *lent = shared_pool_lend(&self->buffers, size);
    if (!timer_is_set(&self->trimming)) trim_buffers(&self->trimming);
    return lent;
}

/* A consumer can go on reading any memory that it was once sent. Settings come after each reload,
 * which may have taken its right away, so later events go into new memory. */
static void drop_buffers(attachment *base) {
    shared_pool_clear(&supplier_of(base)->buffers);
    client_cancel_timer(base->client, &supplier_of(base)->trimming);
}

/* Waiting */

bool supplier_is_ready(const ncs_supplier *self) {
    return self->base.phase == PHASE_ENDED ||
           (self->outbox.bytes <= self->sending.buffer_size / 2 &&
            (!*self->sending.group || sending_has_worker(&self->sending)));
}

ncs_status supplier_await_offer(ncs_supplier *self, const type_offer *offer,
                                const call_deadline *deadline) {
    ncs_status status = NCS_OK;
    while (!status && offer->state == OFFER_UNANSWERED && self->base.phase == PHASE_ATTACHED)
        status = client_wait(self->base.client, deadline);
    return status == NCS_TIMEOUT ? NCS_OK : status;
}

ncs_status supplier_await_progress(ncs_supplier *self, const call_deadline *deadline) {
    attachment *base = &self->base;
    if (base->phase == PHASE_ENDED) return attachment_explain(base);
    ncs_status status = client_wait(base->client, deadline);
    if (status != NCS_TIMEOUT) return status;
    if (base->phase != PHASE_ATTACHED) return attachment_explain(base);
    if (*self->sending.held_back) return fail(NCS_FULL, "%s", self->sending.held_back);
    return fail(NCS_TIMEOUT,
                "service \"%s\" did not accept %" PRIu64 " events on channel \"%s\" %s",
                base->service, supplier_pending(self), base->channel, ncs_last_error());
}

/* Flushing and finishing */

static ncs_status flush(ncs_supplier *self, call_deadline deadline) {
    uint64_t last = self->outbox.published;
    sending_flush(&self->sending);
    ncs_status status = NCS_OK;
    while (!status && outbox_oldest(&self->outbox) <= last)
        status = supplier_await_progress(self, &deadline);
    return status;
}

ncs_status supplier_flush(ncs_supplier *self, call_deadline deadline) {
    fates *outcomes = &self->fates;
    ncs_status status = flush(self, deadline);
    if (status || fates_dropped(outcomes) == outcomes->reported) return status;
    return fates_report_drops(outcomes, fates_drop_status(outcomes), self->outbox.published);
}

ncs_status supplier_finish(ncs_supplier *self, int timeout_ms) {
    ncs_client *client = self->base.client;
    self->finishing = true;
    call_deadline flushed = client_closing_deadline(client, timeout_ms);
    flushed.last_progress = &self->base.last_progress;
    failure cause = failure_keep(flush(self, flushed));
    ncs_status status = cause.status ? cause.status : fates_drop_status(&self->fates);
    if (!self->sending.stopped) {
        /* A service that has already let the flush run out gets little more time. */
        call_deadline deadline =
            client_deadline(client, cause.status == NCS_TIMEOUT ? 500 : client->timeout_ms);
        sending_stop(&self->sending, &deadline, cause.text);
    }
    if (!fates_dropped(&self->fates)) return NCS_OK;
    return fates_report_drops(&self->fates, status, self->outbox.published);
}

/* What the attachment calls */

ncs_status supplier_attach(attachment *base, Ncs__Attach *attach) {
    return sending_attach(&supplier_of(base)->sending, attach);
}

ncs_status supplier_attached(attachment *base, const Ncs__Attached *answer, bool new_session) {
    return sending_attached(&supplier_of(base)->sending, answer, new_session);
}

ncs_status supplier_notice(attachment *base, Ncs__Response **notice) {
    if ((*notice)->body_case == NCS__RESPONSE__BODY_REPLY) {
        open_requests_take_reply(&supplier_of(base)->requests, notice);
        return NCS_OK;
    }
    if ((*notice)->body_case != NCS__RESPONSE__BODY_PROGRESS) return NCS_OK;
    attachment_take_mark(base, (*notice)->progress->mark);
    sending_take_progress(&supplier_of(base)->sending, (*notice)->progress);
    return NCS_OK;
}

bool supplier_expects_traffic(const attachment *base) {
    const ncs_supplier *self = supplier_of(base);
    return outbox_oldest(&self->outbox) <= self->outbox.published || self->offers.unanswered ||
           !list_is_empty(&self->requests.open);
}

void supplier_interrupted(attachment *base) {
    open_requests_interrupted(&supplier_of(base)->requests);
    sending_interrupted(&supplier_of(base)->sending);
}

/* Drops that a flush or a finish has reported do not fail the close as well. */
ncs_status supplier_close(attachment *base) {
    ncs_supplier *self = supplier_of(base);
    self->kept_for_packing = self->packing_ended != atomic_load(&self->packing_begun);
    if (self->kept_for_packing) attachment_retain(base);
    uint64_t reported = self->fates.reported;
    ncs_status status = supplier_finish(self, self->timeout_ms);
    if (self->requests.end_due) self->requests.end_due(&self->requests);
    return fates_dropped(&self->fates) > reported ? status : NCS_OK;
}

/* The thread that began the close reports its outcome. */
void supplier_help_close(attachment *base) {
    ncs_supplier *self = supplier_of(base);
    if (!self->sending.stopped) supplier_finish(self, self->timeout_ms);
}

void supplier_destroy(attachment *base) {
    drop_buffers(base);
    offer_index_free(&supplier_of(base)->index);
    offers_free(&supplier_of(base)->offers);
    ncs_type_release(&supplier_of(base)->requests.reply_type);
}

/* A call that waits for a reply may be reading the connections. */
static void wake_reader(attachment *base) {
    attachment_stop_reading(base);
}

const attachment_kind supplier_kind = {
    .attach = supplier_attach,
    .attached = supplier_attached,
    .notice = supplier_notice,
    .expects_traffic = supplier_expects_traffic,
    .reconfigured = drop_buffers,
    .interrupted = supplier_interrupted,
    .wake_waiters = wake_reader,
    .close = supplier_close,
    .help_close = supplier_help_close,
    .destroy = supplier_destroy,
};

/* Opening */

static void run_fate(const callback *fate) {
    const ncs_supplier *self = supplier_of(fate->about);
    self->on_fate((ncs_fate)fate->code, fate->first, fate->count, fate->text, self->base.user);
}

static void run_queued(const callback *queued) {
    const ncs_supplier *self = supplier_of(queued->about);
    self->on_queued(queued->first, queued->count, queued->text, self->base.user);
}

void supplier_init(ncs_supplier *self, ncs_client *client, const attachment_kind *kind,
                   const ncs_supplier_options *options) {
    self->base.client = client;
    self->base.kind = kind;
    self->base.on_state = options->on_state;
    self->base.user = options->user;
    self->base.has_other_callbacks = options->on_fate || options->on_queued;
    self->on_fate = options->on_fate;
    self->on_queued = options->on_queued;
    self->timeout_ms = options->timeout_ms ? options->timeout_ms : client->timeout_ms;
    self->fates = (fates){.base = &self->base,
                          .run_fate = options->on_fate ? run_fate : NULL,
                          .run_queued = options->on_queued ? run_queued : NULL};
    shared_pool_init(&self->buffers);
    self->trimming.fire = trim_buffers;
    outbox_init(&self->outbox, fates_record, &self->fates);
    open_requests_init(&self->requests, &self->base, &self->outbox);
    self->sending = (sending){
        .base = &self->base,
        .outbox = &self->outbox,
        .offers = &self->offers,
        .fates = &self->fates,
        .buffer_size = options->buffer_size ? options->buffer_size : DEFAULT_BUFFER_SIZE,
    };
    if (options->group)
        snprintf(self->sending.group, sizeof self->sending.group, "%s", options->group);
}
