/* Formats log lines, escapes them so that they are safe to show, and hands them to a sink. */
#ifndef BASE_LOG_H
#define BASE_LOG_H

#include "base/status.h"

typedef struct logger {
    ncs_log_fn *sink;
    void *user;
    ncs_log_level least;
} logger;

/* The usual sink: time, `program` (a string), level and message on standard error. */
void log_to_stderr(ncs_log_level level, const char *message, void *program);

void log_write(const logger *log, ncs_log_level level, const char *format, ...) PRINTF_LIKE(3);

#endif
