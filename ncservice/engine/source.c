/* A source. */
#include "ncservice/engine/source.h"

#include <stdlib.h>

#include "ncservice/engine/channel.h"
#include "ncservice/engine/consumer.h"
#include "ncservice/engine/delivery.h"
#include "ncservice/engine/known_types.h"

ncs_status source_open(const member *owner, source **opened) {
    channel *home = owner->channel;
    source *self = table_find(&home->sources, &owner->identity, sizeof(identity));
    if (!self) {
        self = calloc(1, sizeof *self);
        if (!self) return fail_memory();
        *self = (source){.channel = home,
                         .id = ++home->engine->next_source,
                         .identity = owner->identity,
                         .name = strdup(owner->name),
                         .version = 1};
        if (self->name)
            table_add(&home->sources, &self->in_table, self, &self->identity, sizeof(identity));
        if (!table_holds(&self->in_table)) {
            free(self->name);
            free(self);
            return fail_memory();
        }
    }
    *opened = source_retain(self);
    return NCS_OK;
}

void source_release(source *self) {
    if (--self->references > 0) return;
    channel *home = self->channel;
    LIST_EACH (each, &home->queues, queue, in_channel) queue_forget(each, self);
    LIST_EACH (each, &home->roles[ROLE_CONSUMER], consumer, member.in_channel)
        delivery_forget(each, self);
    table_remove(&home->sources, &self->in_table);
    for (size_t i = 0; i < self->offer_count; i++) {
        free(self->offers[i].domain);
        ncs_type_release(&self->offers[i].type);
    }
    free(self->offers);
    free(self->name);
    free(self);
}

static ncs_status add_offer(source *self, const Ncs__Offer *offered, const ncs_type *type) {
    if (offered->id >= self->offer_count) {
        size_t count = offered->id + 1;
        offer *offers = realloc(self->offers, count * sizeof *offers);
        if (!offers) return fail_memory();
        memset(offers + self->offer_count, 0, (count - self->offer_count) * sizeof *offers);
        self->offers = offers;
        self->offer_count = count;
    }
    offer *slot = &self->offers[offered->id];
    if (!slot->type) {
        slot->domain = strdup(offered->domain);
        if (!slot->domain) return fail_memory();
        slot->type = ncs_type_retain(type);
        slot->version = ++self->version;
    } else if (!type_equal(slot->type, type) || strcmp(slot->domain, offered->domain) != 0) {
        return fail(NCS_INVALID, "offer %u already stands for another type", offered->id);
    }
    slot->in_use = true;
    return NCS_OK;
}

ncs_status source_offer(source *self, const member *owner, const Ncs__Offer *offered) {
    if (!offered->type || offered->id >= MAX_OFFERS) return fail(NCS_INVALID, "a malformed offer");
    ncs_type *type = NULL;
    ncs_status status = name_check_word("domain", offered->domain);
    if (!status)
        status = known_types_check(owner, offered->type->name, offered->type->schema, &type);
    if (!status) status = known_types_note(owner, type);
    if (!status) status = add_offer(self, offered, type);
    ncs_type_release(&type);
    return status;
}
