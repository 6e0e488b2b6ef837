/* Copies a FileDescriptorProto record by record, changing what proto2 says in another way. The
 * nesting was bounded when the set was read. */
#include "clients/cli/schema/lowering.h"

#include <stdio.h>

#include "base/macros.h"
#include "schemas/descriptor_proto.h"
#include "schemas/editions.h"
#include "schemas/model.h"

/* More of descriptor.proto's numbers. */
enum { FILE_EXTENSION = 7, FILE_OPTION_IMPORT = 15, OPTION_OPTIMIZE_FOR = 9 };
enum { MESSAGE_EXTENSION = 6, MESSAGE_VISIBILITY = 11, ENUM_VISIBILITY = 6 };
enum { FILE_FEATURES = 50, MESSAGE_FEATURES = 12, FIELD_FEATURES = 21, ENUM_FEATURES = 7 };

enum { MAX_KEY = 4 * TYPE_MAX_NAME + 32 };

typedef struct lowering {
    buffer *out;
    plain_fields *plain;
    const type_declarations *declared; /* the file's own */
} lowering;

/* The fields without presence */

typedef struct plain_field {
    table_node in_table;
    char key[];
} plain_field;

static void write_key(char key[MAX_KEY], const char *message, size_t length, unsigned long number) {
    snprintf(key, MAX_KEY, "%lu %.*s", number, (int)length, message);
}

bool plain_fields_hold(const plain_fields *self, const char *message, size_t length,
                       unsigned long number) {
    char key[MAX_KEY];
    write_key(key, message, length, number);
    return table_find_text(&self->by_key, key) != NULL;
}

static ncs_status note_plain(plain_fields *self, const char *message, unsigned long number) {
    char key[MAX_KEY];
    write_key(key, message, strlen(message), number);
    size_t length = strlen(key);
    plain_field *field = pool_array(&self->pool, 1, sizeof *field + length + 1);
    if (!field) return fail_memory();
    memcpy(field->key, key, length + 1);
    bool added = table_add(&self->by_key, &field->in_table, field, field->key, length);
    return added ? NCS_OK : fail_memory();
}

void plain_fields_free(plain_fields *self) {
    table_clear(&self->by_key);
    pool_free(&self->pool);
}

/* Copying */

/* Takes the next record off `rest`, and gives its whole encoding too. */
static bool take(field_record *rest, field_record *part, field_record *whole) {
    if (!rest->bits) return false;
    const uint8_t *start = rest->data, *end = start + rest->bits;
    if (!record_read(&rest->data, end, part)) return false;
    rest->bits = (uint64_t)(end - rest->data);
    *whole = (field_record){.data = start, .bits = (uint64_t)(rest->data - start)};
    return true;
}

#define BIT(number) (UINT64_C(1) << (number))

/* Copies the descriptor's records, except those whose numbers are the bits of `left_out`. */
static void put_except(buffer *out, field_record rest, uint64_t left_out) {
    for (field_record part, whole; take(&rest, &part, &whole);)
        if (part.number >= 64 || !(left_out & BIT(part.number)))
            buffer_append(out, whole.data, whole.bits);
}

/* The same inside each of its records with that number. */
static void put_each_except(buffer *out, field_record rest, uint32_t number, uint64_t left_out) {
    for (field_record part; descriptor_take(&rest, number, &part);) {
        size_t begun = record_begin(out, number);
        put_except(out, part, left_out);
        record_end(out, begun);
    }
}

static void put_number(buffer *out, uint32_t number, uint64_t value) {
    record_put_tag(out, number, RECORD_VARINT);
    record_put_number(out, RECORD_VARINT, value);
}

static void put_enums(buffer *out, field_record rest, uint32_t number) {
    for (field_record each; descriptor_take(&rest, number, &each);) {
        size_t begun = record_begin(out, number);
        put_except(out, each, BIT(ENUM_OPTIONS) | BIT(ENUM_VISIBILITY));
        put_each_except(out, each, ENUM_OPTIONS, BIT(ENUM_FEATURES));
        record_end(out, begun);
    }
}

/* Lowering */

/* A message, or the file around the outermost ones. */
typedef struct scope {
    char name[MAX_KEY];
    feature_set features;
    bool is_map_entry;
} scope;

/* Whether proto3 would declare it with no keyword, or an edition gives it no presence. */
static bool is_plain(const scope *owner, const descriptor_parts *field, const feature_set *own) {
    if (own->edition == EDITION_PROTO2 ||
        field->numbers[PART_CARDINALITY].bits == DECLARED_REPEATED)
        return false;
    if (own->edition == EDITION_PROTO3 || owner->is_map_entry)
        return !field->numbers[PART_PROTO3_OPTIONAL].bits;
    return own->presence == PRESENCE_IMPLICIT && !field->numbers[PART_ONEOF].number;
}

static ncs_status put_field(const lowering *self, const scope *owner, const field_record *field) {
    descriptor_parts parts;
    feature_set own = owner->features;
    ncs_status status = descriptor_split(field, &parts);
    if (!status) status = features_inherit(&own, SCOPE_FIELD, field);
    if (status) return status;
    uint64_t type = parts.numbers[PART_TYPE].bits, label = parts.numbers[PART_CARDINALITY].bits;
    const field_record *name = &parts.bytes[PART_NAME], *target = &parts.bytes[PART_TYPE_NAME];
    if (own.delimited && (type == DECLARED_GROUP || type == FIELD_MESSAGE) &&
        !owner->is_map_entry) {
        const char *text = pool_text(&self->plain->pool, target->data, target->bits);
        const declarations_entry *entry = text ? declarations_find(self->declared, text) : NULL;
        if (!entry || !entry->map_entry)
            return fail(NCS_INVALID,
                        "the field %.255s.%.*s is a group or has the delimited encoding, which "
                        "protobuf-c cannot read; make it an ordinary message field",
                        owner->name, (int)name->bits, (const char *)name->data);
    }
    bool is_optional = parts.numbers[PART_PROTO3_OPTIONAL].bits != 0;
    bool in_oneof = parts.numbers[PART_ONEOF].number && !is_optional;
    bool plain = is_plain(owner, &parts, &own);
    if (label != DECLARED_REPEATED && !in_oneof && (plain || own.presence == PRESENCE_REQUIRED))
        label = DECLARED_REQUIRED;

    buffer *out = self->out;
    size_t begun = record_begin(out, MESSAGE_FIELD);
    put_except(out, *field,
               BIT(PART_CARDINALITY) | BIT(PART_OPTIONS) | BIT(PART_PROTO3_OPTIONAL) |
                   (in_oneof ? 0 : BIT(PART_ONEOF)));
    put_number(out, PART_CARDINALITY, label);
    put_each_except(out, *field, PART_OPTIONS, BIT(FIELD_FEATURES) | BIT(OPTION_PACKED));
    const field_traits *traits = model_traits((uint32_t)type);
    if (label == DECLARED_REPEATED && own.packed && traits && traits->kind != RECORD_BYTES) {
        size_t options = record_begin(out, PART_OPTIONS);
        put_number(out, OPTION_PACKED, true);
        record_end(out, options);
    }
    /* With an empty default, a string that was not sent reads as "" and not as NULL. */
    if (plain && !in_oneof && type == FIELD_STRING)
        record_end(out, record_begin(out, PART_DEFAULT));
    record_end(out, begun);
    return plain ? note_plain(self->plain, owner->name, parts.numbers[PART_NUMBER].bits) : NCS_OK;
}

/* Each `optional` of proto3 has a oneof of its own, and those come last. */
static size_t count_optionals(field_record rest) {
    size_t count = 0;
    descriptor_parts parts;
    for (field_record field; descriptor_take(&rest, MESSAGE_FIELD, &field);)
        count += !descriptor_split(&field, &parts) && parts.numbers[PART_PROTO3_OPTIONAL].bits;
    return count;
}

static ncs_status put_messages(const lowering *self, const scope *outer, field_record rest,
                               uint32_t number);

static ncs_status put_message(const lowering *self, const scope *outer, field_record message) {
    descriptor_parts parts;
    ncs_status status = descriptor_split(&message, &parts);
    if (status) return status;
    scope own = {0};
    const field_record *name = &parts.bytes[DEFINITION_NAME];
    int length = snprintf(own.name, sizeof own.name, "%s%s%.*s", outer->name,
                          *outer->name ? "." : "", (int)name->bits, (const char *)name->data);
    const declarations_entry *entry = declarations_find(self->declared, own.name);
    if (length < 0 || !entry) return fail(NCS_INVALID, "the descriptor set has a malformed name");
    own.features = entry->features;
    own.is_map_entry = entry->map_entry;

    buffer *out = self->out;
    put_except(out, message,
               BIT(MESSAGE_FIELD) | BIT(MESSAGE_NESTED) | BIT(MESSAGE_ENUM) | BIT(MESSAGE_OPTIONS) |
                   BIT(MESSAGE_ONEOF) | BIT(MESSAGE_EXTENSION) | BIT(MESSAGE_VISIBILITY));
    /* A map's key may not be required, and protobuf-c treats its entry as any other message. */
    put_each_except(out, message, MESSAGE_OPTIONS, BIT(MESSAGE_FEATURES) | BIT(OPTION_MAP_ENTRY));
    put_enums(out, message, MESSAGE_ENUM);
    field_record rest = message, part;
    for (size_t i = count_optionals(message);
         i < parts.counts[MESSAGE_ONEOF] && descriptor_take(&rest, MESSAGE_ONEOF, &part); i++) {
        size_t begun = record_begin(out, MESSAGE_ONEOF);
        put_except(out, part, BIT(ONEOF_OPTIONS));
        record_end(out, begun);
    }
    for (rest = message; !status && descriptor_take(&rest, MESSAGE_FIELD, &part);)
        status = put_field(self, &own, &part);
    return status ? status : put_messages(self, &own, message, MESSAGE_NESTED);
}

static ncs_status put_messages(const lowering *self, const scope *outer, field_record rest,
                               uint32_t number) {
    ncs_status status = NCS_OK;
    for (field_record each; !status && descriptor_take(&rest, number, &each);) {
        size_t begun = record_begin(self->out, number);
        status = put_message(self, outer, each);
        record_end(self->out, begun);
    }
    return status;
}

/* A proto3 file may not use the enums of a proto2 one, so it follows those that it imports. */
static bool needs_lowering(const lowering *self, const source_files *all, const source_file *file) {
    field_record rest = file->descriptor, import;
    while (descriptor_take(&rest, FILE_IMPORT, &import)) {
        const source_file *imported = table_find(&all->by_name, import.data, import.bits);
        if (imported->is_lowered) return true;
    }
    TABLE_EACH (each, &self->declared->entries, declarations_entry, in_table)
        if (!each->is_enum && count_optionals(each->descriptor)) return true;
    return false;
}

static ncs_status put_file(const lowering *self, const source_files *all, source_file *file) {
    scope outer = {0};
    ncs_status status = features_of_file(&file->descriptor, &outer.features);
    if (!status) status = features_check_edition(&outer.features, file->name);
    if (status) return status;
    uint64_t edition = outer.features.edition;
    file->is_lowered =
        edition >= EDITION_2023 || (edition == EDITION_PROTO3 && needs_lowering(self, all, file));
    /* CODE_SIZE would drop the names, which a schema needs. */
    put_each_except(self->out, file->descriptor, FILE_OPTIONS,
                    BIT(FILE_FEATURES) | BIT(OPTION_OPTIMIZE_FOR));
    if (edition == EDITION_PROTO3 && !file->is_lowered) {
        put_except(self->out, file->descriptor, BIT(FILE_OPTIONS));
        return NCS_OK;
    }
    /* A file with no syntax is proto2. Protobuf-c writes no code for extensions. */
    put_except(self->out, file->descriptor,
               BIT(FILE_OPTIONS) | BIT(FILE_MESSAGE) | BIT(FILE_ENUM) | BIT(FILE_EXTENSION) |
                   BIT(FILE_SYNTAX) | BIT(FILE_EDITION) | BIT(FILE_OPTION_IMPORT));
    put_enums(self->out, file->descriptor, FILE_ENUM);
    const field_record *package = &file->parts.bytes[FILE_PACKAGE];
    if (package->bits) memcpy(outer.name, package->data, MIN(package->bits, sizeof outer.name - 1));
    return put_messages(self, &outer, file->descriptor, FILE_MESSAGE);
}

ncs_status lowering_put_file(const source_files *all, source_file *file, plain_fields *plain,
                             buffer *out) {
    buffer alone = {0};
    size_t begun = record_begin(&alone, SET_FILE);
    buffer_append(&alone, file->descriptor.data, file->descriptor.bits);
    record_end(&alone, begun);
    type_declarations declared = {0};
    ncs_status status =
        alone.failed ? fail_memory() : declarations_read(&declared, alone.data, alone.size);
    if (!status) status = put_file(&(lowering){out, plain, &declared}, all, file);
    declarations_free(&declared);
    buffer_free(&alone);
    return status;
}
