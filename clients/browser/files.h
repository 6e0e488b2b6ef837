/* The page's files, which scripts/embed-files builds into the program. */
#ifndef BROWSER_FILES_H
#define BROWSER_FILES_H

#include <stddef.h>

typedef struct page_file {
    const char *name;
    const unsigned char *bytes;
    size_t size;
} page_file;

/* A row with no name ends it. */
extern const page_file page_files[];

#endif
