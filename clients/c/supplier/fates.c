/* Telling a supplier's user which events are kept for later. */
#include "clients/c/core/callbacks.h"
#include "clients/c/supplier/supplier.h"

/* No fate has this code, so the notifier never merges the two. */
enum { CODE_QUEUED = 0 };

static void tell(const callback *queued) {
    const ncs_supplier *self = supplier_of(queued->about);
    self->on_queued(queued->first, queued->count, queued->text, self->base.user);
}

/* Why events cannot leave for now. NULL if they can, or never will. */
static char *obstacle(ncs_supplier *self) {
    if (self->base.phase == PHASE_ENDED) return NULL;
    if (self->base.phase != PHASE_ATTACHED) return self->base.trouble.text;
    return *self->waiting ? self->waiting : NULL;
}

void queued_tell(ncs_supplier *self, uint64_t first, uint64_t last) {
    first = MAX(first, self->last_queued + 1);
    char *reason = obstacle(self);
    if (!self->on_queued || !reason || first > last) return;
    self->last_queued = last;
    attachment_post_callback(&self->base, &(callback){.run = tell,
                                                      .code = CODE_QUEUED,
                                                      .first = first,
                                                      .count = last - first + 1,
                                                      .text = reason});
}

/* Parcel by parcel, as the events between two of them already have their fate. */
void queued_tell_outbox(ncs_supplier *self) {
    outbox *events = &self->outbox;
    if (!self->on_queued || !obstacle(self)) return;
    LIST_EACH (each, &events->sent, parcel, in_outbox) queued_tell(self, each->first, each->last);
    LIST_EACH (each, &events->unsent, parcel, in_outbox) queued_tell(self, each->first, each->last);
    if (events->open) queued_tell(self, events->open->first, events->published);
}
