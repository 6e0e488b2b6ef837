/* Free loopback ports, for servers that cannot pick their own. */
#ifndef BENCH_HARNESS_PORTS_H
#define BENCH_HARNESS_PORTS_H

#include "base/status.h"

enum { MAX_PORTS = 6 };

/* They differ from each other, and were free a moment ago. */
ncs_status ports_find(int *ports, size_t count);

#endif
