/* The types that a channel has seen, each with its newest schema. */
#ifndef ENGINE_KNOWN_TYPES_H
#define ENGINE_KNOWN_TYPES_H

#include "ncservice/engine/backlog/type_version.h"

typedef struct known_type {
    table_node in_table;
    type_version
        *newest;   /* the most complete of the versions that agree with the last one offered */
    bool supplied; /* `newest` came from a supplier, whose word counts for more */
    bool varied;   /* the name has had more than one schema */
    char name[];
} known_type;

/* Start from the first two members.  */
typedef struct known_types {
    backlog *backlog;
    const char *channel_name;
    table by_name;
} known_types;

void known_types_free(known_types *self);

known_type *known_types_find(const known_types *self, const char *name);

/* Records that a type which passed versions_admit is now in use. */
ncs_status known_types_note(known_types *self, const ncs_type *type, bool supplies);
/* The same for one that was stored. */
ncs_status known_types_restore(known_types *self, type_version *version, bool is_newest);

/* The newest of each, in one allocation to free(); NULL when out of memory. */
Ncs__Type **known_types_to_wire(const known_types *self, size_t *count);

#endif
