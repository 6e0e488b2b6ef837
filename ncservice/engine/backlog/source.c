/* Keeps a supplier's identity and the types that it has offered, for as long as they are needed. */
#include "ncservice/engine/backlog/source.h"

#include <stdlib.h>
#include <string.h>

#include "schemas/record.h"
#include "schemas/stored.pb-c.h"
#include "schemas/type.h"

/* Past this many in a channel, the vanished supplier whose last event is oldest is forgotten. */
enum { MAX_VANISHED = MAX_CONNECTIONS };

/* A field number in wire.proto. */
enum { ENVELOPE_NAME = 1 };

static bool ends_before(const heap_node *one, const heap_node *other) {
    return OWNER_OF(one, source, in_vanished)->end < OWNER_OF(other, source, in_vanished)->end;
}

void sources_init(backlog *home) {
    home->vanished.before = ends_before;
    list_init(&home->changed_sources);
    list_init(&home->ended_sources);
    list_init(&home->ended_in_write);
}

source *source_numbered(const backlog *home, uint32_t id) {
    return table_find(&home->sources_by_id, &id, sizeof id);
}

static uint32_t next_id(backlog *home) {
    uint32_t *last = &home->shared->last_source;
    while (!++*last || source_numbered(home, *last)) {
    }
    return *last;
}

ncs_status source_open(backlog *home, const identity *who, const char *name, uint32_t id,
                       source **opened) {
    source *self = table_find(&home->sources, who, sizeof *who);
    if (!self) {
        self = calloc(1, sizeof *self);
        if (!self) return fail_memory();
        *self = (source){.backlog = home,
                         .id = id ? id : next_id(home),
                         .identity = *who,
                         .name = strdup(name),
                         .finished = true,
                         .resent = RESENT_UNKNOWN,
                         .revision = 1};
        if (!self->name ||
            !table_add(&home->sources, &self->in_table, self, &self->identity, sizeof *who) ||
            !table_add(&home->sources_by_id, &self->by_id, self, &self->id, sizeof self->id)) {
            table_remove(&home->sources, &self->in_table);
            free(self->name);
            free(self);
            return fail_memory();
        }
    }
    list_remove(&self->in_ended);
    *opened = source_retain(self);
    return NCS_OK;
}

static void free_source(source *self) {
    backlog *home = self->backlog;
    home->listener->source_ended(home, self->id, self->finished);
    table_remove(&home->sources, &self->in_table);
    table_remove(&home->sources_by_id, &self->by_id);
    list_remove(&self->in_changed);
    list_remove(&self->in_ended);
    for (size_t i = 0; i < self->offer_count; i++) {
        free(self->offers[i].domain);
        if (self->offers[i].version) type_version_release(self->offers[i].version);
    }
    free(self->offers);
    free(self->name);
    free(self);
}

/* Consumers forget what they have seen of a source that ends. So on a persistent channel it ends
 * only once their places are stored, and no crash can have its events sent again. */
void source_release(source *self) {
    backlog *home = self->backlog;
    if (--self->references > 0) {
        if (!self->entries && (self->named_by_rows || (self->remembered && !home->keeps_events)))
            backlog_sweep_soon(home);
    } else if (home->keeps_events && !home->closing) {
        list_append(&home->ended_sources, &self->in_ended);
        backlog_mark_progress(home);
    } else {
        free_source(self);
    }
}

/* Outliving its entries */

static bool has_record(const source *self) {
    return self->remembered || self->named_by_rows;
}

void source_mark_changed(source *self) {
    backlog *home = self->backlog;
    if (!backlog_stores_events(home) || home->closing || !has_record(self)) return;
    list_append(&home->changed_sources, &self->in_changed);
    backlog_mark_progress(home);
}

/* It may free the source. */
static void set_kept(source *self, bool remembered, bool named_by_rows) {
    backlog *home = self->backlog;
    bool had_record = has_record(self), is_vanished = remembered && !self->has_supplier;
    self->remembered = remembered;
    self->named_by_rows = named_by_rows;
    home->vanished_count += (size_t)is_vanished - heap_is_linked(&self->in_vanished);
    heap_remove(&home->vanished, &self->in_vanished);
    if (is_vanished) heap_add(&home->vanished, &self->in_vanished);
    if (!home->service->restoring) source_mark_changed(self);
    if (has_record(self) && !had_record) source_retain(self);
    if (has_record(self) || !had_record) return;
    list_remove(&self->in_changed);
    if (backlog_stores_events(home)) backlog_erase_record(home, STORAGE_SOURCE, self->id);
    source_release(self);
}

static void limit_vanished(backlog *home) {
    if (home->vanished_count <= MAX_VANISHED || home->service->restoring) return;
    source *oldest = OWNER_OF(home->vanished.top, source, in_vanished);
    set_kept(oldest, false, oldest->named_by_rows);
}

void source_set_supplier(source *self, bool present, bool finished) {
    self->has_supplier = present;
    self->finished = finished;
    set_kept(self, self->remembered && !finished, self->named_by_rows);
    if (!present) limit_vanished(self->backlog);
}

void source_remember(source *self) {
    if (self->remembered || self->finished) return;
    set_kept(self, true, self->named_by_rows);
    limit_vanished(self->backlog);
}

void source_keep_for_old_rows(source *self) {
    set_kept(self, self->remembered, true);
}

/* A best-effort channel remembers a supplier only while that is there or may return from a restart,
 * or while its events may still be read. */
void sources_sweep(backlog *home, uint64_t first_needed) {
    TABLE_EACH (each, &home->sources, source, in_table) {
        if (each->entries || each->end > first_needed) continue;
        bool remembered =
            each->remembered && (home->keeps_events || each->has_supplier || home->in_grace);
        if (remembered != each->remembered || each->named_by_rows)
            set_kept(each, remembered, false);
    }
}

void sources_free(backlog *home) {
    TABLE_EACH (each, &home->sources, source, in_table) free_source(each);
}

/* Offers */

ncs_status source_add_offer(source *self, uint32_t id, const char *domain, type_version *version) {
    if (id >= self->offer_count) {
        size_t count = id + 1;
        offer *offers = realloc(self->offers, count * sizeof *offers);
        if (!offers) return fail_memory();
        memset(offers + self->offer_count, 0, (count - self->offer_count) * sizeof *offers);
        self->offers = offers;
        self->offer_count = count;
    }
    offer *slot = &self->offers[id];
    if (!slot->version) {
        slot->domain = strdup(domain);
        if (!slot->domain) return fail_memory();
        slot->version = type_version_retain(version);
        slot->revision = ++self->revision;
    } else if (!type_equal(slot->version->type, version->type) ||
               strcmp(slot->domain, domain) != 0) {
        return fail(NCS_INVALID, "offer %u already stands for another type", id);
    }
    return NCS_OK;
}

bool source_has_offers(const source *self, const batch_map *map, bool in_use) {
    for (uint32_t i = 0; i < (map->one_offer ? 1 : map->header.count); i++) {
        const offer *named =
            map->offers[i] < self->offer_count ? &self->offers[map->offers[i]] : NULL;
        if (!named || !named->version || (in_use && !named->in_use)) return false;
    }
    return true;
}

static char *put_word(char *at, const void *word, size_t size, char end) {
    if (size) at = mempcpy(at, word, MIN(size, NAME_MAX_WORD));
    *at = end;
    return at + 1;
}

const char *source_key_of(const source *self, const event_record *event, key_buffer *space) {
    field_record name = {0}, field;
    for (const uint8_t *at = event->envelope; record_read(&at, event->body, &field);)
        if (field.number == ENVELOPE_NAME && field.kind == RECORD_BYTES) name = field;
    const offer *offered = &self->offers[event->offer];
    const char *type = ncs_type_name(offer_type(offered));
    char *at = put_word(space->text, offered->domain, strlen(offered->domain), ' ');
    put_word(put_word(at, type, strlen(type), ' '), name.data, name.bits, '\0');
    return space->text;
}

void source_note_batch(source *self, const batch_map *map, uint64_t end) {
    if (self->has_supplier) self->end = end;
    for (uint32_t i = 0; i < (map->one_offer ? 1 : map->header.count); i++)
        type_version_note_event(self->offers[map->offers[i]].version, end);
}

/* Descriptions */

static bool describe(const source *self, const uint16_t *ids, size_t count, Ncs__Source *out) {
    ncs__source__init(out);
    out->identity = WIRE_IDENTITY(self->identity);
    out->name = self->name;
    out->offers = malloc((count + 1) * (sizeof(void *) + sizeof(Ncs__Offer) + sizeof(Ncs__Type)));
    if (!out->offers) return false;
    Ncs__Offer *offers = (Ncs__Offer *)(out->offers + count);
    Ncs__Type *types = (Ncs__Type *)(offers + count);
    for (size_t i = 0; i < count; i++) {
        ncs__type__init(&types[i]);
        types[i].id = self->offers[ids[i]].version->id;
        ncs__offer__init(&offers[i]);
        offers[i].id = ids[i];
        offers[i].domain = self->offers[ids[i]].domain;
        offers[i].type = &types[i];
        out->offers[out->n_offers++] = &offers[i];
    }
    return true;
}

bool source_describe(const source *self, uint32_t after, Ncs__Source *out) {
    uint16_t ids[MAX_OFFERS];
    size_t count = 0;
    for (size_t i = 0; i < self->offer_count; i++)
        if (self->offers[i].revision > after) ids[count++] = (uint16_t)i;
    bool described = describe(self, ids, count, out);
    out->id = self->id;
    return described;
}

bool source_describe_for_row(const source *self, const blob *frame, Ncs__Source *out) {
    uint16_t ids[BATCH_MAX_EVENTS];
    uint64_t listed[MAX_OFFERS / 64] = {0};
    size_t count = 0;
    event_record event;
    /* Most suppliers have one offer, and then the first record tells all. */
    for (const uint8_t *at = frame->data + BATCH_HEADER_SIZE;
         count < self->revision - 1 &&
         (at = batch_read_record(at, frame->data + frame->size, &event));) {
        if (listed[event.offer / 64] >> (event.offer % 64) & 1) continue;
        listed[event.offer / 64] |= 1ULL << (event.offer % 64);
        ids[count++] = (uint16_t)event.offer;
        type_version_keep_for_rows(self->offers[event.offer].version);
    }
    return describe(self, ids, count, out);
}

ncs_status source_from_row(backlog *home, const Ncs__Source *described, source **opened) {
    identity who;
    if (!identity_read(&who, described->identity.data, described->identity.len))
        return fail(NCS_INVALID, "it is malformed");
    source *self = NULL;
    ncs_status status = source_open(home, &who, described->name, 0, &self);
    if (status) return status;
    for (size_t i = 0; i < described->n_offers && !status; i++) {
        const Ncs__Offer *each = described->offers[i];
        type_version *version = each->type && each->id < MAX_OFFERS
                                    ? type_version_numbered(home, each->type->id)
                                    : NULL;
        status = version ? source_add_offer(self, each->id, each->domain, version)
                         : fail(NCS_INVALID, "the record of its type is lost");
    }
    if (status)
        source_release(self);
    else
        *opened = self;
    return status;
}

/* Storing */

void sources_collect(backlog *home, buffer *changes, bool partial) {
    for (source *each; (each = LIST_POP(&home->ended_sources, source, in_ended));)
        list_append(&home->ended_in_write, &each->in_ended);
    for (source *each; (each = LIST_POP(&home->changed_sources, source, in_changed));) {
        Ncs__StoredSourceProgress record = NCS__STORED_SOURCE_PROGRESS__INIT;
        record.identity = WIRE_IDENTITY(each->identity);
        record.name = each->name;
        record.accepted = partial ? each->accepted : each->taken;
        record.settled = each->settled;
        record.resent = each->resent;
        record.end = each->end;
        record.finished = !each->remembered;
        changes_put(changes, (storage_key){home->id, STORAGE_SOURCE, each->id, PART_PROGRESS},
                    &record.base, NULL);
    }
}

void sources_written(backlog *home) {
    LIST_EACH (each, &home->ended_in_write, source, in_ended) free_source(each);
}
