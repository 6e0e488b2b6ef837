/* The files in a service's folder that several parts, or `ncs backup`, know by name. */
#ifndef BASE_STORE_FILES_H
#define BASE_STORE_FILES_H

#define FILE_STORE "store.db"

/* The store of a backup has this name until it is whole. */
#define FILE_UNFINISHED "store.db.unfinished"

/* An empty file, which says that no service has yet gone on from this backup. */
#define FILE_FROM_BACKUP "from-backup"

/* Disk space that the service gives up when the file system is full. */
#define FILE_RESERVE "reserve"

#endif
