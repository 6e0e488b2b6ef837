/* The messages and enums of a serialized FileDescriptorSet, by full name. */
#include "schemas/declarations.h"

#include <stdio.h>

#include "base/name.h"
#include "base/text.h"
#include "schemas/descriptor_proto.h"
#include "schemas/type_limits.h"

/* Each name repeats its parent's, so unbounded names would take quadratic memory. Those past
 * TYPE_MAX_NAME are refused only if the chosen type needs them. */
enum { LONGEST_NAME = 4 * TYPE_MAX_NAME };

static ncs_status fail_malformed(void) {
    return fail(NCS_INVALID, "this is not a descriptor set; make one with protoc --include_imports "
                             "--descriptor_set_out=FILE");
}

ncs_status descriptor_split(const field_record *descriptor, descriptor_parts *parts) {
    memset(parts, 0, sizeof *parts);
    if (!descriptor->bits) return NCS_OK;
    for (const uint8_t *at = descriptor->data, *end = at + descriptor->bits; at < end;) {
        field_record record;
        if (!record_read(&at, end, &record)) return fail_malformed();
        if (record.number >= DESCRIPTOR_PARTS) continue;
        if (record.kind == RECORD_VARINT) parts->numbers[record.number] = record;
        if (record.kind != RECORD_BYTES) continue;
        parts->bytes[record.number] = record;
        parts->counts[record.number]++;
    }
    return NCS_OK;
}

bool descriptor_take(field_record *rest, uint32_t number, field_record *part) {
    while (rest->bits) {
        const uint8_t *end = rest->data + rest->bits;
        if (!record_read(&rest->data, end, part)) return false;
        rest->bits = (uint64_t)(end - rest->data);
        if (part->number == number && part->kind == RECORD_BYTES) return true;
    }
    return false;
}

const declarations_entry *declarations_find(const type_declarations *declarations,
                                            const char *name) {
    declarations_entry *entry = NULL;
    name += *name == '.';
    entry = table_find_text(&declarations->entries, name);
    return entry;
}

static ncs_status add_all(type_declarations *declarations, const declarations_entry *scope,
                          uint32_t number, bool is_enum, unsigned depth);

static ncs_status add_definition(type_declarations *declarations, const declarations_entry *scope,
                                 const field_record *descriptor, bool is_enum, unsigned depth) {
    if (depth > TYPE_MAX_DEPTH)
        return fail(NCS_TOO_LARGE, "the descriptor set nests its messages deeper than %d levels",
                    TYPE_MAX_DEPTH);
    descriptor_parts parts;
    ncs_status status = descriptor_split(descriptor, &parts);
    if (status) return status;
    field_record own = parts.bytes[DEFINITION_NAME], options = parts.bytes[MESSAGE_OPTIONS];
    if (!own.bits || memchr(own.data, '\0', own.bits)) return fail_malformed();
    size_t size = strlen(scope->name) + own.bits + 2;
    if (size > LONGEST_NAME)
        return fail(NCS_TOO_LARGE, "the descriptor set has a name of over %d bytes", LONGEST_NAME);
    char *name = pool_array(&declarations->pool, size, 1);
    declarations_entry *entry = pool_array(&declarations->pool, 1, sizeof *entry);
    if (!name || !entry) return fail_memory();
    snprintf(name, size, "%s%s%.*s", scope->name, *scope->name ? "." : "", (int)own.bits,
             (const char *)own.data);
    /* Sets that were joined end to end repeat their common imports. */
    if (declarations_find(declarations, name)) return NCS_OK;

    *entry = (declarations_entry){.name = name,
                                  .package = scope->package,
                                  .features = scope->features,
                                  .proto2 = scope->proto2,
                                  .descriptor = *descriptor,
                                  .is_enum = is_enum};
    if (!table_add(&declarations->entries, &entry->in_table, entry, name, strlen(name)))
        return fail_memory();
    status = features_inherit(&entry->features, is_enum ? SCOPE_ENUM : SCOPE_MESSAGE, descriptor);
    if (status || is_enum) return status;
    status = descriptor_split(&options, &parts);
    entry->map_entry = parts.numbers[OPTION_MAP_ENTRY].bits != 0;
    if (!status) status = add_all(declarations, entry, MESSAGE_NESTED, false, depth + 1);
    return status ? status : add_all(declarations, entry, MESSAGE_ENUM, true, depth + 1);
}

static ncs_status add_all(type_declarations *declarations, const declarations_entry *scope,
                          uint32_t number, bool is_enum, unsigned depth) {
    ncs_status status = NCS_OK;
    for (field_record rest = scope->descriptor, part;
         !status && descriptor_take(&rest, number, &part);)
        status = add_definition(declarations, scope, &part, is_enum, depth);
    return status;
}

static ncs_status add_file(type_declarations *declarations, const field_record *descriptor) {
    descriptor_parts parts;
    ncs_status status = descriptor_split(descriptor, &parts);
    if (status) return status;
    const field_record *package = &parts.bytes[FILE_PACKAGE];
    declarations_entry file = {.descriptor = *descriptor};
    file.name = file.package = pool_text(&declarations->pool, package->data, package->bits);
    if (!file.name) return fail_memory();
    status = features_of_file(descriptor, &file.features);
    file.proto2 = file.features.closed || !file.features.checks_utf8;
    if (!status) status = add_all(declarations, &file, FILE_MESSAGE, false, 1);
    return status ? status : add_all(declarations, &file, FILE_ENUM, true, 1);
}

ncs_status declarations_read(type_declarations *declarations, const uint8_t *set, size_t size) {
    field_record rest = {.bits = size, .data = set}, file;
    descriptor_parts parts;
    ncs_status status = descriptor_split(&rest, &parts);
    if (!status && !parts.counts[SET_FILE]) return fail_malformed();
    while (!status && descriptor_take(&rest, SET_FILE, &file))
        status = add_file(declarations, &file);
    return status;
}

void declarations_free(type_declarations *declarations) {
    table_clear(&declarations->entries);
    pool_free(&declarations->pool);
}

/* With no `name`, whether a user could mean this entry at all. */
static bool answers_to(const declarations_entry *entry, const char *name) {
    return !entry->is_enum && !entry->map_entry &&
           (!name || strcmp(name_last_part(entry->name), name) == 0);
}

typedef struct name_list {
    char text[640];
} name_list;

/* Protobuf's own messages are in a set only as imports, so they are left out of a full list. */
static name_list list_messages(const type_declarations *declarations, const char *name) {
    name_list list = {"none"};
    size_t used = 0, left_out = 0;
    for (const declarations_entry *entry = table_first(&declarations->entries); entry;
         entry = table_next(&entry->in_table)) {
        if (!answers_to(entry, name) || (!name && strcmp(entry->package, "google.protobuf") == 0))
            continue;
        if (left_out || used + strlen(entry->name) + 40 > sizeof list.text)
            left_out++;
        else
            used += (size_t)snprintf(list.text + used, sizeof list.text - used, "%s%s",
                                     used ? ", " : "", entry->name);
    }
    if (left_out) snprintf(list.text + used, sizeof list.text - used, " and %zu more", left_out);
    return list;
}

ncs_status declarations_choose(const type_declarations *declarations, const char *name,
                               const declarations_entry **chosen) {
    *chosen = declarations_find(declarations, name);
    if (*chosen && answers_to(*chosen, NULL)) return NCS_OK;
    size_t matches = 0;
    spelling nearest = {.word = name};
    for (const declarations_entry *entry = table_first(&declarations->entries); entry;
         entry = table_next(&entry->in_table)) {
        if (answers_to(entry, NULL))
            spelling_offer(&nearest, strchr(name, '.') ? entry->name : name_last_part(entry->name));
        if (!answers_to(entry, name)) continue;
        *chosen = entry;
        matches++;
    }
    if (matches == 1) return NCS_OK;
    if (matches)
        return fail(NCS_INVALID, "several messages are called \"%.120s\"; choose one of %s", name,
                    list_messages(declarations, name).text);
    if (nearest.best)
        return fail(NCS_NOT_FOUND,
                    "no message \"%.120s\"; did you mean \"%s\"? The messages are: %s", name,
                    nearest.best, list_messages(declarations, NULL).text);
    return fail(NCS_NOT_FOUND, "no message \"%.120s\"; the messages are: %s", name,
                list_messages(declarations, NULL).text);
}
