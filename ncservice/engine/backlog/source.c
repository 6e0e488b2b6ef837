/* A source. */
#include "ncservice/engine/backlog/source.h"

#include <stdlib.h>

#include "ncservice/engine/channel/announce.h"
#include "ncservice/engine/channel/channel.h"
#include "ncservice/engine/channel/known_types.h"
#include "ncservice/engine/roles/consumer/consumer.h"
#include "ncservice/engine/roles/watcher.h"

ncs_status source_open(channel *home, const identity *who, const char *name, uint32_t id,
                       source **opened) {
    source *self = table_find(&home->sources, who, sizeof *who);
    if (!self) {
        self = calloc(1, sizeof *self);
        if (!self) return fail_memory();
        *self = (source){.channel = home,
                         .id = id ? id : ++home->engine->next_source,
                         .identity = *who,
                         .name = strdup(name),
                         .version = 1};
        if (!self->name ||
            !table_add(&home->sources, &self->in_table, self, &self->identity, sizeof *who) ||
            !table_add(&home->sources_by_id, &self->by_id, self, &self->id, sizeof self->id)) {
            table_remove(&home->sources, &self->in_table);
            free(self->name);
            free(self);
            return fail_memory();
        }
    }
    *opened = source_retain(self);
    return NCS_OK;
}

source *source_numbered(const channel *home, uint32_t id) {
    return table_find(&home->sources_by_id, &id, sizeof id);
}

void source_release(source *self) {
    if (--self->references == 1 && self->kept) shelf_sweep_soon(self->channel);
    if (self->references > 0) return;
    channel *home = self->channel;
    LIST_EACH (each, &home->queues, queue, in_channel) queue_forget(each, self);
    LIST_EACH (each, &home->roles[ROLE_CONSUMER], consumer, member.in_channel)
        introduction_end(&each->introductions, &each->member, self);
    watchers_forget(self);
    table_remove(&home->sources, &self->in_table);
    table_remove(&home->sources_by_id, &self->by_id);
    list_remove(&self->in_journal);
    for (size_t i = 0; i < self->offer_count; i++) {
        free(self->offers[i].domain);
        ncs_type_release(&self->offers[i].type);
    }
    quota_set(home->engine, &self->stake, 0);
    free(self->offers);
    free(self->name);
    free(self);
}

/* What taking it would add. An id costs the slots below it too. */
static uint64_t weigh_offer(const source *self, const Ncs__Offer *offered) {
    if (offered->id < self->offer_count && self->offers[offered->id].type) return 0;
    size_t slots = MAX(offered->id + 1, self->offer_count) - self->offer_count;
    return slots * sizeof(offer) + TYPE_WEIGHT + offered->type->schema.len;
}

static ncs_status add_offer(source *self, const Ncs__Offer *offered, const ncs_type *type) {
    uint64_t weight = weigh_offer(self, offered);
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
        quota_set(self->channel->engine, &self->stake, self->stake.bytes + weight);
        journal_mark_source(self, true);
    } else if (!type_equal(slot->type, type) || strcmp(slot->domain, offered->domain) != 0) {
        return fail(NCS_INVALID, "offer %u already stands for another type", offered->id);
    }
    return NCS_OK;
}

ncs_status source_offer(source *self, const member *owner, const Ncs__Offer *offered) {
    if (!offered->type || offered->id >= MAX_OFFERS) return fail(NCS_INVALID, "a malformed offer");
    ncs_type *type = NULL;
    ncs_status status = name_check_word("domain", offered->domain);
    if (!status)
        status = quota_check(self->channel->engine, owner->connection, weigh_offer(self, offered));
    if (!status)
        status = known_types_check(owner, offered->type->name, offered->type->schema, &type);
    if (!status) status = known_types_note(self->channel, type, true);
    if (!status) status = add_offer(self, offered, type);
    if (!status) self->offers[offered->id].in_use = true;
    ncs_type_release(&type);
    return status;
}

ncs_status source_restore_offer(source *self, const Ncs__Offer *stored) {
    if (!stored->type || stored->id >= MAX_OFFERS) return fail(NCS_INVALID, "it is malformed");
    ncs_type *type = NULL;
    ncs_status status =
        known_types_decode(self->channel, stored->type->name, stored->type->schema, &type);
    if (!status) status = known_types_note_stored(self->channel, type);
    if (!status) status = add_offer(self, stored, type);
    /* Until its progress says where its events end, they may be anywhere. */
    if (!status) self->offers[stored->id].end = self->end;
    ncs_type_release(&type);
    return status;
}

bool source_has_offers(const source *self, const batch_map *map, bool in_use) {
    for (uint32_t i = 0; i < (map->one_offer ? 1 : map->header.count); i++) {
        const offer *named =
            map->offers[i] < self->offer_count ? &self->offers[map->offers[i]] : NULL;
        if (!named || !named->type || (in_use && !named->in_use)) return false;
    }
    return true;
}

void source_note_batch(source *self, const batch_map *map, uint64_t end) {
    for (uint32_t i = 0; i < (map->one_offer ? 1 : map->header.count); i++)
        self->offers[map->offers[i]].end = end;
}

Ncs__Offer **source_offers_to_wire(const source *self, uint32_t after, size_t *count) {
    size_t most = self->offer_count + 1;
    Ncs__Offer **all = malloc(most * (sizeof(void *) + sizeof(Ncs__Offer) + sizeof(Ncs__Type)));
    *count = 0;
    if (!all) return NULL;
    Ncs__Offer *offers = (Ncs__Offer *)(all + most);
    Ncs__Type *types = (Ncs__Type *)(offers + most);
    for (uint32_t i = 0; i < self->offer_count; i++) {
        const offer *each = &self->offers[i];
        if (each->version <= after) continue;
        offer_to_wire(i, each->domain, each->type, &offers[i], &types[i]);
        all[(*count)++] = &offers[i];
    }
    return all;
}
