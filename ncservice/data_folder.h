/* A service's own folder under --data, locked against a second service. */
#ifndef NCSERVICE_FOLDER_H
#define NCSERVICE_FOLDER_H

#include <limits.h>
#include <ncs/status.h>

typedef struct folder {
    int fd; /* holds the lock; -1 while closed */
    char path[PATH_MAX - NAME_MAX];
} folder;

typedef struct file_path {
    char text[PATH_MAX];
} file_path;

/* A NULL `data` means $XDG_STATE_HOME/ncservice. NCS_CONFLICT if another service has it. */
ncs_status folder_open(folder *self, const char *data, const char *service);
void folder_close(folder *self);

file_path folder_file(const folder *self, const char *name);

#endif
