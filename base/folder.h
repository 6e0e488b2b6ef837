/* Creating folders, and making their entries survive a power cut. */
#ifndef BASE_FOLDER_H
#define BASE_FOLDER_H

#include <ncs/status.h>

/* Creates the folder and those above it that are missing, for their owner alone. */
ncs_status folder_make(const char *path);

/* Syncs the folder that holds that file. */
ncs_status folder_sync_parent(const char *path);

/* Syncs the folder and all above it on its file system, except those that may not be read. */
ncs_status folder_sync_upwards(const char *path);

#endif
