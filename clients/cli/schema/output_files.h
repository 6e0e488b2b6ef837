/* The files that a command makes, gathered before any of them is written. */
#ifndef CLI_SCHEMA_OUTPUT_FILES_H
#define CLI_SCHEMA_OUTPUT_FILES_H

#include "base/buffer.h"
#include "base/table.h"

/* Start from {.folder = DIR}. */
typedef struct output_files {
    const char *folder;
    table by_path;
} output_files;

/* Takes over `text`, whatever the result. NCS_INVALID if `name` leads out of the folder. */
ncs_status output_files_add(output_files *self, const char *name, buffer *text);

/* Creates the folders, writes the files, and prints their paths. Without `overwrite`, it writes
 * nothing and gives NCS_CONFLICT if a file is there already with other contents. */
ncs_status output_files_write(const output_files *self, bool overwrite, bool json);

void output_files_free(output_files *self);

/* Prints a file's path as one line of a command's result. */
ncs_status output_print_path(const char *path, bool json);

#endif
