/* The queue of deliveries and notices that a consumer has yet to act on. */
#include "clients/c/consumer/inbox.h"

#include <stdlib.h>

#include "clients/c/core/connection.h"

void inbox_init(inbox *self) {
    list_init(&self->items);
}

void inbox_free(inbox *self) {
    LIST_EACH (each, &self->items, inbox_item, in_inbox) inbox_remove(each);
}

static inbox_item *add(inbox *self, inbox_kind kind) {
    inbox_item *added = calloc(1, sizeof *added);
    if (!added) return NULL;
    added->kind = kind;
    added->number = ++self->added;
    list_append(&self->items, &added->in_inbox);
    return added;
}

ncs_status inbox_add(inbox *self, inbox_kind kind) {
    return add(self, kind) ? NCS_OK : fail_memory();
}

ncs_status inbox_add_notice(inbox *self, Ncs__Response **sent) {
    inbox_item *added = add(self, INBOX_NOTICE);
    if (!added) return fail_memory();
    added->notice = *sent;
    *sent = NULL;
    return NCS_OK;
}

ncs_status inbox_add_delivery(inbox *self, const delivery_header *header, blob *batch,
                              int64_t clock_offset) {
    batch_header events;
    if (!batch_read_header(batch, &events)) return fail(NCS_PROTOCOL, "it sent a malformed batch");
    inbox_item *added = add(self, INBOX_DELIVERY);
    if (!added) return fail_memory();
    added->header = *header;
    added->batch = blob_retain(batch);
    added->expires =
        header->deadline == NEVER ? NEVER : clock_after(MAX(header->deadline, 0), clock_offset);
    added->base = events.base;
    added->next = batch->data + BATCH_HEADER_SIZE;
    added->count = added->left = added->never_read = events.count;
    self->received += events.count;
    self->received_until = MAX(self->received_until, header->end);
    return NCS_OK;
}

uint32_t inbox_pass_delivery(inbox *self, const blob *batch) {
    batch_header events = {0};
    uint32_t count = batch_read_header(batch, &events) ? events.count : 0;
    self->received += count;
    return count;
}

bool inbox_purge(inbox *self, uint64_t through) {
    through = MIN(through, self->received);
    if (through <= self->purge_through) return false;
    self->purge_through = through;
    return true;
}

void inbox_remove(inbox_item *old) {
    list_remove(&old->in_inbox);
    response_free(old->notice);
    blob_release(old->batch);
    free(old);
}

/* Records can only be read forwards, so this starts again from the first. */
size_t inbox_put_back(inbox_item *delivery, size_t count) {
    const blob *batch = delivery->batch;
    uint32_t returned = (uint32_t)MIN(count, delivery->count - delivery->left);
    delivery->never_read = MIN(delivery->never_read, delivery->left);
    delivery->left += returned;
    delivery->next = batch->data + BATCH_HEADER_SIZE;
    for (uint32_t i = delivery->left; i < delivery->count; i++) {
        event_record skipped;
        delivery->next = batch_read_record(delivery->next, batch->data + batch->size, &skipped);
    }
    return returned;
}
