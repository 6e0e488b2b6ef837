/* A library that a test preloads into a service, to stall or fail its writes and syncs of store.db
 * and its log. The two share this structure, by mapping the file that DISK_CONTROL names. */
#ifndef TESTS_SYSTEM_SHIM_DISK_H
#define TESTS_SYSTEM_SHIM_DISK_H

#include <stdatomic.h>

#define DISK_CONTROL "NCS_TEST_DISK_CONTROL"

/* Text for a test to put in what it wants to see written. */
#define DISK_MARKER "marked-for-the-disk"

typedef struct disk_control {
    /* Set by the test. */
    atomic_bool hold;         /* stall the syncs of a file to which the marker has been written */
    atomic_bool hold_backlog; /* stall the writes to backlog.db */
    atomic_int write_error;   /* an errno to fail with, or 0 */
    atomic_int marked_error;  /* the same for writes that hold the marker, so small ones go on */
    atomic_int sync_error;
    atomic_int spared; /* how many more such calls succeed first */

    /* Counted by the library. */
    atomic_int held, failed;
} disk_control;

#endif
