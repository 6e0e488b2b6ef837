/* The role of a consumer that has a queue of its own, durable or not. */
#ifndef ENGINE_CONSUMER_ROLE_H
#define ENGINE_CONSUMER_ROLE_H

#include "ncservice/engine/channel/member.h"

extern const role consumer_role;

#endif
