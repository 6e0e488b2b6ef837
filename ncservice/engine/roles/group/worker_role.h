/* The role of a worker, which is a consumer that attaches with the name of a group. */
#ifndef ENGINE_WORKER_ROLE_H
#define ENGINE_WORKER_ROLE_H

#include "ncservice/engine/channel/member.h"

extern const role worker_role;

#endif
