/* The role of a responder: a consumer that has no queue, and is given requests by commands.h. */
#ifndef ENGINE_RESPONDER_H
#define ENGINE_RESPONDER_H

#include "ncservice/engine/roles/commands.h"

extern const role responder_role;

#endif
