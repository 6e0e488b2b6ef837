/* Reports errors: a failing function returns a status and sets the message that ncs_last_error
 * gives. */
#ifndef BASE_STATUS_H
#define BASE_STATUS_H

#include <ncs/status.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

enum { ERROR_SIZE = 1024 };

/* Sets this thread's error, with control characters escaped. ncs_last_error() may be among the
 * arguments, to put context around an earlier failure. */
void error_set(const char *format, ...) PRINTF_LIKE(1);

/* Sets the error and yields `status`. A macro, so that the analyzer sees the value. */
#define fail(status, ...) (error_set(__VA_ARGS__), (status))
#define fail_memory() fail(NCS_NO_MEMORY, "out of memory")

/* A status with its message, kept while other calls run or until another thread wants it. */
typedef struct failure {
    ncs_status status;
    char text[ERROR_SIZE];
} failure;

failure failure_keep(ncs_status status);

/* Makes it this thread's last error again, and returns its status. */
static inline ncs_status failure_restore(const failure *kept) {
    return fail(kept->status, "%s", kept->text);
}

#endif
