/* Hosts and networks of a test's own. They are namespaces without names, so all of them go with the
 * last process, however the test ends. */
#ifndef TESTS_SYSTEM_HOSTS_H
#define TESTS_SYSTEM_HOSTS_H

#include "tests/system/process.h"

/* Moves this program to a host with only loopback, and with its temporary folder in memory. Call it
 * first in main. Where that is not allowed, the program exits as skipped. */
void hosts_isolate(void);

/* Another host, which lasts as long as this process. */
process *host_start(site *s);

/* Runs lines of ip(8) on a host, or with NULL on this program's. */
void host_configure(site *s, const process *host, const char *lines);

#endif
