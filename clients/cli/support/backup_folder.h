/* One service's folder in a backup. Until it is finished, no service starts from it. */
#ifndef CLI_SUPPORT_BACKUP_FOLDER_H
#define CLI_SUPPORT_BACKUP_FOLDER_H

#include <limits.h>
#include <ncs/status.h>

typedef struct backup_folder {
    int folder, file; /* the first holds a lock */
    char path[PATH_MAX];
} backup_folder;

/* Creates DIR/SERVICE. NCS_CONFLICT if that holds anything but an unfinished backup. It needs
 * closing even after a failure. */
ncs_status backup_folder_open(backup_folder *self, const char *root, const char *service);

ncs_status backup_folder_append(backup_folder *self, const uint8_t *bytes, size_t size);

/* Syncs it, and makes it a backup. */
ncs_status backup_folder_finish(backup_folder *self);

/* An unfinished one gives its space back, and stays as a warning unless `remove` is set. */
void backup_folder_close(backup_folder *self, bool remove);

#endif
