/* Formats log lines, escapes them so that they are safe to show, and hands them to a sink. */
#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

void log_to_stderr(ncs_log_level level, const char *message, void *program) {
    static const char *const levels[] = {"", "debug", "info", "warning", "error"};
    fprintf(stderr, "%.23sZ %s %s: %s\n", format_time(clock_utc()).text, (const char *)program,
            levels[level], message);
}

void log_write(const logger *log, ncs_log_level level, const char *format, ...) {
    if (!log->sink || level < log->least) return;
    char raw[ERROR_SIZE], line[ERROR_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    text_escape(line, sizeof line, raw);
    log->sink(level, line, log->user);
}
