/* Giving a group's jobs to its workers. */
#ifndef ENGINE_JOBS_H
#define ENGINE_JOBS_H

#include "ncservice/engine/roles/group/worker.h"

/* Sends all the jobs that ready workers can take. */
void jobs_assign(group *owner);
/* For a lax group with no ready worker: gives up all the jobs that could be sent now. */
void jobs_dismiss(group *owner);
/* As queue_settled_position, less the jobs that wait for workers with other subscriptions. */
uint64_t jobs_settled_position(const worker *asking);

#endif
