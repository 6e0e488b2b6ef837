/* Naming for local clients. There is one service and it hosts every channel, so nothing needs to be
 * registered: each answer comes from the engine. */
#ifndef CLIENT_CORE_LOCAL_NAMING_H
#define CLIENT_CORE_LOCAL_NAMING_H

#include "ncservice/engine/engine.h"

/* The frame that answers a request, for the caller to release. NULL when out of memory. */
blob *local_naming_answer(const engine *service, const engine_options *options, const blob *frame);

#endif
