/* Records the problems found while a configuration tree loads, each with its file and line. */
#include "cdb/problems.h"

#include <stdarg.h>
#include <stdio.h>

void problems_add(problem_list *problems, const char *path, size_t line, const char *format, ...) {
    char what[ERROR_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);

    /* The message goes through the last error, which escapes whatever the file or its name
     * holds. */
    if (line)
        error_set("%s:%zu: %s", path, line, what);
    else
        error_set("%s: %s", path, what);
    char message[ERROR_SIZE];
    snprintf(message, sizeof message, "%s", ncs_last_error());
    if (problems->count++ == 0) snprintf(problems->first, sizeof problems->first, "%s", message);
    if (problems->on_problem) problems->on_problem(message, problems->user);
}

ncs_status problems_status(const problem_list *problems) {
    if (problems->out_of_memory) return fail_memory();
    return problems->count ? fail(NCS_INVALID, "%s", problems->first) : NCS_OK;
}
