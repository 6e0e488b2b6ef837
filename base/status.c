/* Keeps each thread's last error message, and defines the public calls for statuses and the
 * version. */
#include "base/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static _Thread_local char last_error[ERROR_SIZE];

void error_set(const char *format, ...) {
    char raw[ERROR_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    text_escape(last_error, sizeof last_error, raw);
}

failure failure_keep(ncs_status status) {
    failure kept = {.status = status};
    memcpy(kept.text, last_error, sizeof kept.text);
    return kept;
}

const char *ncs_last_error(void) {
    return last_error;
}

const char *ncs_status_name(ncs_status status) {
#define NAME(constant) [constant] = #constant
    static const char *const names[] = {
        NAME(NCS_OK),          NAME(NCS_INVALID),     NAME(NCS_NO_MEMORY),
        NAME(NCS_SYSTEM),      NAME(NCS_UNREACHABLE), NAME(NCS_TIMEOUT),
        NAME(NCS_INTERRUPTED), NAME(NCS_NOT_FOUND),   NAME(NCS_CONFLICT),
        NAME(NCS_LIMIT),       NAME(NCS_TOO_LARGE),   NAME(NCS_FULL),
        NAME(NCS_CLOSED),      NAME(NCS_UNSUPPORTED), NAME(NCS_PROTOCOL),
        NAME(NCS_BUSY),        NAME(NCS_DENIED),      NAME(NCS_REQUEST_FAILED),
        NAME(NCS_NOT_BEGUN),   NAME(NCS_MAYBE_BEGUN),
    };
#undef NAME
    return (size_t)status < sizeof names / sizeof *names ? names[status] : "NCS_UNKNOWN";
}

const char *ncs_version(void) {
    return NCS_VERSION;
}

void ncs_free(void *memory) {
    free(memory);
}
