/* Backlogs that outgrow a service's memory, on the channel "mount". */
#ifndef TESTS_SYSTEM_BACKLOG_H
#define TESTS_SYSTEM_BACKLOG_H

#include "tests/system/harness.h"

#define BEST_EFFORT_YAML "EventReliability: BestEffort\n"
#define PERSISTENT_YAML "EventReliability: Persistent\n"

/* Makes two tests of a void function(site *, const char *reliability), and lists them. */
#define ON_BOTH_KINDS(function)                                                                    \
    static void function##_best_effort(site *s) {                                                  \
        function(s, BEST_EFFORT_YAML);                                                             \
    }                                                                                              \
    static void function##_persistent(site *s) {                                                   \
        function(s, PERSISTENT_YAML);                                                              \
    }
#define BOTH_TESTS(function) SITE_TEST(function##_best_effort), SITE_TEST(function##_persistent)

#define MEBIBYTE INT64_C(1048576)

enum { BACKLOG_PADDING = 4000 };

/* The number of padded samples that make up that many MiB. */
#define SAMPLES_IN(mebibytes) ((mebibytes)*MEBIBYTE / BACKLOG_PADDING)

typedef struct laggard {
    ncs_consumer *consumer;
    recorder *seen;
} laggard;

/* Starts naming and a service, with the channel's settings made of both texts. */
void backlog_start(site *s, const char *reliability, const char *yaml, const char *const *flags);

/* A ready consumer named "laggard", which sticks in its first handler. `filter` may be NULL. */
laggard backlog_stall(site *s, const char *filter);

/* Releases it, and waits until it has handled all that it is owed. */
void backlog_catch_up(laggard slow);

/* Publishes padded samples, and waits until they are accepted. */
void backlog_send(ncs_supplier *supplier, int64_t first, int64_t last);

/* Opens a supplier named "encoder", and publishes padded samples from 1 until the service holds it
 * back with an error that has `cause` in it. Returns the last number, which is at most `most`. */
int64_t backlog_fill(site *s, const char *cause, int64_t most, ncs_supplier **supplier);

/* The size of the service's files. */
int64_t backlog_disk_bytes(site *s);

/* A size in the service's /proc status, such as "VmHWM". */
int64_t backlog_memory_bytes(site *s, const char *field);

/* That size is under `limit`. Sanitizers keep freed memory, so under them nothing is checked. */
void backlog_check_memory(site *s, const char *field, int64_t limit);

#endif
