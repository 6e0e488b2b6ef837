/* The definition of struct engine: the shared runtime, the channels and the state of recovery. Only
 * engine.c works with the whole. */
#ifndef ENGINE_STATE_H
#define ENGINE_STATE_H

#include "ncservice/engine/recovery.h"
#include "ncservice/engine/stopping.h"

struct engine {
    runtime service;
    directory directory;
    recovery recovery;
    stopping stopping;
};

#endif
