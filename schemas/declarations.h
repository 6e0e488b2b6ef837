/* The messages and enums of a serialized FileDescriptorSet, by full name. It is read as plain
 * records: generated code for descriptor.proto would recurse without limit, and its google__*
 * symbols could clash with a user's. */
#ifndef SCHEMAS_DECLARATIONS_H
#define SCHEMAS_DECLARATIONS_H

#include "base/table.h"
#include "schemas/editions.h"
#include "schemas/pool.h"
#include "schemas/record.h"

typedef struct declarations_entry {
    const char *name, *package;
    feature_set features;    /* its own, resolved */
    bool proto2;             /* its file is, or has the features of one that was migrated from it */
    field_record descriptor; /* a DescriptorProto or an EnumDescriptorProto */
    bool is_enum;
    bool map_entry;
    table_node in_table;
} declarations_entry;

typedef struct type_declarations {
    memory_pool pool;
    table entries;
} type_declarations;

/* Fills in one that starts as {0}, borrowing the bytes. Free it whatever the result. */
ncs_status declarations_read(type_declarations *declarations, const uint8_t *set, size_t size);
void declarations_free(type_declarations *declarations);

/* NULL if nothing has this full name, which may start with a dot. */
const declarations_entry *declarations_find(const type_declarations *declarations,
                                            const char *name);

/* The message that a user means by a full or short name. */
ncs_status declarations_choose(const type_declarations *declarations, const char *name,
                               const declarations_entry **chosen);

enum { DESCRIPTOR_PARTS = 18 };

/* The last record of each low number in one of descriptor.proto's messages. An absent one is all
 * zero, and so reads as 0 or as empty. */
typedef struct descriptor_parts {
    field_record numbers[DESCRIPTOR_PARTS], bytes[DESCRIPTOR_PARTS];
    size_t counts[DESCRIPTOR_PARTS]; /* how many records of bytes had the number */
} descriptor_parts;

ncs_status descriptor_split(const field_record *descriptor, descriptor_parts *parts);

/* Takes the next record of bytes with this number off the front of `rest`, a copy of a descriptor
 * that descriptor_split has accepted. False when there is none. */
bool descriptor_take(field_record *rest, uint32_t number, field_record *part);

#endif
