/* Serves `ncs backup`: passes a snapshot of the durable storage to one client at a time, a piece
 * for each request. The storage does the reading, between its other jobs. */
#ifndef ENGINE_BACKUP_H
#define ENGINE_BACKUP_H

#include "ncservice/engine/core/store_writer.h"

typedef struct backup {
    runtime *service;
    uint64_t client;  /* the serial number of its connection; 0 if no backup is under way */
    uint32_t request; /* that the job will answer */
    int64_t answered; /* when the last one was */
    timer check;
    engine_read read;
    bool reading; /* the storage has that job */
    bool has_snapshot;
    bool is_preparing; /* the snapshot has yet to give its first piece */
} backup;

void backup_init(backup *self, runtime *service);
void backup_serve(backup *self, connection *client, const Ncs__Request *request);

#endif
