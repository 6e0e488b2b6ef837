/* The schemas and channels of the files that are being read. Rotated files repeat them, so those
 * with the same content are kept once. */
#ifndef CLI_MCAP_DEFINITIONS_H
#define CLI_MCAP_DEFINITIONS_H

#include "base/buffer.h"
#include "base/table.h"
#include "clients/cli/mcap/fields.h"

/* An MCAP channel with its schema. What the file does not give is empty. */
typedef struct mcap_channel {
    const char *topic, *encoding;
    const char *schema_name, *schema_encoding;
    const void *schema;
    size_t schema_size;
    const char *domain, *name, *supplier; /* NULL in the files of other tools */
    void *user;                           /* the caller's; NULL at first */
} mcap_channel;

/* Start from {.limit = ...}. */
typedef struct mcap_definitions {
    table items;
    buffer topics; /* a const char * for each distinct channel record, in the order met */
    size_t size, limit;
} mcap_definitions;

/* Takes the content of a schema or a channel record. `file` tells the files apart, and `offset` is
 * for errors. NCS_INVALID if it is malformed or contradicts an earlier one, and NCS_TOO_LARGE once
 * all take more than `limit` bytes. */
ncs_status mcap_definitions_add(mcap_definitions *self, const void *file, uint64_t offset,
                                unsigned opcode, fields content);

/* The channel lasts as long as `self`. NCS_NOT_FOUND, without an error message, if it or its schema
 * has not been added. */
ncs_status mcap_definitions_find(mcap_definitions *self, const void *file, unsigned id,
                                 mcap_channel **channel);

void mcap_definitions_free(mcap_definitions *self);

#endif
