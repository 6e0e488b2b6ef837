/* The types that a channel has seen, and the short names by which people call them. */
#ifndef CLI_SUPPORT_CATALOG_H
#define CLI_SUPPORT_CATALOG_H

#include <ncs.h>

/* Start from {0}. */
typedef struct catalog {
    ncs_type **types;
    size_t count;
} catalog;

/* NCS_NOT_FOUND, leaving the catalog empty, if there is no such channel. */
ncs_status catalog_load(catalog *known, ncs_client *client, const char *channel);

void catalog_free(catalog *known);

/* The type with that full name, or else the only one whose last part is `name`. It is
 * borrowed from the catalog. NCS_NOT_FOUND if there is none, and NCS_INVALID if there are two. */
ncs_status catalog_find(const catalog *known, const char *name, const ncs_type **type);

/* The full name of the type that `name` may be a misspelling of, or NULL. */
const char *catalog_nearest(const catalog *known, const char *name);

#endif
