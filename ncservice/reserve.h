/* A file in the service's folder that holds some disk space in reserve. Freeing space in a store
 * takes a write, so when something else has filled the file system, the service gives this up. */
#ifndef NCSERVICE_RESERVE_H
#define NCSERVICE_RESERVE_H

#include "ncservice/data_folder.h"
#include "ncservice/store/store.h"

/* Takes the reserve, or as much of it as there is room for. */
void reserve_take(const data_folder *folder);

/* Returns whether there was any. */
bool reserve_give_up(const data_folder *folder);

/* Gives it up or takes it again, by the outcome of a job on the store. `*held` is kept for that. */
void reserve_follow(const data_folder *folder, const storage_job *job, bool *held);

#endif
