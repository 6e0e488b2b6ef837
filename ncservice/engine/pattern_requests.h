/* The requests about patterns: those of their clients, and those of operators. */
#ifndef ENGINE_PATTERN_REQUESTS_H
#define ENGINE_PATTERN_REQUESTS_H

#include "ncservice/engine/channel/channel.h"

/* Serves the request if it is about a pattern, and returns whether it was. */
bool pattern_requests_serve(directory *all, connection *client, const Ncs__Request *request);

/* The connection's patterns are away from now on. */
void pattern_requests_end(connection *gone);

#endif
