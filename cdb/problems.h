/* The problems found while a tree loads. Loading goes on after one, so that all are told. */
#ifndef CDB_PROBLEMS_H
#define CDB_PROBLEMS_H

#include "base/status.h"
#include "cdb/cdb.h"

typedef struct report {
    cdb_problem_fn *on_problem; /* may be NULL */
    void *user;
    size_t count;
    bool out_of_memory;
    char first[ERROR_SIZE];
} report;

/* Lines count from 1; 0 is for a problem with the file as a whole. */
void report_problem(report *problems, const char *path, size_t line, const char *format, ...)
    PRINTF_LIKE(4);

/* NCS_OK if nothing went wrong; otherwise the first problem becomes the last error. */
ncs_status report_status(const report *problems);

#endif
