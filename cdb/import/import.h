/* Turning the channel configuration of an ACS tree into a tree of ours. */
#ifndef CDB_IMPORT_IMPORT_H
#define CDB_IMPORT_IMPORT_H

#include <jansson.h>

#include "cdb/problems.h"

/* Start from {0}, with the listeners of the three reports set. */
typedef struct import {
    problem_list problems; /* what stops the import */
    problem_list omitted;  /* what cannot be carried over */
    problem_list notes;    /* what is carried over, but needs a look */

    /* JSON objects, whose keys keep the order in which they were added. */
    json_t *files;    /* the text of each file, by its path within the new tree */
    json_t *channels; /* the name of each channel, by that name in lower case */
    json_t *services; /* true, by the name of each service that the mapping uses */
    json_t *outcomes; /* "created", "replaced" or "unchanged", by the same paths as `files` */
} import;

/* Translates the tree at `source`, which is MACI/Channels or one of the three folders above it, and
 * writes nothing. Like the next call it fails with NCS_INVALID once it has told all the problems.
 */
ncs_status import_read(import *job, const char *source);

/* Adds the files to the tree at `target`, making that if need be. Unless it succeeds, and the whole
 * tree then loads, it leaves everything as it was. For a program with one thread. */
ncs_status import_write(import *job, const char *target, bool overwrite);

void import_clear(import *job);

#endif
