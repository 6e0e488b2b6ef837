/* Starting programs on a disk that the test controls; see shim/disk.h. */
#ifndef TESTS_SYSTEM_SHIMMED_DISK_H
#define TESTS_SYSTEM_SHIMMED_DISK_H

#include "tests/system/harness.h"
#include "tests/system/shim/disk.h"

/* The programs that start between these two calls get the shim. The teardown mends the disk. */
disk_control *shimmed_disk_begin(site *s);
void shimmed_disk_end(void);

/* Ends every fault of a disk_control. It suits site_defer. */
bool mend_disk(void *object);

#endif
