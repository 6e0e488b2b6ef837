/* Giving a group's jobs to its workers. A job that no ready worker subscribes to is set aside, so
 * that it holds up no other. */
#ifndef ENGINE_JOBS_H
#define ENGINE_JOBS_H

#include "ncservice/engine/roles/group/group.h"

/* Sends all the jobs that ready workers can take. */
void jobs_assign(group *team);
/* As queue_settled_position, less the jobs that wait for workers with other subscriptions. */
uint64_t jobs_settled_position(const consumer *worker);
/* Has all that were set aside wait in turn again, as the variants have changed. */
void jobs_recall_all(group *team);

#endif
