/* The flags of ncservice that ncs up takes too, and passes on. */
#ifndef NCSERVICE_FLAGS_H
#define NCSERVICE_FLAGS_H

#include "base/flags.h"
#include "base/name.h"
#include "ncservice/engine/engine.h"

/* Rows for a table of flags. They fill an engine_options and two strings. */
/* clang-format off */
#define SERVICE_FLAGS(engine, advertise, data)                                                     \
    {"name", FLAG_STRING, &(engine)->name, "NAME", "the name that the service registers under",    \
     .fallback = DEFAULT_SERVICE},                                                                 \
    {"advertise", FLAG_STRING, (advertise), "EP,...",                                              \
     .help = "the service's endpoints for clients; by default all at which it listens"},           \
    {"data", FLAG_STRING, (data), "DIR",                                                           \
     .help = "where services keep their state; by default ncservice in $XDG_STATE_HOME or "        \
             "~/.local/state"},                                                                    \
    {"memory", FLAG_SIZE, &(engine)->memory, .fallback = "256M",                                   \
     .help = "the memory budget for events, at least 64K"},                                        \
    {"disk", FLAG_SIZE, &(engine)->disk, .fallback = "10G",                                        \
     .help = "the disk budget for backlogs and persistent channels"},                              \
    {"grace", FLAG_DURATION, &(engine)->grace, .fallback = "10s",                                  \
     .help = "how long a client's place is kept for it to return"},                                \
    {"client-timeout", FLAG_DURATION, &(engine)->client_timeout, .fallback = "60s",                \
     .help = "the silence after which a client is removed, at least 100ms"}
/* clang-format on */

#endif
