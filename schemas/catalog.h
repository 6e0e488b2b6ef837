/* The messages and enums of a serialized FileDescriptorSet, by full name. It is read as plain
 * records: generated code for descriptor.proto would recurse without limit, and its google__*
 * symbols could clash with a user's. */
#ifndef SCHEMAS_CATALOG_H
#define SCHEMAS_CATALOG_H

#include "base/hash.h"
#include "schemas/pool.h"
#include "schemas/record.h"

typedef struct catalog_entry {
    const char *name, *package;
    const char *syntax;      /* its file's: "", "proto2", "proto3" or "editions" */
    field_record descriptor; /* a DescriptorProto or an EnumDescriptorProto */
    bool is_enum;
    bool map_entry;
    UT_hash_handle hh;
} catalog_entry;

typedef struct type_catalog {
    memory_pool pool;
    catalog_entry *entries;
} type_catalog;

/* Fills a catalog that starts as {0} and borrows the bytes. Free it whatever the result. */
ncs_status catalog_read(type_catalog *catalog, const uint8_t *set, size_t size);
void catalog_free(type_catalog *catalog);

/* NULL if nothing has this full name, which may start with a dot. */
const catalog_entry *catalog_find(const type_catalog *catalog, const char *name);

/* The message that a user means by a full or short name. */
ncs_status catalog_choose(const type_catalog *catalog, const char *name,
                          const catalog_entry **chosen);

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
