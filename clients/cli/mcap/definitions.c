/* The schemas and channels of the files that are being read. One table holds every kind of item,
 * and the first byte of a key tells which it is. */
#include "clients/cli/mcap/definitions.h"

#include <stdlib.h>

#include "base/units.h"
#include "clients/cli/mcap/format.h"
#include "clients/cli/mcap/input.h"

typedef enum item_kind {
    SCHEMA_CONTENT,  /* by the record's fields after its id */
    CHANNEL_CONTENT, /* by the record's fields after its two ids */
    SCHEMA_ID,       /* by file and id */
    CHANNEL_ID,
    PAIR, /* by the contents of a channel and its schema */
} item_kind;

typedef struct item {
    table_node in_table;
    struct item *content, *pair; /* of an id */
    unsigned schema_id;          /* of a channel's id */
    mcap_channel value;          /* a content has its half, and a pair has both */
    uint8_t key[];               /* after a content's key come its strings */
} item;

/* The key of an id or a pair. */
typedef struct small_key {
    uint8_t bytes[1 + 2 * sizeof(uintptr_t)];
} small_key;

static small_key key_of(item_kind kind, const void *first, uintptr_t second) {
    small_key key = {{(uint8_t)kind}};
    const uintptr_t both[] = {(uintptr_t)first, second};
    memcpy(key.bytes + 1, both, sizeof both);
    return key;
}

static item *find(const mcap_definitions *self, small_key key) {
    return table_find(&self->items, &key, sizeof key);
}

/* Takes over the item, which may be NULL. */
static item *keep(mcap_definitions *self, item *made, size_t key_size, size_t extra) {
    if (!made || !table_add(&self->items, &made->in_table, made, made->key, key_size)) {
        free(made);
        return NULL;
    }
    self->size += sizeof *made + key_size + extra;
    return made;
}

static item *add(mcap_definitions *self, small_key key) {
    item *made = calloc(1, sizeof *made + sizeof key);
    if (made) memcpy(made->key, &key, sizeof key);
    return keep(self, made, sizeof key, 0);
}

static const char *metadata_value(fields metadata, const char *key, char **room) {
    fields value = fields_find(metadata, key);
    return value.failed ? NULL : fields_copy(value, room);
}

/* Both kinds of content are two strings and then sized bytes. */
static item *add_content(mcap_definitions *self, item_kind kind, fields content) {
    size_t key_size = 1 + content.size;
    item *made = calloc(1, sizeof *made + key_size + content.size);
    if (!made) return NULL;
    made->key[0] = (uint8_t)kind;
    content.at = memcpy(made->key + 1, content.at, content.size);
    item *known = table_find(&self->items, made->key, key_size);
    if (known) {
        free(made);
        return known;
    }
    char *strings = (char *)made->key + key_size, *room = strings;
    const char *name = fields_copy(fields_sized(&content), &room);
    const char *encoding = fields_copy(fields_sized(&content), &room);
    fields rest = fields_sized(&content);
    if (kind == SCHEMA_CONTENT) {
        made->value = (mcap_channel){.schema_name = name,
                                     .schema_encoding = encoding,
                                     .schema = rest.at,
                                     .schema_size = rest.size};
    } else {
        made->value = (mcap_channel){name, encoding, .schema_name = "", .schema_encoding = ""};
        made->value.domain = metadata_value(rest, MCAP_KEY_DOMAIN, &room);
        made->value.name = metadata_value(rest, MCAP_KEY_NAME, &room);
        made->value.supplier = metadata_value(rest, MCAP_KEY_SUPPLIER, &room);
    }
    made = keep(self, made, key_size, key_size);
    if (made && kind == CHANNEL_CONTENT) buffer_append(&self->topics, &name, sizeof name);
    return self->topics.failed ? NULL : made;
}

ncs_status mcap_definitions_add(mcap_definitions *self, const void *file, uint64_t offset,
                                unsigned opcode, fields content) {
    bool is_schema = opcode == MCAP_SCHEMA;
    unsigned id = (unsigned)fields_number(&content, 2);
    unsigned schema_id = is_schema ? 0 : (unsigned)fields_number(&content, 2);
    fields rest = content;
    for (int i = 0; i < 3; i++) fields_sized(&rest);
    if (rest.failed) return mcap_damaged("record", offset, "a schema or a channel is malformed");
    if (is_schema && !id) return NCS_OK; /* the specification has readers ignore it */
    content.size -= rest.size;
    if (self->size + 2 * content.size > self->limit)
        return fail(NCS_TOO_LARGE,
                    "with the record at byte %" PRIu64 ", schemas and channels take more than %s",
                    offset, format_size(self->limit).text);

    item *shared = add_content(self, is_schema ? SCHEMA_CONTENT : CHANNEL_CONTENT, content);
    if (!shared) return fail_memory();
    small_key key = key_of(is_schema ? SCHEMA_ID : CHANNEL_ID, file, id);
    item *named = find(self, key);
    if (named && (named->content != shared || named->schema_id != schema_id))
        return mcap_damaged("record", offset, "two schemas or two channels have the same id");
    if (!named) named = add(self, key);
    if (!named) return fail_memory();
    named->content = shared;
    named->schema_id = schema_id;
    return NCS_OK;
}

static item *pair_up(mcap_definitions *self, const item *channel, const item *schema) {
    small_key key = key_of(PAIR, channel, (uintptr_t)schema);
    item *pair = find(self, key);
    if (pair || !(pair = add(self, key))) return pair;
    pair->value = channel->value;
    if (schema) {
        pair->value.schema_name = schema->value.schema_name;
        pair->value.schema_encoding = schema->value.schema_encoding;
        pair->value.schema = schema->value.schema;
        pair->value.schema_size = schema->value.schema_size;
    }
    return pair;
}

ncs_status mcap_definitions_find(mcap_definitions *self, const void *file, unsigned id,
                                 mcap_channel **channel) {
    item *named = find(self, key_of(CHANNEL_ID, file, id));
    if (!named) return NCS_NOT_FOUND;
    if (!named->pair) {
        const item *schema = find(self, key_of(SCHEMA_ID, file, named->schema_id));
        if (named->schema_id && !schema) return NCS_NOT_FOUND;
        named->pair = pair_up(self, named->content, schema ? schema->content : NULL);
        if (!named->pair) return fail_memory();
    }
    *channel = &named->pair->value;
    return NCS_OK;
}

void mcap_definitions_free(mcap_definitions *self) {
    TABLE_EACH (each, &self->items, item, in_table) {
        table_remove(&self->items, &each->in_table);
        free(each);
    }
    buffer_free(&self->topics);
}
