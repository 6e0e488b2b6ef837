/* Operators' requests: looking at channels and managing them. */
#ifndef ENGINE_ADMIN_H
#define ENGINE_ADMIN_H

#include "ncservice/engine/state.h"

void admin_serve(connection *client, const Ncs__Request *request);

#endif
