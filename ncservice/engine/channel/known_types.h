/* The types that a channel has seen, each with its newest schema. */
#ifndef ENGINE_KNOWN_TYPES_H
#define ENGINE_KNOWN_TYPES_H

#include "ncservice/engine/backlog/backlog.h"

typedef struct known_type {
    table_node in_table;
    quota_charge charge;
    ncs_type *newest; /* the most complete of the versions that agree with the last one offered */
    bool supplied;    /* `newest` came from a supplier, whose word counts for more */
    bool varied;      /* the name has had more than one schema */
    char name[];
} known_type;

/* Start from the first two members. The types are stored in the channel's record. */
typedef struct known_types {
    backlog *backlog;
    const char *channel_name;
    table by_name;
} known_types;

void known_types_free(known_types *self);

known_type *known_types_find(const known_types *self, const char *name);
/* Gives a reference to the type with no check, sharing the channel's own if it is the same. */
ncs_status known_types_decode(const known_types *self, const char *name, ProtobufCBinaryData schema,
                              ncs_type **type);

/* Records that a type which passed versions_admit is now in use. */
ncs_status known_types_note(known_types *self, const ncs_type *type, bool supplies);
/* The same for one that stored events have, which may be of an older version. */
ncs_status known_types_note_stored(known_types *self, const ncs_type *type);

/* The newest of each, in one allocation to free(); NULL when out of memory. */
Ncs__Type **known_types_to_wire(const known_types *self, size_t *count);

#endif
