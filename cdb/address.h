/* Channels and patterns over them, as the files of a tree match them: in any letter case, and in
 * any domain unless the pattern names one. */
#ifndef CDB_ADDRESS_H
#define CDB_ADDRESS_H

#include "base/name.h"

/* A channel or a pattern in lower case, cut at its @. */
typedef struct address {
    name_key name;
    name_key domain; /* empty if there is none */
} address;

address address_of(const char *text);

/* NCS_INVALID for a bad pattern. The second takes a pattern for the domain alone. */
ncs_status address_parse(const char *text, address *pattern);
ncs_status address_parse_domain(const char *text, address *pattern);

bool address_equal(const address *one, const address *other);

/* `target` may be a pattern too: its stars can only be matched by stars, so the result is whether
 * all that it matches is covered. */
bool address_covers(const address *pattern, const address *target);

#endif
