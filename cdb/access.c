/* Reads access.yaml, which lists the keys that may connect, and checks what each key may do. */
#include "cdb/access.h"

#include <stdlib.h>
#include <string.h>

#include "base/key.h"
#include "cdb/address.h"
#include "cdb/document.h"
#include "cdb/word.h"

/* Patterns take some 400 bytes each, and a file of 1 MiB could hold half a million. */
enum { MAX_PATTERNS = 50000 };

/* The first five are in the order of the bits of `right`. */
enum {
    PUBLISH,
    SUBSCRIBE,
    ADMIN,
    READ,
    RESPOND,
    REGISTER,
    DURABLE,
    GROUPS,
    GRANT_COUNT,
    PUBLIC_KEY = GRANT_COUNT,
    FIELD_COUNT
};
static const char *const fields[FIELD_COUNT + 1] = {"Publish", "Subscribe", "Admin",
                                                    "Read",    "Respond",   "Register",
                                                    "Durable", "Groups",    "PublicKey"};

typedef struct grant {
    address *patterns;
    size_t count;
} grant;

struct listed_key {
    key_text key;
    char *name;
    grant grants[GRANT_COUNT];
};

typedef struct reader {
    document file;
    json_t *names, *keys; /* the line on which each was met */
    size_t patterns;
} reader;

static ncs_status parse_service(const char *text, address *pattern) {
    *pattern = address_of(text);
    return name_check_pattern("service name", text);
}

static ncs_status parse_durable(const char *text, address *pattern) {
    *pattern = address_of(text);
    return name_check_pattern("durable name", text);
}

static ncs_status parse_group(const char *text, address *pattern) {
    *pattern = address_of(text);
    return name_check_pattern("group name", text);
}

typedef ncs_status parse_fn(const char *text, address *pattern);

static parse_fn *parser_of(size_t field) {
    if (field == DURABLE) return parse_durable;
    if (field == GROUPS) return parse_group;
    return field == REGISTER ? parse_service : address_parse;
}

/* "Admin: true" would grant a channel of that name, which is not what anyone means by it. */
static bool is_switch(document *file, const entry *item) {
    static const char *const words[] = {"true", "false", "yes",  "no", "on",
                                        "off",  "all",   "none", NULL};
    size_t index = 0;
    const yaml_node_t *node = item->value;
    if (node->type != YAML_SCALAR_NODE ||
        WORD_FIND("word", (const char *)node->data.scalar.value, words, &index))
        return false;
    document_problem(file, item->line,
                     "%s takes names or patterns: write \"*\" for all, [] for none, or [%s] for "
                     "that name",
                     item->key, words[index]);
    return true;
}

static void read_grant(reader *from, const entry *item, parse_fn *parse, grant *granted) {
    size_t count = document_list_count(item), before = from->patterns;
    from->patterns += count;
    if (before <= MAX_PATTERNS && from->patterns > MAX_PATTERNS)
        document_problem(&from->file, item->line, "more than the limit of %d patterns",
                         MAX_PATTERNS);
    if (count == 0 || from->patterns > MAX_PATTERNS || is_switch(&from->file, item)) return;
    granted->patterns = calloc(count, sizeof *granted->patterns);
    if (!granted->patterns) {
        from->file.problems->out_of_memory = true;
        return;
    }
    for (size_t i = 0; i < count; i++) {
        entry value = document_list_item(&from->file, item, i);
        const char *text = document_text(&from->file, &value);
        if (!text) continue;
        if (parse(text, &granted->patterns[granted->count]))
            document_problem(&from->file, value.line, "%s%s", ncs_last_error(),
                             strpbrk(text, ", ") ? "; write several as a list: [one, other]" : "");
        else
            granted->count++;
    }
}

static void read_key(reader *from, const entry *item, key_text *key) {
    const char *text = document_text(&from->file, item);
    if (!text) return;
    *key = key_from(text);
    json_int_t earlier = json_integer_value(json_object_get(from->keys, key->text));
    if (!*key->text)
        document_problem(&from->file, item->line,
                         "this is no public key; copy the 40 characters after \"public-key =\" in "
                         "the key's file, with their quotes");
    else if (earlier)
        document_problem(&from->file, item->line,
                         "this key is already listed on line %lld; put all its rights in one place",
                         (long long)earlier);
    else if (json_object_set_new(from->keys, key->text, json_integer((json_int_t)item->line)))
        from->file.problems->out_of_memory = true;
}

static void read_listed_key(reader *from, const entry *parent, listed_key *self) {
    document *file = &from->file;
    size_t known = file->problems->count;
    size_t lines[FIELD_COUNT] = {0}, count = document_count(file, parent);
    for (size_t i = 0; i < count; i++) {
        entry item;
        size_t field = 0;
        if (!document_entry(file, parent, i, &item)) continue;
        if (WORD_FIND("key", item.key, fields, &field)) {
            document_problem(file, item.line, "%s", ncs_last_error());
            continue;
        }
        if (!document_once(file, &item, &lines[field])) continue;
        if (field == PUBLIC_KEY)
            read_key(from, &item, &self->key);
        else
            read_grant(from, &item, parser_of(field), &self->grants[field]);
    }
    if (!lines[PUBLIC_KEY] && file->problems->count == known)
        document_problem(file, parent->line, "\"%.80s\" has no PublicKey; `ncs keygen` makes one",
                         parent->key);
    self->name = strdup(parent->key);
    if (!self->name) file->problems->out_of_memory = true;
}

/* Also compares a bare key with a listed_key, which starts with one. */
static int by_key(const void *one, const void *other) {
    return strcmp(one, other);
}

static void read_listed_keys(reader *from, const entry *section, access_list *keys) {
    size_t count = document_count(&from->file, section);
    if (count == 0) return;
    keys->listed = calloc(count, sizeof *keys->listed);
    if (!keys->listed) {
        from->file.problems->out_of_memory = true;
        return;
    }
    for (size_t i = 0; i < count; i++) {
        entry item;
        if (!document_entry(&from->file, section, i, &item)) continue;
        if (name_check_label("key's name", item.key))
            document_problem(&from->file, item.line, "%s", ncs_last_error());
        else if (document_name_once(&from->file, &item, from->names))
            read_listed_key(from, &item, &keys->listed[keys->count++]);
    }
    qsort(keys->listed, keys->count, sizeof(listed_key), by_key);
}

void access_list_read(const char *path, problem_list *problems, access_list *keys) {
    static const char *const sections[] = {"Keys", NULL};
    reader from = {0};
    entry root;
    if (!document_open(&from.file, path, problems, &root)) return;
    from.names = json_object();
    from.keys = json_object();
    size_t line = 0, count = document_count(&from.file, &root);
    for (size_t i = 0; i < count; i++) {
        entry item;
        size_t section = 0;
        if (!document_entry(&from.file, &root, i, &item)) continue;
        if (WORD_FIND("key", item.key, sections, &section))
            document_problem(&from.file, item.line, "%s", ncs_last_error());
        else if (document_once(&from.file, &item, &line))
            read_listed_keys(&from, &item, keys);
    }
    json_decref(from.names);
    json_decref(from.keys);
    document_close(&from.file);
}

void access_list_clear(access_list *keys) {
    for (size_t i = 0; i < keys->count; i++) {
        free(keys->listed[i].name);
        for (size_t g = 0; g < GRANT_COUNT; g++) free(keys->listed[i].grants[g].patterns);
    }
    free(keys->listed);
    *keys = (access_list){0};
}

const listed_key *access_list_find(const access_list *keys, const char *key) {
    return keys->count ? bsearch(key, keys->listed, keys->count, sizeof(listed_key), by_key) : NULL;
}

const char *listed_key_name(const listed_key *self) {
    return self->name;
}

static bool grant_covers(const grant *granted, const address *target) {
    for (size_t i = 0; i < granted->count; i++) {
        if (address_covers(&granted->patterns[i], target)) return true;
    }
    return false;
}

ncs_status listed_key_check_right(const listed_key *self, right rights, const char *channel) {
    address target = address_of(channel);
    const char *lacking = "any right";
    for (unsigned i = PUBLISH; i <= RESPOND; i++) {
        if ((rights & 1U << i) && grant_covers(&self->grants[i], &target)) return NCS_OK;
        if (rights == 1U << i) lacking = fields[i];
    }
    bool either = rights == RIGHT_SEE_EVENTS;
    return fail(NCS_DENIED, "access.yaml does not grant key \"%s\" %s on channel \"%s\"%s",
                self->name, either ? fields[SUBSCRIBE] : lacking, channel,
                either ? ", nor Read" : "");
}

bool listed_key_reserves(const listed_key *self, reservation kind, const char *name) {
    const grant *reserved = &self->grants[kind == RESERVED_GROUP ? GROUPS : DURABLE];
    if (!reserved->count) return false;
    address target = address_of(name);
    return grant_covers(reserved, &target);
}

const listed_key *access_list_find_reserver(const access_list *keys, reservation kind,
                                            const char *name) {
    for (size_t i = 0; i < keys->count; i++)
        if (listed_key_reserves(&keys->listed[i], kind, name)) return &keys->listed[i];
    return NULL;
}

ncs_status listed_key_check_register(const listed_key *self, const char *service) {
    address target = address_of(service);
    if (grant_covers(&self->grants[REGISTER], &target)) return NCS_OK;
    return fail(NCS_DENIED, "access.yaml does not grant key \"%s\" Register for service \"%s\"",
                self->name, service);
}

static bool grants_equal(const grant *one, const grant *other) {
    bool equal = one->count == other->count;
    for (size_t i = 0; equal && i < one->count; i++)
        equal = address_equal(&one->patterns[i], &other->patterns[i]);
    return equal;
}

void access_list_compare(const access_list *before, const access_list *after,
                         const change_list *changes) {
    for (size_t i = 0; i < before->count; i++)
        if (!access_list_find(after, before->listed[i].key.text))
            changes_add(changes, "key %s: removed", before->listed[i].name);
    for (size_t i = 0; i < after->count; i++) {
        const listed_key *new = &after->listed[i], *old = access_list_find(before, new->key.text);
        if (!old) changes_add(changes, "key %s: added", new->name);
        if (old && strcmp(old->name, new->name) != 0)
            changes_add(changes, "key %s: renamed from %s", new->name, old->name);
        for (size_t kind = 0; old && kind < GRANT_COUNT; kind++)
            if (!grants_equal(&old->grants[kind], &new->grants[kind]))
                changes_add(changes, "key %s: %s changed", new->name, fields[kind]);
    }
}
