/* Holds a consumer's drain requests until it has acknowledged all earlier events. */
#include "ncservice/engine/roles/consumer/drains.h"

#include <stdlib.h>

/* Requests outlive the calls that timed out on them, so the oldest makes way. */
enum { MAX_DRAINS = 256 };

typedef struct drain {
    list in_drains;
    uint32_t request;
    uint64_t position;
} drain;

void drains_init(drains *self, notices *telling) {
    *self = (drains){.notices = telling};
    list_init(&self->requests);
}

static void end_drain(drains *self, drain *done, ncs_status status) {
    Ncs__Response response = response_with(done->request, 0, status);
    member_respond(&self->notices->owner->member, &response);
    list_remove(&done->in_drains);
    self->count--;
    free(done);
}

ncs_status drains_add(drains *self, uint32_t request) {
    subscriber *reader = self->notices->owner;
    if (self->count == MAX_DRAINS)
        end_drain(self, LIST_FRONT(&self->requests, drain, in_drains),
                  fail(NCS_LIMIT, "more than %d calls are draining one consumer", MAX_DRAINS));
    drain *added = malloc(sizeof *added);
    if (!added) return fail_memory();
    *added = (drain){.request = request, .position = reader->queue.backlog->committed};
    list_append(&self->requests, &added->in_drains);
    self->count++;
    subscriber_wake(reader);
    return NCS_OK;
}

void drains_answer(drains *self, uint64_t settled) {
    LIST_EACH (each, &self->requests, drain, in_drains) {
        if (each->position > settled ||
            queue_has_replacement(&self->notices->owner->queue, each->position))
            break;
        notices_send(self->notices, true);
        notices_send_superseded(self->notices);
        end_drain(self, each, NCS_OK);
    }
}

void drains_cancel(drains *self) {
    LIST_EACH (each, &self->requests, drain, in_drains)
        end_drain(self, each, fail(NCS_CLOSED, "the consumer has left its channel"));
}
