/* A service's own folder under --data, locked against a second service. */
#ifndef NCSERVICE_DATA_FOLDER_H
#define NCSERVICE_DATA_FOLDER_H

#include <limits.h>
#include <ncs/status.h>

typedef struct data_folder {
    int fd; /* holds the lock; -1 while closed */
    char path[PATH_MAX - NAME_MAX];
} data_folder;

typedef struct file_path {
    char text[PATH_MAX];
} file_path;

/* A NULL `data` means $XDG_STATE_HOME/ncservice. NCS_CONFLICT if another service has it. */
ncs_status data_folder_open(data_folder *self, const char *data, const char *service);
void data_folder_close(data_folder *self);

typedef struct lock_name {
    char text[96];
} lock_name;

/* Names the folder's lock among all hosts and boots, so that no two running services have the same
 * name. A copy of the folder has another. It is empty where that is not certain, as on NFS. */
lock_name data_folder_lock_name(const data_folder *self);

file_path data_folder_file(const data_folder *self, const char *name);

#endif
