/* Collects the problems found while a configuration tree loads. Loading goes on after one, so that
 * the user sees them all at once. */
#ifndef CDB_PROBLEMS_H
#define CDB_PROBLEMS_H

#include "base/status.h"

/* Told each problem in the tree, as "file:line: what is wrong". */
typedef void cdb_problem_fn(const char *message, void *user);

typedef struct problem_list {
    cdb_problem_fn *on_problem; /* may be NULL */
    void *user;
    size_t count;
    bool out_of_memory;
    char first[ERROR_SIZE];
} problem_list;

/* Lines count from 1; 0 is for a problem with the file as a whole. */
void problems_add(problem_list *problems, const char *path, size_t line, const char *format, ...)
    PRINTF_LIKE(4);

/* NCS_OK if nothing went wrong; otherwise the first problem becomes the last error. */
ncs_status problems_status(const problem_list *problems);

#endif
