/* The table of consumers that have channel patterns, for ncs ls and ncs top. */
#ifndef CLI_OUTPUT_PATTERNS_H
#define CLI_OUTPUT_PATTERNS_H

#include "clients/cli/output/report.h"

extern const column pattern_columns[];

/* A new array with a row for each such consumer on each of an overview's services, or only for
 * those that are away. NULL when out of memory. */
json_t *pattern_rows(const json_t *services, bool only_away);

#endif
