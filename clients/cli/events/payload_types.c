/* Finds and keeps the schemas for the payloads of Any. */
#include "clients/cli/events/payload_types.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/units.h"
#include "clients/cli/support/catalog.h"
#include "schemas/model.h"
#include "schemas/type.h"

/* Asking a channel that is out of reach takes a whole timeout, so that is done less often. */
#define ANSWER_LIFETIME SECOND
#define FAILURE_LIFETIME (60 * SECOND)

/* What is known under the name of a message of the file, or of a channel. */
typedef struct source {
    table_node in_table;
    ncs_type *type; /* the message; NULL if it is not supported */
    catalog seen;   /* by the channel */
    int64_t expires;
    uint64_t asked_for, used_for; /* numbers of bodies */
    char name[];
} source;

static source *add_source(table *sources, const char *name) {
    size_t length = strlen(name);
    source *added = calloc(1, sizeof *added + length + 1);
    if (!added) return NULL;
    memcpy(added->name, name, length + 1);
    if (table_add(sources, &added->in_table, added, added->name, length)) return added;
    free(added);
    return NULL;
}

static const ncs_type *look_in_file(payload_types *self, const char *name) {
    if (!self->set || !self->set->size) return NULL;
    if (!self->has_read_set) declarations_read(&self->declared, self->set->data, self->set->size);
    self->has_read_set = true;
    const declarations_entry *entry = declarations_find(&self->declared, name);
    if (!entry || entry->is_enum || entry->map_entry) return NULL;
    source *known = table_find_text(&self->from_file, entry->name);
    if (!known && (known = add_source(&self->from_file, entry->name)))
        ncs_type_from_descriptor_set(self->set->data, self->set->size, name, &known->type);
    return known ? known->type : NULL;
}

/* While the channel is out of reach, its last answer stands. */
static void ask(payload_types *self, source *channel) {
    catalog answer = {0};
    ncs_status status = catalog_load(&answer, self->client, channel->name);
    if (!status) {
        catalog_free(&channel->seen);
        channel->seen = answer;
    }
    bool is_away = status == NCS_UNREACHABLE || status == NCS_TIMEOUT;
    channel->expires = clock_steady() + (is_away ? FAILURE_LIFETIME : ANSWER_LIFETIME);
    channel->asked_for = self->bodies;
}

static const ncs_type *look_in_channel(payload_types *self, const char *channel, const char *name) {
    self->lacked_client |= channel && !self->client;
    if (!channel || !self->client) return NULL;
    source *known = table_find_text(&self->from_channels, channel);
    if (!known) known = add_source(&self->from_channels, channel);
    if (!known) return NULL;
    /* A body borrows the types, so they are replaced only before it has used any. */
    if (known->used_for != self->bodies && clock_steady() >= known->expires) ask(self, known);
    known->used_for = self->bodies;
    const ncs_type *holder = NULL;
    for (size_t i = 0; i < known->seen.count; i++) {
        const ncs_type *each = known->seen.types[i];
        if (!model_message_named(type_model_of(each), name)) continue;
        if (!holder || strcmp(ncs_type_name(each), name) == 0) holder = each;
    }
    return holder;
}

static const ncs_type *find(void *user, const char *name) {
    payload_types *self = user;
    const ncs_type *found = look_in_file(self, name);
    if (!found) found = look_in_channel(self, self->channels[0], name);
    return found ? found : look_in_channel(self, self->channels[1], name);
}

const type_finder *payload_types_for(payload_types *self, const char *channel, const char *other) {
    self->bodies++;
    self->channels[0] = channel;
    self->channels[1] = other;
    self->finder = (type_finder){find, self};
    return &self->finder;
}

bool payload_types_expire(payload_types *self) {
    bool is_any_old = false;
    TABLE_EACH (each, &self->from_channels, source, in_table) {
        if (each->used_for != self->bodies || each->asked_for == self->bodies) continue;
        each->expires = 0;
        is_any_old = true;
    }
    return is_any_old;
}

static void free_sources(table *sources) {
    TABLE_EACH (each, sources, source, in_table) {
        table_remove(sources, &each->in_table);
        ncs_type_release(&each->type);
        catalog_free(&each->seen);
        free(each);
    }
}

void payload_types_free(payload_types *self) {
    free_sources(&self->from_file);
    free_sources(&self->from_channels);
    declarations_free(&self->declared);
    *self = (payload_types){0};
}
