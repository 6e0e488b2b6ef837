/* Assertions that explain themselves, and waiting for a condition. */
#include "tests/system/check.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

int64_t now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void pause_ms(int milliseconds) {
    struct timespec left = {milliseconds / 1000, (milliseconds % 1000) * 1000000L};
    while (nanosleep(&left, &left) != 0 && errno == EINTR) continue;
}

void fail_at(const char *file, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s:%d: ", file, line);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    _fail(file, line);
    abort();
}

void check_status(ncs_status got, ncs_status wanted, const char *text, const char *call,
                  const char *file, int line) {
    const char *error = got == NCS_OK ? "" : ncs_last_error();
    if (got != wanted) {
        fail_at(file, line, "%s gave %s, not %s: %s", call, ncs_status_name(got),
                ncs_status_name(wanted), error);
    }
    check_contains(error, text, file, line);
}

size_t count_text(const char *text, const char *part) {
    size_t count = 0;
    for (; (text = strstr(text, part)); text++) count++;
    return count;
}

void check_contains(const char *text, const char *part, const char *file, int line) {
    if (text && strstr(text, part)) return;
    fail_at(file, line, "\"%s\" is missing from: %s", part, text ? text : "(nothing)");
}

void wait_step(int64_t deadline, const char *condition, const char *file, int line) {
    if (now_ms() > deadline) fail_at(file, line, "gave up waiting until %s", condition);
    pause_ms(5);
}
