/* The Python package idl_import, which scripts/embed-files builds into the program. */
#ifndef CLI_IDL_FILES_H
#define CLI_IDL_FILES_H

#include <stddef.h>

typedef struct idl_file {
    const char *name;
    const unsigned char *bytes;
    size_t size;
} idl_file;

/* A row with no name ends it. */
extern const idl_file idl_files[];

#endif
