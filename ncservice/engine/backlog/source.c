/* Keeps a supplier's identity and the types that it has offered, for as long as its events need
 * them. */
#include "ncservice/engine/backlog/source.h"

#include <stdlib.h>
#include <string.h>

#include "schemas/type.h"

ncs_status source_open(backlog *home, const identity *who, const char *name, uint32_t id,
                       source **opened) {
    source *self = table_find(&home->sources, who, sizeof *who);
    if (!self) {
        self = calloc(1, sizeof *self);
        if (!self) return fail_memory();
        *self = (source){.backlog = home,
                         .id = id ? id : ++home->shared->last_source,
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

source *source_numbered(const backlog *home, uint32_t id) {
    return table_find(&home->sources_by_id, &id, sizeof id);
}

void source_release(source *self) {
    backlog *home = self->backlog;
    if (--self->references == 1 && self->has_rows) backlog_sweep_soon(home);
    if (self->references > 0) return;
    home->listener->source_ended(home, self->id, self->finished);
    table_remove(&home->sources, &self->in_table);
    table_remove(&home->sources_by_id, &self->by_id);
    list_remove(&self->in_changed);
    for (size_t i = 0; i < self->offer_count; i++) {
        free(self->offers[i].domain);
        ncs_type_release(&self->offers[i].type);
    }
    quota_set(home->service, &self->charge, 0);
    free(self->offers);
    free(self->name);
    free(self);
}

/* Storing */

void source_mark_changed(source *self, bool definition) {
    backlog *home = self->backlog;
    if (!home->keeps_events || home->closing) return;
    self->definition_changed |= definition;
    list_append(&home->changed_sources, &self->in_changed);
    backlog_mark_progress(home);
}

void source_keep_for_rows(source *self, uint64_t end) {
    if (!self->has_rows || list_is_linked(&self->in_leaving)) source_mark_changed(self, true);
    if (!self->has_rows) source_retain(self);
    self->has_rows = true;
    self->end = MAX(self->end, end);
    list_remove(&self->in_leaving);
}

void source_release_rows(source *self) {
    list_remove(&self->in_leaving);
    list_remove(&self->in_changed);
    self->has_rows = false;
    source_release(self);
}

/* Offers */

/* An id costs the slots below it too. */
uint64_t source_weigh_offer(const source *self, const Ncs__Offer *offered) {
    if (offered->id < self->offer_count && self->offers[offered->id].type) return 0;
    size_t slots = MAX(offered->id + 1, self->offer_count) - self->offer_count;
    return slots * sizeof(offer) + TYPE_WEIGHT + offered->type->schema.len;
}

ncs_status source_add_offer(source *self, const Ncs__Offer *offered, const ncs_type *type) {
    uint64_t weight = source_weigh_offer(self, offered);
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
        quota_set(self->backlog->service, &self->charge, self->charge.bytes + weight);
        source_mark_changed(self, true);
    } else if (!type_equal(slot->type, type) || strcmp(slot->domain, offered->domain) != 0) {
        return fail(NCS_INVALID, "offer %u already stands for another type", offered->id);
    }
    return NCS_OK;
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

bool source_to_wire(const source *self, uint32_t after, Ncs__Source *out) {
    ncs__source__init(out);
    out->id = self->id;
    out->identity = WIRE_IDENTITY(self->identity);
    out->name = self->name;
    out->offers = source_offers_to_wire(self, after, &out->n_offers);
    return out->offers != NULL;
}

ncs_status source_copy(const source *self, source **copy) {
    identity who = self->identity;
    put64(who.bytes, runtime_new_session(self->backlog->service));
    size_t count = 0;
    Ncs__Offer **offers = source_offers_to_wire(self, 0, &count);
    if (!offers) return fail_memory();
    source *made = NULL;
    ncs_status status = source_open(self->backlog, &who, self->name, 0, &made);
    for (size_t i = 0; i < count && !status; i++)
        status = source_add_offer(made, offers[i], self->offers[offers[i]->id].type);
    free(offers);
    if (made) made->finished = true;
    if (made && status) source_release(made);
    if (!status) *copy = made;
    return status;
}
