/* Matching answers to a supplier's requests, and judging those that get none. */
#include "clients/c/supplier/open_requests.h"

/* The service answers every request at its deadline, and this is how late that answer may be. */
#define ANSWER_TIME SECOND

static void finish(open_request *self, ncs_status status, Ncs__Response **reply) {
    const attachment *base = self->owner->base;
    if (status)
        error_set("the request on channel \"%s\" %s: %s", base->channel,
                  status == NCS_NOT_BEGUN        ? "was not begun"
                  : status == NCS_REQUEST_FAILED ? "failed"
                                                 : "may have been begun",
                  ncs_last_error());
    list_remove(&self->in_supplier);
    client_cancel_timer(base->client, &self->expiry);
    self->done(self, status, reply);
}

static bool has_left(const open_request *self) {
    return self->sequence <= self->owner->outbox->last_sent;
}

/* One that is still in the outbox may yet leave in time. */
void open_request_give_up(open_request *self) {
    finish(self, NCS_MAYBE_BEGUN, NULL);
}

static void on_expiry(timer *fired) {
    open_request *self = OWNER_OF(fired, open_request, expiry);
    const attachment *base = self->owner->base;
    if (!has_left(self)) {
        error_set("its timeout passed while the channel held its supplier back");
        finish(self, NCS_NOT_BEGUN, NULL);
    } else if (self->overdue) {
        error_set("service \"%s\" does not answer", base->service);
        open_request_give_up(self);
    } else {
        self->overdue = true;
        client_set_timer(base->client, fired, clock_steady() + ANSWER_TIME);
    }
}

void open_requests_init(open_requests *self, attachment *base, const outbox *events) {
    *self = (open_requests){.base = base, .outbox = events};
    list_init(&self->open);
    list_init(&self->due);
}

void open_requests_add(open_requests *self, open_request *added, int64_t deadline) {
    added->owner = self;
    added->sequence = self->outbox->published;
    added->expiry.fire = on_expiry;
    list_append(&self->open, &added->in_supplier);
    client_set_timer(self->base->client, &added->expiry, deadline);
}

void open_requests_take_reply(open_requests *self, Ncs__Response **notice) {
    const Ncs__Reply *reply = (*notice)->reply;
    ncs_status status = reply->kind == NCS__REPLY__KIND__REPLIED     ? NCS_OK
                        : reply->kind == NCS__REPLY__KIND__FAILED    ? NCS_REQUEST_FAILED
                        : reply->kind == NCS__REPLY__KIND__NOT_BEGUN ? NCS_NOT_BEGUN
                                                                     : NCS_MAYBE_BEGUN;
    LIST_EACH (each, &self->open, open_request, in_supplier) {
        if (each->sequence != reply->sequence) continue;
        if (status) error_set("%s", reply->reason);
        finish(each, status, notice);
        return;
    }
}

void open_requests_interrupted(open_requests *self) {
    failure before = failure_keep(NCS_OK);
    LIST_EACH (each, &self->open, open_request, in_supplier) {
        error_set("%s", self->base->trouble.text);
        finish(each, has_left(each) ? NCS_MAYBE_BEGUN : NCS_NOT_BEGUN, NULL);
    }
    failure_restore(&before);
}
