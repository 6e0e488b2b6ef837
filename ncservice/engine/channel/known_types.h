/* The types that a channel has seen. */
#ifndef ENGINE_KNOWN_TYPES_H
#define ENGINE_KNOWN_TYPES_H

#include "ncservice/engine/channel/member.h"
#include "schemas/type.h"

/* What a type counts for against the quotas, besides its schema. */
enum { TYPE_WEIGHT = 512 };

typedef struct known_type {
    table_node in_table;
    stake stake;
    ncs_type *newest; /* the most complete of the versions that agree with the last one offered */
    bool supplied;    /* `newest` came from a supplier, whose word counts for more */
    bool varied;      /* the name has had more than one schema */
    char name[];
} known_type;

/* Gives a reference to the type that `from` names, if it passes versions_check. */
ncs_status known_types_check(const member *from, const char *name, ProtobufCBinaryData schema,
                             ncs_type **type);

/* Records that a type which passed the check is now in use. */
ncs_status known_types_note(channel *home, const ncs_type *type, bool supplies);
/* The same for one that stored events have, which may be of an older version. */
ncs_status known_types_note_stored(channel *home, const ncs_type *type);

/* Gives a reference to the type with no check, sharing the channel's own if it is the same. */
ncs_status known_types_decode(const channel *home, const char *name, ProtobufCBinaryData schema,
                              ncs_type **type);

/* The newest of each, in one allocation to free(); NULL when out of memory. */
Ncs__Type **known_types_to_wire(const channel *home, size_t *count);

void known_types_free(channel *home);

#endif
