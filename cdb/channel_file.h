/* Reads a file under channels/, which holds one channel's settings. */
#ifndef CDB_CHANNEL_FILE_H
#define CDB_CHANNEL_FILE_H

#include "cdb/problems.h"
#include "cdb/settings.h"

/* Fills `values`, which must be cleared afterwards whatever was reported. */
void channel_file_read(const char *path, problem_list *problems, settings *values);
void channel_file_clear(settings *values);

#endif
