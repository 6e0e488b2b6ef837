/* The groups in a report, as rows of a table. */
#ifndef CLI_OUTPUT_GROUPS_H
#define CLI_OUTPUT_GROUPS_H

#include <jansson.h>

#include "base/status.h"

/* Appends a row for each of the group's workers, with the group's name under "group". */
ncs_status groups_add_workers(json_t *rows, json_t *group);

#endif
