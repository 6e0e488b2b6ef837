/* Puts into words how a configuration tree differs from an earlier one. */
#ifndef CDB_CHANGES_H
#define CDB_CHANGES_H

#include "base/status.h"
#include "cdb/settings.h"

/* Told each difference, as in "key gui: removed". */
typedef void cdb_change_fn(const char *message, void *user);

typedef struct change_list {
    cdb_change_fn *tell;
    void *user;
} change_list;

void changes_add(const change_list *changes, const char *format, ...) PRINTF_LIKE(2);

/* Adds each setting of the channel that differs. */
void changes_add_settings(const change_list *changes, const char *channel, const settings *before,
                          const settings *after);

#endif
